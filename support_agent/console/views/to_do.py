"""What waits for the shop, for goods or for a payment, and the steps that end each wait."""

from functools import reduce
from operator import or_

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, render

from orders import requests, returns, shop_tasks
from orders.actions import steps
from orders.actions.kind import kind_named
from orders.actions.kinds import NAMES
from orders.errors import InvalidRequest
from orders.models import Action, Order, Refund, ShopNote
from orders.refunds import balances, settlement
from support_agent.access.roles import Ability
from support_agent.console import filters, request_lists, search
from support_agent.console.cards import awaited_lines
from support_agent.console.forms import CommentForm, PostForm, choice
from support_agent.console.ledger_filters import ACTION_STATUSES, ActionFilter, RefundFilter
from support_agent.console.permissions import allow, current_user, go_back
from support_agent.console.request_lists import actions_for_cards, request_or_404
from support_agent.console.views.approvals import pay_and_report

LISTS = {
    "shop": request_lists.for_the_shop,
    "goods": request_lists.for_goods,
    "payment": request_lists.for_payment,
}
# Each card checks afresh that its request can still go ahead, which takes several queries.
CARDS_A_PAGE = 12


class FinishForm(CommentForm):
    outcome = choice(["done", "failed"], "Choose Done or Cannot be done.")


class ArrivalForm(PostForm):
    part = forms.BooleanField(required=False)

    def __init__(self, data: QueryDict, asked: requests.Request) -> None:
        super().__init__(data)
        self.lines = awaited_lines(asked) if self["part"].data else {}
        for line, units in self.lines.items():
            # Django applies % to the messages for min_value and max_value, but not to "invalid".
            message = f"The quantity of {line.name} must be from 0 to {units}."
            limits = dict.fromkeys(["min_value", "max_value"], message.replace("%", "%%"))
            self.fields[f"line-{line.pk}"] = forms.IntegerField(
                min_value=0,
                max_value=units,
                error_messages={"required": message, "invalid": message, **limits},
            )

    def arrived(self) -> returns.Arrived | None:
        """None if everything has arrived."""
        data = self.cleaned()
        arrived = {line.shop_id: data[f"line-{line.pk}"] for line in self.lines}
        if data["part"] and not any(arrived.values()):
            raise InvalidRequest("At least one item must have arrived.")
        return arrived or None


@allow(get=Ability.READ)
def waiting(request: HttpRequest, tab: str) -> HttpResponse:
    (refunds, actions), query = LISTS[tab](), request.GET
    rows = (
        refunds.filter(reduce(or_, RefundFilter(query).search(), Q())),
        actions.filter(reduce(or_, ActionFilter(query).search(), Q())),
    )
    words = filters.ListFilter(query).words
    notes = _notes_matching(words) if tab == "shop" else ShopNote.objects.none()
    count = notes.count()
    page = request_lists.oldest_first(request, rows, size=CARDS_A_PAGE, cards=True, after=count)
    context = {
        "tab": tab,
        "notes": list(notes[page.start_index() - 1 : page.end_index()]) if count else [],
        "page": page,
        "q": words,
        "counts": _counts(),
    }
    return render(request, "console/to_do.html", context)


def _notes_matching(words: str) -> QuerySet[ShopNote]:
    if not words:
        return request_lists.open_notes()
    orders = Order.objects.filter(reduce(or_, search.orders(words)))
    return request_lists.open_notes().filter(Q(request_id=words) | Q(order__in=orders))


@allow(post=Ability.CHAT)
def close_note(request: HttpRequest, key: int) -> HttpResponse:
    note = get_object_or_404(ShopNote, pk=key)
    shop_tasks.close_note(note, by=current_user(request))
    messages.success(request, f"The follow-up on order {note.order} is marked as done.")
    return go_back(request)


@allow(get=Ability.READ)
def all_actions(request: HttpRequest) -> HttpResponse:
    form = ActionFilter(request.GET)
    context = {
        "form": form,
        "page": filters.page_of(request, form.actions(), form.search()),
        "kinds": [(name, kind_named(name).label) for name in NAMES],
        "statuses": ACTION_STATUSES.items(),
        "counts": _counts(),
    }
    return render(request, "console/actions.html", context)


@allow(get=Ability.READ)
def action(request: HttpRequest, key: str) -> HttpResponse:
    shown = get_object_or_404(actions_for_cards(), pk=key)
    return render(request, "console/action.html", {"action": shown})


@allow(post=Ability.CHAT)
def finish(request: HttpRequest, key: str) -> HttpResponse:
    data, by = FinishForm(request.POST).cleaned(), current_user(request)
    if data["outcome"] == "failed" and not data["comment"].strip():
        raise InvalidRequest("Say why it cannot be done.")
    _catch_up(request_or_404(key))
    if data["outcome"] == "failed":
        requests.fail(key, by=by, comment=data["comment"])
    else:
        done = requests.complete(key, by=by, comment=data["comment"])
        # The shop has issued the credit by now, so it is recorded whatever has come to light.
        if isinstance(done, Refund) and (problem := balances.obstacle(done)):
            messages.warning(request, f"{problem} Check that the credit was still owed.")
    pay_and_report(request, key)
    return go_back(request)


@allow(post=Ability.CHAT)
def receive_return(request: HttpRequest, key: str) -> HttpResponse:
    asked = request_or_404(key)
    arrived = ArrivalForm(request.POST, asked).arrived()
    _catch_up(asked)
    requests.receive_return(key, by=current_user(request), arrived=arrived)
    pay_and_report(request, key)
    return go_back(request)


@allow(post=Ability.APPROVE)
def record_payment(request: HttpRequest, key: str) -> HttpResponse:
    comment = CommentForm(request.POST).cleaned()["comment"]
    _catch_up(get_object_or_404(Action, pk=key))
    steps.record_payment(key, by=current_user(request), comment=comment)
    pay_and_report(request, key)
    return go_back(request)


def _catch_up(asked: requests.Request) -> None:
    """Money may follow this step, so first learn of refunds and disputes at the gateway."""
    if asked.order:
        settlement.catch_up(asked.order)


def _counts() -> dict[str, int]:
    counts = {tab: request_lists.keys_of(LISTS[tab]()).count() for tab in ("goods", "payment")}
    return counts | {"shop": request_lists.count_for_the_shop()}
