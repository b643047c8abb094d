"""Where django-allauth asks how this product does things."""

import hmac
from base64 import urlsafe_b64encode
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.mfa.adapter import DefaultMFAAdapter
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from support_agent.access import second_factor
from support_agent.people import emails, sessions


def refusal(request: HttpRequest, title: str, text: str, status: int) -> HttpResponse:
    return render(request, "people/notice.html", {"title": title, "text": text}, status=status)


class AccountAdapter(DefaultAccountAdapter):
    error_messages = {
        **DefaultAccountAdapter.error_messages,
        "username_password_mismatch": "That name and password do not match.",
        "incorrect_password": "That is not your password.",
        "too_many_login_attempts": "Too many wrong codes. Try again later.",
        "rate_limited": "Too many wrong codes. Try again later.",
    }

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        """Leave passwords to django-axes. allauth's limit would let anyone lock a name out."""

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        sessions.note_sign_in(request)

    def is_reauthentication_required(self, **kwargs: Any) -> bool:
        # Someone who only uses single sign-on has nothing to type until they have a second factor.
        can_prove = bool(self.get_reauthentication_methods(self.request.user))
        return can_prove and not sessions.is_recent(self.request)

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The views add messages in their own words."""

    def respond_user_inactive(self, request: HttpRequest, user: User) -> HttpResponse:
        return refusal(request, "This account is disabled", "An administrator can enable it.", 403)

    def get_reset_password_from_key_url(self, key: str) -> str:
        path = reverse("account_reset_password_from_key", args=key.split("-", 1))
        return f"{settings.PUBLIC_URL}{path}"

    def send_password_reset_mail(self, user: User, email: str, context: dict[str, Any]) -> None:
        """A failure is only logged, since showing it would tell who has an account."""
        emails.send(user.email, "Reset your support-agent password", "people/reset.txt", context)


class SecondFactorAdapter(DefaultMFAAdapter):
    error_messages = {
        **DefaultMFAAdapter.error_messages,
        "incorrect_code": "That code is wrong, or has been used.",
        "cannot_delete_authenticator": "You approve money, so you must keep a second factor.",
    }

    def can_delete_authenticator(self, authenticator: Any) -> bool:
        return not second_factor.is_required_of(authenticator.user)

    def encrypt(self, text: str) -> str:
        return _cipher().encrypt(text.encode()).decode()

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return _cipher().decrypt(encrypted_text).decode()
        except InvalidToken:
            raise ValidationError(
                "Your second factor was saved with keys that this server no longer has. "
                "Ask an administrator to reset it."
            ) from None


def _cipher() -> MultiFernet:
    newest_first = reversed(settings.SECOND_FACTOR_KEYS)
    derived = (hmac.digest(key, b"second factor", "sha256") for key in newest_first)
    return MultiFernet(Fernet(urlsafe_b64encode(key)) for key in derived)
