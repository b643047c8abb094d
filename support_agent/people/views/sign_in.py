from typing import Any

from allauth.account import views
from allauth.account.utils import get_next_redirect_url
from allauth.mfa.base.views import AuthenticateView
from django.contrib import messages
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse
from django.urls import reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from support_agent.mail import transport
from support_agent.people import forms, single_sign_on


class SignIn(views.LoginView):
    template_name = "console/sign_in.html"
    form_class = forms.SignInForm

    def get_context_data(self, **kwargs: Any) -> Any:
        ours = {"next": self.get_next_url() or "", "provider": single_sign_on.provider_name()}
        return super().get_context_data(**kwargs) | ours

    def form_valid(self, form: forms.SignInForm) -> Any:
        # allauth asks for the code only while nobody is signed in.
        if self.request.user.is_authenticated:
            logout(self.request)
        return super().form_valid(form)


class EnterCode(AuthenticateView):
    template_name = "people/code.html"


class AskForReset(views.PasswordResetView):
    template_name = "people/ask_for_reset.html"
    form_class = forms.AskForResetForm
    success_url = reverse_lazy("sign_in")

    def get_context_data(self, **kwargs: Any) -> Any:
        return super().get_context_data(**kwargs) | {"can_send": transport.is_set_up()}

    def form_valid(self, form: forms.AskForResetForm) -> Any:
        if not transport.is_set_up():
            return self.form_invalid(form)
        answer = super().form_valid(form)
        if answer.status_code == 302:
            text = "If someone here signs in with that address and a password, we sent them a link."
            messages.success(self.request, text)
        return answer


class Reset(views.PasswordResetFromKeyView):
    """It signs nobody in, so the second factor is still asked for."""

    template_name = "people/reset.html"
    form_class = forms.ResetForm
    success_url = reverse_lazy("sign_in")

    def form_valid(self, form: forms.ResetForm) -> Any:
        messages.success(self.request, "Your password is changed. Sign in with it.")
        return super().form_valid(form)


@never_cache
@require_POST
def with_provider(request: HttpRequest) -> HttpResponse:
    return single_sign_on.start(request, get_next_redirect_url(request))
