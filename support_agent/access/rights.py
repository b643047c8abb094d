"""What an administrator changes about other people. Each change is logged in its transaction."""

from collections.abc import Collection, Mapping

from allauth.mfa.models import Authenticator
from django.contrib.auth.models import Group, User
from django.core.exceptions import NON_FIELD_ERRORS, ValidationError
from django.db import transaction

from audit import log
from support_agent.access import accounts
from support_agent.access.models import ApprovalLimit, SignInRules
from support_agent.access.roles import Ability, people_who_can, roles_of


@transaction.atomic
def change(
    user_id: int,
    *,
    roles: Collection[str],
    active: bool,
    email: str,
    limits: Mapping[str, int],
    by: User,
) -> None:
    """Raises ValidationError if no administrator would be left."""
    lock()
    user = User.objects.select_for_update(no_key=True).get(pk=user_id)
    if not (active and "admin" in roles):
        require_another_admin(user)
    before = _standing(user)
    user.is_active, user.email = active, email
    user.is_superuser = user.is_superuser and "admin" in roles
    # For the receivers in changes.py, which log what they do in this person's name.
    vars(user)["changed_by"] = by
    user.save(update_fields=["is_active", "email", "is_superuser"])
    user.groups.set(Group.objects.filter(name__in=roles))
    set_limits(user, limits)
    if changes := [name for name, now in _standing(user).items() if now != before[name]]:
        accounts.record_change(user, changes, by=by)


def set_limits(user: User, limits: Mapping[str, int]) -> None:
    user.approval_limits.all().delete()
    ApprovalLimit.objects.bulk_create(
        ApprovalLimit(user=user, currency=currency, amount=amount)
        for currency, amount in limits.items()
    )


@transaction.atomic
def require_second_factor(required: bool, *, by: User) -> None:
    lock()
    rules, _ = SignInRules.objects.get_or_create(pk=1)
    if rules.approvers_need_second_factor == required:
        return
    rules.approvers_need_second_factor = required
    rules.save()
    record("user.second_factor_rule", by=by, required=required)
    if required:
        for person in people_who_can(Ability.APPROVE):
            accounts.record_change(person, ["second_factor_required"], by=by)


@transaction.atomic
def reset_second_factor(user: User, *, by: User | None = None) -> None:
    """For a lost phone, which may still be signed in."""
    removed, _ = Authenticator.objects.filter(user=user).delete()
    if not removed:
        raise ValidationError(f"{user.username} has no second factor.")
    accounts.sign_out_everywhere(user)
    accounts.record_change(user, ["second_factor_reset"], by=by)


def record(kind: str, *, by: User, **content: object) -> None:
    """Log something that is about no single account."""
    log.record(log.system_stream("people"), kind, content, log.actor_of(by.pk))


def lock() -> None:
    """Make changes of rights wait for one another, until this transaction ends."""
    Group.objects.select_for_update(no_key=True).get(name="admin")


def require_another_admin(user: User, field: str = NON_FIELD_ERRORS) -> None:
    """Call it in the transaction that saves the change."""
    # Without the lock, two admins who disable each other would each see the other still there.
    lock()
    admins = [admin for admin in people_who_can(Ability.MANAGE) if accounts.can_sign_in(admin)]
    if admins == [user]:
        message = (
            f"{admins[0].username} is the last administrator who can sign in. "
            "Give someone else the admin role first."
        )
        raise ValidationError({field: message})


def _standing(user: User) -> dict[str, object]:
    return {
        "roles": roles_of(user),
        "is_active": user.is_active,
        "email": user.email,
        "limits": accounts.limits_of(user),
    }
