from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from orders import approvals, requests
from orders.actions import progress, steps
from orders.models import Action, Refund
from orders.refunds.balances import disputes_allow_refunds, obstacle
from support_agent.access.roles import Ability
from support_agent.console import request_lists
from support_agent.console.forms import CommentForm, VerdictForm
from support_agent.console.panels import customer_panel, order_panel
from support_agent.console.permissions import allow, current_user, go_back
from support_agent.console.request_lists import request_or_404
from support_agent.conversations import later_messages, ledger_updates, photos
from support_agent.conversations.sentences import Names

MESSAGES_SHOWN = 4
LEVELS: dict[str, int] = {
    Refund.Status.SUCCEEDED: messages.SUCCESS,
    Refund.Status.PARTIALLY_FAILED: messages.ERROR,
    Refund.Status.FAILED: messages.ERROR,
}


class DecisionForm(VerdictForm):
    # How many messages the page showed as written since the request.
    later_messages = forms.IntegerField(required=False, min_value=0)


@allow(get=Ability.READ)
def queue(request: HttpRequest, key: str | None = None) -> HttpResponse:
    page = request_lists.oldest_first(request, request_lists.for_approval())
    if key is None:
        # With the request's id in the URL, a refresh cannot put another one under Approve.
        if page:
            return redirect("approval", page[0].pk)
        return render(request, "console/approvals.html", {"page": page})
    asked, names = request_or_404(key), Names()
    earlier, later = later_messages.messages_around(asked)
    context = {
        **order_panel(asked.order),
        **(_of_action(request, asked) if isinstance(asked, Action) else _of_refund(request, asked)),
        "page": page,
        "asked": asked,
        "words": earlier[-MESSAGES_SHOWN:],
        "pictures": photos.named_in(earlier),
        "later": later,
        "later_authors": [(entry, names(entry.actor, entry.at)) for entry in later],
    }
    return render(request, "console/approvals.html", context)


def _of_refund(request: HttpRequest, refund: Refund) -> dict[str, Any]:
    new_owner = later_messages.has_new_owner(refund)
    return {
        **customer_panel(refund.order.customer),
        "refund": refund,
        "obstacle": later_messages.NEW_OWNER if new_owner else obstacle(refund),
        "refundable_dispute": disputes_allow_refunds(refund.order),
        "not_yours": approvals.why_not_theirs(refund, current_user(request)),
    }


def _of_action(request: HttpRequest, action: Action) -> dict[str, Any]:
    return {
        **customer_panel(action.customer),
        "obstacle": progress.obstacle(action) if action.status in Action.OPEN else None,
        "not_yours": steps.why_not_theirs(action, current_user(request)),
    }


@allow(post=Ability.APPROVE)
def decide(request: HttpRequest, key: str) -> HttpResponse:
    data, by = DecisionForm(request.POST).cleaned(), current_user(request)
    asked, seen, comment = request_or_404(key), data["later_messages"], data["comment"]
    if data["verdict"] == "reject":
        (steps if isinstance(asked, Action) else approvals).reject(key, by=by, comment=comment)
    elif isinstance(asked, Action):
        steps.recheck(key)
        later_messages.approve_action_if_seen(key, seen, by=by, comment=comment)
    else:
        approvals.recheck(key)
        later_messages.approve_if_seen(key, seen, by=by, comment=comment)
    pay_and_report(request, key)
    # What waits for goods or payment is rejected from its card, wherever that is shown.
    from_queue = asked.status == Refund.Status.NEEDS_APPROVAL
    return redirect("approvals") if from_queue else go_back(request)


@allow(post=Ability.APPROVE)
def override(request: HttpRequest, key: int) -> HttpResponse:
    comment = CommentForm(request.POST).cleaned()["comment"]
    refund = later_messages.override(
        key, by=current_user(request), comment=comment, read_first=True
    )
    pay_and_report(request, refund.pk)
    if refund.status == Refund.Status.NEEDS_APPROVAL:
        return redirect("approval", refund.pk)
    return go_back(request)


def pay_and_report(request: HttpRequest, request_id: str) -> None:
    """Send any payment that the step made due, and show the new status as a message."""
    ledger_updates.follow_through(request_id)
    asked = request_or_404(request_id)
    for each in filter(None, [asked, asked.refund if isinstance(asked, Action) else None]):
        level = LEVELS.get(each.status, messages.INFO)
        messages.add_message(request, level, requests.summary_of(each).sentence)
