"""What a browser's session has proved."""

import time

from allauth.account.authentication import get_authentication_records
from django.http import HttpRequest

from support_agent.access import second_factor
from support_agent.console.permissions import current_user

ENROLLED_AT = "second_factor_enrolled_at"
PROVED_AT = "proved_at"
RECENT_SECONDS = 300


def note_sign_in(request: HttpRequest) -> None:
    request.session[PROVED_AT] = time.time()


def note_enrolment(request: HttpRequest) -> None:
    """Setting up a second factor takes a right code, which allauth does not record."""
    request.session[ENROLLED_AT] = time.time()
    note_sign_in(request)


def is_recent(request: HttpRequest) -> bool:
    return bool(time.time() - request.session.get(PROVED_AT, 0) < RECENT_SECONDS)


def has_second_factor(request: HttpRequest) -> bool:
    """They gave a code in this session. One for a second factor since replaced does not count."""
    if not (since := second_factor.on_since(current_user(request))):
        return False
    records = get_authentication_records(request, request.user)
    given = [each["at"] for each in records if each["method"] == "mfa"]
    return any(at >= since.timestamp() for at in [request.session.get(ENROLLED_AT, 0), *given])
