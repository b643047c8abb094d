"""Lists that hold both refunds and actions: what waits for approval, for the shop or for goods."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Prefetch, QuerySet
from django.http import HttpRequest
from django.shortcuts import get_object_or_404

from orders.actions.statements import actions_in_full
from orders.models import Action, ActionEvent, Refund, ShopNote
from orders.models.actions import PREFIX
from orders.refunds import credit, payout_problems
from orders.refunds.statements import refunds_in_full
from orders.requests import Request
from support_agent.console.filters import PAGE_SIZE

Both = tuple[QuerySet[Refund], QuerySet[Action]]


def refunds_for_cards() -> QuerySet[Refund]:
    return refunds_in_full().select_related("action")


def actions_for_cards() -> QuerySet[Action]:
    steps = ActionEvent.objects.exclude(cause="requested")
    return actions_in_full().prefetch_related(Prefetch("events", steps, to_attr="later_steps"))


def request_or_404(key: str) -> Request:
    if key.startswith(PREFIX):
        return get_object_or_404(actions_for_cards(), pk=key)
    return get_object_or_404(refunds_for_cards(), pk=key)


def for_approval() -> Both:
    return (
        Refund.objects.filter(status=Refund.Status.NEEDS_APPROVAL),
        Action.objects.filter(status=Action.Status.NEEDS_APPROVAL),
    )


def for_the_shop() -> Both:
    """Leaves out what a live platform is carrying out."""
    to_pay = Refund.objects.filter(pk__in=payout_problems.passed_to_staff().values("refund"))
    actions = Action.objects.filter(status=Action.Status.PROCESSING, platform="")
    return credit.to_issue() | to_pay, actions


def open_notes() -> QuerySet[ShopNote]:
    return ShopNote.objects.filter(done_at=None).select_related("order__customer")


def count_for_the_shop() -> int:
    """In one query, since every page shows it."""
    notes = ShopNote.objects.filter(done_at=None).order_by().values_list("created_at", "request_id")
    return keys_of(for_the_shop()).union(notes, all=True).count()


def for_goods() -> Both:
    """Goods may arrive before an approver has decided, so those requests are listed too."""
    return (
        Refund.objects.filter(status__in=Refund.HELD, return_first=True),
        Action.objects.filter(status__in=Action.HELD, return_first=True),
    )


def for_payment() -> Both:
    return Refund.objects.none(), Action.objects.filter(status=Action.Status.AWAITING_PAYMENT)


def keys_of(both: Both) -> QuerySet[Any, Any]:
    refunds, actions = (rows.values_list("created_at", "id") for rows in both)
    return refunds.union(actions, all=True)


def oldest_first(
    request: HttpRequest, both: Both, *, size: int = PAGE_SIZE, cards: bool = False, after: int = 0
) -> Page[Any]:
    """The requested page. With `cards`, each row comes with all that its card shows.

    The first `after` places of the list are left for rows that the caller shows itself.
    """
    keys = keys_of(both).order_by("created_at", "id")
    places = range(-after, keys.count())
    page: Page[Any] = Paginator(places, size).get_page(request.GET.get("page"))
    own = [place for place in page if place >= 0]
    wanted = [key for _, key in keys[own[0] : own[-1] + 1]] if own else []
    refunds = refunds_for_cards() if cards else Refund.objects.select_related("order__customer")
    actions = actions_for_cards() if cards else Action.objects.select_related("customer")
    found: dict[str, Request] = {**refunds.in_bulk(wanted), **actions.in_bulk(wanted)}
    page.object_list = [found[key] for key in wanted]
    return page
