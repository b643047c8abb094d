"""A person's own second factor and single sign-on.

allauth's signals come after its commit, so these views log each change inside it.
"""

from typing import Any

from allauth.account.decorators import reauthentication_required
from allauth.account.views import ReauthenticateView
from allauth.mfa.base import views as code_views
from allauth.mfa.recovery_codes.views import GenerateRecoveryCodesView, ViewRecoveryCodesView
from allauth.mfa.totp.views import ActivateTOTPView, DeactivateTOTPView
from allauth.socialaccount.models import SocialAccount
from csp.decorators import csp_update
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.views.decorators.cache import never_cache

from support_agent.access import accounts, second_factor
from support_agent.access.roles import Ability, roles_of
from support_agent.console.permissions import allow, current_user
from support_agent.people import sessions, single_sign_on


@allow(get=Ability.READ)
def overview(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    context = {
        "roles": roles_of(user),
        "limits": accounts.limits_of(user),
        "has_second_factor": second_factor.is_on_for(user),
        "required": second_factor.is_required_of(user),
        "provider": single_sign_on.provider_name(),
        "connected": SocialAccount.objects.filter(user=user).exists(),
    }
    return render(request, "people/account.html", context)


class ConfirmPassword(ReauthenticateView):
    template_name = "people/confirm.html"


class ConfirmCode(code_views.ReauthenticateView):
    template_name = "people/code.html"


class TurnOn(ActivateTOTPView):
    template_name = "people/turn_on.html"

    def get_context_data(self, **kwargs: Any) -> Any:
        required = second_factor.is_required_of(self.request.user)
        return super().get_context_data(**kwargs) | {"required": required}

    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        answer, user = super().form_valid(form), self.request.user
        accounts.record(user, "user.second_factor_added", by=user)
        sessions.note_enrolment(self.request)
        messages.success(self.request, "Your second factor is on.")
        return answer


# The QR code is a data: address.
turn_on = never_cache(login_required(csp_update({"img-src": ["data:"]})(TurnOn.as_view())))


class TurnOff(DeactivateTOTPView):
    template_name = "people/turn_off.html"
    success_url = reverse_lazy("account")

    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        answer, user = super().form_valid(form), self.request.user
        accounts.record(user, "user.second_factor_removed", by=user)
        messages.success(self.request, "Your second factor is off.")
        return answer


class Codes(ViewRecoveryCodesView):
    template_name = "people/recovery_codes.html"


class NewCodes(GenerateRecoveryCodesView):
    template_name = "people/new_codes.html"

    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        answer, user = super().form_valid(form), self.request.user
        accounts.record(user, "user.recovery_codes_replaced", by=user)
        messages.success(self.request, "These codes replace your earlier ones.")
        return answer


def _start_connecting(request: HttpRequest) -> HttpResponse:
    return single_sign_on.start(request, user=request.user.pk)


# A connected account outlasts a new password, so a borrowed browser must not be enough to add one.
connect = allow(post=Ability.READ)(reauthentication_required(_start_connecting))


@allow(post=Ability.READ)
@transaction.atomic
def disconnect(request: HttpRequest) -> HttpResponse:
    user = current_user(request)
    if not user.has_usable_password():
        messages.error(request, "You have no password, so this is your only way to sign in.")
    elif SocialAccount.objects.filter(user=user).delete()[0]:
        accounts.record(user, "user.sso_disconnected", by=user)
        messages.success(request, "Single sign-on is disconnected.")
    return redirect("account")
