"""What a browser's session has proved."""

import time

from allauth.account.authentication import get_authentication_records
from django.http import HttpRequest

from support_agent.access import second_factor
from support_agent.console.permissions import current_user

ENROLLED_HERE = "second_factor_enrolled_here"
PROVED_AT = "proved_at"
RECENT_SECONDS = 300


def note_sign_in(request: HttpRequest) -> None:
    request.session[PROVED_AT] = time.time()


def note_enrolment(request: HttpRequest) -> None:
    """Setting up a second factor takes a right code, which allauth does not record."""
    request.session[ENROLLED_HERE] = True
    note_sign_in(request)


def is_recent(request: HttpRequest) -> bool:
    return bool(time.time() - request.session.get(PROVED_AT, 0) < RECENT_SECONDS)


def gave_code(request: HttpRequest) -> bool:
    records = get_authentication_records(request, request.user)
    return ENROLLED_HERE in request.session or any(each["method"] == "mfa" for each in records)


def has_second_factor(request: HttpRequest) -> bool:
    """They gave a code in this session, and have not turned their second factor off since."""
    return gave_code(request) and second_factor.is_on_for(current_user(request))
