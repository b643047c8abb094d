"""Signal receivers that log sign-ins, sign-outs, password resets and new superusers."""

from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from audit import log
from audit.models import Entry
from support_agent.access import accounts

SIGN_IN_FAILED = "user.sign_in_failed"
# Anyone can cause a failed sign-in and the log is append-only, so only this many are logged.
MAX_FAILURES_AN_HOUR = 20


def record_sign_in(user: User, **signal: object) -> None:
    accounts.record(user, "user.signed_in", by=user)


def record_sign_out(user: User | None, **signal: object) -> None:
    if user:
        accounts.record(user, "user.signed_out", by=user)


def record_failed_sign_in(credentials: dict[str, Any], **signal: object) -> None:
    """Log only names that exist. An unknown name may be a password typed into the wrong box."""
    if user := User.objects.filter(username=credentials.get("username", "")).first():
        _record_failure(user)


def record_wrong_code(user: User, **signal: object) -> None:
    _record_failure(user, wrong="code")


def record_password_reset(user: User, **signal: object) -> None:
    accounts.record(user, "user.password_changed", by=user, by_email=True)


def _record_failure(user: User, **details: str) -> None:
    stream, since = accounts.stream_of(user.pk), timezone.now() - timedelta(hours=1)
    recent = Entry.objects.filter(stream=stream, kind=SIGN_IN_FAILED, at__gte=since)
    if recent.count() < MAX_FAILURES_AN_HOUR:
        log.record(stream, SIGN_IN_FAILED, {"name": user.username, **details})


def record_superuser(instance: User, created: bool, raw: bool, **signal: object) -> None:
    """`createsuperuser` makes an admin without `add_user`."""
    if created and instance.is_superuser and not raw:
        log.record(
            accounts.stream_of(instance.pk),
            "user.added",
            {"name": instance.username, "role": "admin"},
        )
