from django import template
from django.http import HttpRequest
from django.urls import reverse

from support_agent.access.roles import Ability, abilities_of
from support_agent.console.permissions import current_user, is_htmx
from support_agent.setup import steps
from support_agent.setup.models import DismissedBanner

register = template.Library()


@register.inclusion_tag("setup/parts/banner.html", takes_context=True)
def setup_banner(context: template.Context) -> dict[str, bool]:
    """Put it outside any `data-live` region: a page's refreshes leave it out, to save its query."""
    return {"show": "request" in context and _is_due(context["request"])}


def _is_due(request: HttpRequest) -> bool:
    if is_htmx(request) or request.path.startswith(reverse("setup")):
        return False
    if Ability.MANAGE not in abilities_of(request.user):
        return False
    dismissed = DismissedBanner.objects.filter(user=current_user(request))
    return not (dismissed.exists() or steps.is_finished())
