"""Template context for every page: the user's abilities, the menu's counts and the banners."""

from typing import Any
from uuid import uuid4

from django.conf import settings
from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from orders import policies
from orders.models import Payment, Store
from orders.refunds import payout_problems
from support_agent.access.roles import abilities_of
from support_agent.console.outcomes import WAITING
from support_agent.console.permissions import is_htmx
from support_agent.console.request_lists import count_for_the_shop, for_approval, keys_of
from support_agent.conversations.heartbeats import workers_alive
from support_agent.conversations.models import Conversation
from support_agent.llm.loading import RULES

SIGN_OUT_COOKIE = "last_sign_out"


def context(request: HttpRequest) -> dict[str, Any]:
    """The values are lazy, so that the admin and the sign-in page run none of these queries."""
    return {
        "can": SimpleLazyObject(lambda: dict.fromkeys(abilities_of(request.user), True)),
        "state": SimpleLazyObject(_state),
        "is_htmx": is_htmx(request),
        "nonce": uuid4,
        "draft_prefix": lambda: _draft_prefix(request),
    }


def _draft_prefix(request: HttpRequest) -> str:
    """drafts.js discards each draft whose key does not begin with this.

    So a draft ends at a sign-out, or when someone else signs in. If the session only expired, the
    sign-in page keeps it, and its author gets it back.
    """
    prefix = f"draft:{request.COOKIES.get(SIGN_OUT_COOKIE, '')}:"
    # An error page may be drawn before the middleware has set the user.
    user = getattr(request, "user", None)
    return f"{prefix}{user.pk}:" if user and user.is_authenticated else prefix


def _state() -> dict[str, Any]:
    return {
        "waiting": Conversation.objects.filter(WAITING).count(),
        "approvals": keys_of(for_approval()).count(),
        "to_do": count_for_the_shop(),
        "payouts": payout_problems.needing_a_person().count(),
        "rules": settings.MODEL == RULES,
        "sandbox": Payment.objects.filter(gateway=Payment.Gateway.SANDBOX).exists(),
        "paused": policies.is_paused(),
        "store_error": settings.SHOPIFY_SHOP and Store.objects.exclude(error="").exists(),
        "worker": workers_alive(),
    }
