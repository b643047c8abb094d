from typing import Any

from django.conf import settings
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect

from support_agent.access import second_factor
from support_agent.console.permissions import current_user, is_htmx
from support_agent.people import sessions

# Signing in and out, and addresses that give a staff session no rights. All others are guarded.
OPEN_PATHS = (
    *("/sign-in", "/sign-out", "/admin/logout/", "/invitations/", "/favicon.ico"),
    *("/api/", "/webhooks/", "/anymail/", "/confirm/"),
)


class RequireSecondFactor(MiddlewareMixin):
    """allauth asks for a code only at sign-in, and only of those who have set one up."""

    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        match = request.resolver_match
        if not match or match.namespace == "chat" or request.path_info.startswith(OPEN_PATHS):
            return None
        if settings.SESSION_COOKIE_NAME not in request.COOKIES or request.user.is_anonymous:
            return None
        pages = _pages_to_visit_first(request)
        if not pages or match.view_name in pages:
            return None
        if is_htmx(request):
            return HttpResponseClientRedirect(reverse(pages[0]))
        back_to = request.get_full_path() if request.method == "GET" else "/"
        return redirect_to_login(back_to, reverse(pages[0]))


def _pages_to_visit_first(request: HttpRequest) -> list[str]:
    user = current_user(request)
    if second_factor.is_on_for(user):
        return [] if sessions.has_second_factor(request) else ["mfa_reauthenticate"]
    if second_factor.is_required_of(user):
        return ["mfa_activate_totp", "account_reauthenticate"]
    return []
