from typing import Any
from urllib.parse import urlencode

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from orders import lookup
from orders.models import Action, Customer, Order, Refund
from orders.models.shop import BY_NAME
from orders.refunds import credit
from orders.refunds.statements import refunds_in_full
from support_agent.access import access_log
from support_agent.access.roles import Ability, abilities_of
from support_agent.console import denials, filters, search, timeline
from support_agent.console.action_forms import possible_kinds
from support_agent.console.cards import Steps
from support_agent.console.outcomes import CASES
from support_agent.console.panels import order_panel, orders_with_paid
from support_agent.console.permissions import allow
from support_agent.console.request_lists import actions_for_cards, open_notes, refunds_for_cards
from support_agent.conversations.models import Conversation

RELATED_SHOWN = 20


@allow(get=Ability.READ)
def orders(request: HttpRequest) -> HttpResponse:
    words = filters.ListFilter(request.GET).words
    page = filters.page_of(request, orders_with_paid(Order.objects.all()), search.orders(words))
    return render(request, "console/orders.html", {"page": page, "q": words})


@allow(get=Ability.READ)
def order(request: HttpRequest, key: int) -> HttpResponse:
    shown = get_object_or_404(Order.objects.select_related("customer"), pk=key)
    actions = list(actions_for_cards().filter(order=shown, status__in=Action.OPEN))
    unfinished = (*Refund.HELD, Refund.Status.PROCESSING)
    refunds = refunds_for_cards().filter(order=shown, status__in=unfinished)
    context = {
        **order_panel(shown),
        "kinds": possible_kinds(shown) if Ability.CHAT in abilities_of(request.user) else [],
        "reserved": any(action.whole_order for action in actions),
        "waiting": [*actions, *(r for r in refunds if Steps(r).held or Steps(r).for_the_shop)],
        "notes": list(open_notes().filter(order=shown)) if shown.platform else [],
        "timeline": timeline.timeline_of(shown),
        "most_shown": timeline.MOST_SHOWN,
        **_related(Order.objects.filter(pk=key), shown.conversations.all()),
        "show_all": urlencode({"q": shown.shop_id}),
    }
    return render(request, "console/order.html", context)


@allow(get=Ability.READ)
def customers(request: HttpRequest) -> HttpResponse:
    words = filters.ListFilter(request.GET).words
    rows = Customer.objects.filter(search.customers(words))
    theirs = Order.objects.filter(customer=OuterRef("pk")).values("customer")
    count = Coalesce(Subquery(theirs.annotate(all=Count("pk")).values("all")), 0)
    # The order is all that tells one guest from another.
    latest = Subquery(theirs.order_by(*lookup.NEWEST_FIRST).values("shop_id")[:1])
    rows = rows.annotate(order_count=count, latest_order=latest)
    page = filters.page_of(request, rows.order_by(BY_NAME, "pk"))
    return render(request, "console/customers.html", {"page": page, "q": words})


@allow(get=Ability.READ)
def customer(request: HttpRequest, key: int) -> HttpResponse:
    shown = get_object_or_404(Customer, pk=key)
    access_log.record(request.user.pk, "customer_opened", customer=shown.pk)
    context = {
        "customer": shown,
        "page": filters.page_of(request, orders_with_paid(shown.orders.all())),
        "credit": credit.issued_to(shown),
        **_related(
            shown.orders.all(),
            shown.conversations.all(),
            refunds=refunds_in_full().filter(order__customer=shown).reverse(),
            actions=shown.actions.select_related("order").order_by("-created_at", "-pk"),
        ),
        "show_all": urlencode({"customer": key}),
    }
    return render(request, "console/customer.html", context)


def _related(
    orders: QuerySet[Order], conversations: QuerySet[Conversation], **others: QuerySet[Any]
) -> dict[str, Any]:
    """The latest rows of each list, and in `more` whether that left any out."""
    most = RELATED_SHOWN + 1
    lists: dict[str, list[Any]] = {
        **{name: list(rows[:most]) for name, rows in others.items()},
        "denials": denials.load(denials.find(Q(), orders)[:most]),
        "conversations": list(conversations.filter(CASES).order_by("-updated_at")[:most]),
    }
    more = {name: len(rows) == most for name, rows in lists.items()}
    return {name: rows[:RELATED_SHOWN] for name, rows in lists.items()} | {"more": more}
