import hashlib
import secrets
from dataclasses import dataclass
from uuid import UUID

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import Group, User
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from audit import log
from orders import money
from support_agent.access import second_factor
from support_agent.access.models import Token
from support_agent.access.roles import ROLES, Ability, abilities_of, roles_of

NO_TOKEN = "Send a valid token, as `Authorization: Bearer TOKEN`."


@dataclass(frozen=True)
class Credentials:
    user: User
    password: str
    # None for someone who needs a second factor first.
    token: str | None


@transaction.atomic
def add_user(name: str, role: str, *, email: str = "") -> Credentials:
    """Raises ValidationError for a name that is taken or malformed."""
    password = secrets.token_urlsafe(15)
    user = User(username=name, email=email)
    user.set_password(password)
    user.full_clean()
    user.save()
    user.groups.add(Group.objects.get(name=role))
    if second_factor.is_required_of(user):
        record(user, "user.added", by=None, name=name, role=role)
        return Credentials(user, password, None)
    token, secret = _new_token(user, role)
    record(user, "user.added", by=None, name=name, role=role, token=token.pk)
    return Credentials(user, password, secret)


@transaction.atomic
def add_program(name: str, role: str, *, by: User) -> User:
    """An account with no password, which acts only through its tokens."""
    user = User.objects.create_user(name)
    user.groups.add(Group.objects.get(name=role))
    record(user, "user.added", by=by, name=user.username, role=role)
    return user


@transaction.atomic
def add_token(
    user: User, role: str, *, by: User | None = None, gave_code: bool = False
) -> tuple[Token, str]:
    """Return a new token and its secret. Raises ValidationError for a role above the owner's.

    `gave_code` says that `by` has given their second factor in this session.
    """
    if not user.is_active:
        raise ValidationError(f"{user.username} is disabled. Enable them on the People page first.")
    if not ROLES[role] <= abilities_of(user):
        raise ValidationError(f"{user.username} may not do all that the role {role} may.")
    # A program has no second factor, so that of the administrator stands in for it.
    if second_factor.is_required_of(user) and not (gave_code and (by == user or is_program(user))):
        raise ValidationError(
            f"{user.username} may approve money, so their tokens need a second factor. People "
            "make their own on the API tokens page, and an administrator makes a program's there."
        )
    token, secret = _new_token(user, role)
    record(user, "token.added", by=by, token=token.pk, role=role)
    return token, secret


@transaction.atomic
def rotate(token: Token, *, by: User | None = None, gave_code: bool = False) -> tuple[Token, str]:
    """Revoke a token and return another like it. If none can be made, the old one stays."""
    if not revoke(token, by=by):
        raise ValidationError(f"Token {token.pk} is already revoked.")
    return add_token(token.user, token.role, by=by, gave_code=gave_code)


def find_token(authorization: str) -> Token | None:
    """The token that an Authorization header names, unless it is revoked or its user inactive."""
    scheme, _, secret = authorization.partition(" ")
    if scheme.lower() != "bearer":
        return None
    live = Token.objects.filter(revoked_at=None, user__is_active=True)
    return live.select_related("user").filter(digest=digest_of(secret.strip())).first()


def token_abilities(token: Token) -> frozenset[Ability]:
    """A token never outranks its owner, who may have been demoted since."""
    return ROLES[token.role] & abilities_of(token.user)


@transaction.atomic
def revoke(token: Token, *, by: User | None = None) -> bool:
    """Returns whether it was still live."""
    if not Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        return False
    record(token.user, "token.revoked", by=by, token=token.pk)
    return True


@transaction.atomic
def end_access(user: User, *, by: User | None = None) -> None:
    """Revoke the user's tokens, and sign them out everywhere."""
    for token in user.tokens.filter(revoked_at=None).order_by("pk"):
        revoke(token, by=by)
    sign_out_everywhere(user)


def sign_out_everywhere(user: User) -> None:
    # Only a session's encoded data says whose it is.
    for session in Session.objects.filter(expire_date__gt=timezone.now()):
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()


def record(user: User, kind: str, *, by: User | None, **content: object) -> None:
    """Log something that happened to an account."""
    log.record(stream_of(user.pk), kind, content, log.actor_of(by.pk if by else None))


def record_change(user: User, changes: object, *, by: User | None) -> None:
    """Log all of the user's rights as they now are. Open live streams then check theirs again."""
    now = {"name": user.username, "roles": roles_of(user), "active": user.is_active}
    record(user, "user.changed", by=by, **now, limits=limits_of(user), changes=changes)


def limits_of(user: User) -> dict[str, str]:
    """Decimal amounts by currency. Empty for someone who may approve any amount."""
    limits = user.approval_limits.all()
    return {limit.currency: money.plain(limit.amount, limit.currency) for limit in limits}


def is_program(user: User) -> bool:
    return not (user.has_usable_password() or SocialAccount.objects.filter(user=user).exists())


def can_sign_in(user: User) -> bool:
    return user.has_usable_password() or (bool(settings.SINGLE_SIGN_ON) and not is_program(user))


def _new_token(user: User, role: str) -> tuple[Token, str]:
    secret = f"sa_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(user=user, digest=digest_of(secret), hint=secret[:9], role=role)
    return token, secret


def digest_of(secret: str) -> str:
    # A secret has 256 random bits, so it needs no slow password hash.
    return hashlib.sha256(secret.encode("utf-8", "replace")).hexdigest()


def stream_of(user_id: int) -> UUID:
    return log.system_stream(f"user:{user_id}")
