"""OpenID Connect. An account at the provider signs in only as the person who connected it.

It is connected while accepting an invitation, or later from the account page. Email claims are
never used, since some providers let people choose theirs.
"""

import hashlib
import logging
from typing import Any

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.providers.openid_connect import views
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from support_agent.access import accounts, invitations
from support_agent.console.permissions import current_user
from support_agent.people.adapters import refusal

logger = logging.getLogger(__name__)


def provider_name() -> str:
    """Empty if single sign-on is not set up."""
    return str(settings.SINGLE_SIGN_ON.get("name", ""))


def start(request: HttpRequest, next_url: str | None = None, **purpose: object) -> HttpResponse:
    """`purpose` stays in the session, and comes back in `Adapter.pre_social_login`."""
    if not provider_name():
        raise Http404
    provider = get_adapter().get_provider(request, "sso")
    try:
        answer: HttpResponse = provider.redirect(request, "login", next_url, purpose)
    except (OSError, KeyError) as error:
        return _failure(request, error)
    if answer.status_code != 302:
        return answer
    # Browsers hold every redirect after a form to `form-action`, and providers pass people on to
    # hosts that we cannot list. A page that refreshes is not held to it.
    context = {"address": answer["Location"], "provider": provider_name()}
    return render(request, "people/leaving.html", context)


@never_cache
@require_GET
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    try:
        answer: HttpResponse = views.callback(request, provider_id)
    except OSError as error:
        return _failure(request, error)
    return answer


def _failure(request: HttpRequest, error: Exception | None) -> HttpResponse:
    if error:
        logger.error("Single sign-on failed: %r", error.__cause__ or error)
        text = "The provider could not be reached, or its answer was not valid. Try again later."
        return refusal(request, "Single sign-on failed", text, 502)
    return refusal(request, "Single sign-on failed", "It was cancelled, or took too long.", 400)


class Adapter(DefaultSocialAccountAdapter):
    def populate_user(self, request: HttpRequest, sociallogin: Any, data: Any) -> Any:
        # A subject is unique only at its issuer, and an operator can change the issuer.
        issuer = settings.SINGLE_SIGN_ON["settings"]["server_url"]
        identity = f"{issuer} {sociallogin.account.uid}"
        sociallogin.account.uid = hashlib.sha256(identity.encode()).hexdigest()
        return sociallogin.user

    def pre_social_login(self, request: HttpRequest, sociallogin: Any) -> None:
        purpose = sociallogin.state.get("data")
        try:
            if purpose:
                _connect(request, sociallogin, purpose)
            elif not sociallogin.is_existing:
                raise ValidationError(
                    "That account is not connected to anyone here. Open your invitation, or sign "
                    "in with your password and connect it on your account page."
                )
        except ValidationError as error:
            answer = refusal(request, "That account cannot be used", error.messages[0], 403)
            raise ImmediateHttpResponse(answer) from None
        if purpose and "user" in purpose:
            messages.success(request, f"You can now sign in with {provider_name()}.")
            raise ImmediateHttpResponse(redirect("account"))

    def on_authentication_error(self, request: HttpRequest, provider: Any, **details: Any) -> None:
        raise ImmediateHttpResponse(_failure(request, details.get("exception")))


@transaction.atomic
def _connect(request: HttpRequest, sociallogin: Any, purpose: dict[str, Any]) -> None:
    if sociallogin.is_existing:
        raise ValidationError("That account is already connected to someone here.")
    user: User
    if "invitation" in purpose:
        user = invitations.accept(purpose["invitation"], purpose["name"], password=None)
    elif purpose["user"] == request.user.pk:
        user = current_user(request)
    else:
        raise ValidationError("You were signed out meanwhile. Sign in, and connect it again.")
    sociallogin.connect(request, user)
    accounts.record(user, "user.sso_connected", by=user, provider=provider_name())
