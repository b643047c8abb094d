import secrets
from collections.abc import Mapping
from datetime import timedelta

from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from support_agent.access import accounts, rights
from support_agent.access.models import Invitation
from support_agent.access.roles import Ability, abilities_of

LIFETIME = timedelta(days=7)
Status = Invitation.Status


@transaction.atomic
def invite(email: str, role: str, limits: Mapping[str, int], *, by: User) -> tuple[Invitation, str]:
    """Return the invitation and its secret. It replaces any earlier one to this address."""
    rights.lock()
    if holder := User.objects.filter(email__iexact=email).first():
        raise ValidationError({"email": f"{holder.username} already has this address."})
    for earlier in Invitation.objects.filter(email__iexact=email, status=Status.OPEN):
        withdraw(earlier, by=by)
    secret = secrets.token_urlsafe(32)
    invitation = Invitation.objects.create(
        email=email,
        role=role,
        limits=dict(limits),
        digest=accounts.digest_of(secret),
        invited_by=by,
        expires_at=timezone.now() + LIFETIME,
    )
    rights.record("user.invited", by=by, **_facts(invitation))
    return invitation, secret


@transaction.atomic
def withdraw(invitation: Invitation, *, by: User) -> bool:
    """Returns whether it was still open."""
    rights.lock()
    still_open = Invitation.objects.filter(pk=invitation.pk, status=Status.OPEN)
    if not still_open.update(status=Status.WITHDRAWN):
        return False
    rights.record("user.invitation_withdrawn", by=by, **_facts(invitation))
    return True


def find(secret: str) -> Invitation | None:
    return Invitation.objects.filter(digest=accounts.digest_of(secret)).first()


def why_unusable(invitation: Invitation) -> str | None:
    if invitation.status == Status.ACCEPTED:
        return "This invitation has already been used. If that was you, sign in."
    # Someone who is no longer an administrator must not get back in by inviting themselves.
    stands = Ability.MANAGE in abilities_of(invitation.invited_by)
    if invitation.status == Status.WITHDRAWN or not stands:
        return "This invitation was withdrawn, or replaced by a newer one."
    if invitation.has_expired:
        return "This invitation has expired. Ask an administrator for a new one."
    # One person with two accounts could be both approvers of a refund.
    if User.objects.filter(email__iexact=invitation.email).exists():
        return "Someone here already has this address. If that is you, sign in."
    return None


@transaction.atomic
def accept(invitation_id: int, name: str, password: str | None) -> User:
    """Raises ValidationError if the invitation cannot be used, or the name was just taken."""
    rights.lock()
    invitation = Invitation.objects.get(pk=invitation_id)
    if problem := why_unusable(invitation):
        raise ValidationError(problem)
    try:
        user = User.objects.create_user(name, invitation.email, password)
    except IntegrityError:
        raise ValidationError(f"Someone has just taken the name {name}. Choose another.") from None
    invitation.status = Status.ACCEPTED
    invitation.save(update_fields=["status"])
    user.groups.add(Group.objects.get(name=invitation.role))
    by = invitation.invited_by
    accounts.record(user, "user.added", by=by, name=user.username, role=invitation.role)
    if invitation.limits:
        rights.set_limits(user, invitation.limits)
        accounts.record_change(user, ["limits"], by=by)
    accounts.record(user, "user.invitation_accepted", by=user, **_facts(invitation))
    return user


def _facts(invitation: Invitation) -> dict[str, object]:
    return {"invitation": invitation.pk, "email": invitation.email, "role": invitation.role}
