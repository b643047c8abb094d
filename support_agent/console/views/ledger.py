from collections.abc import Iterator

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from orders import approvals
from orders.models import Payout, Refund
from orders.refunds import payout_problems
from orders.refunds.balances import obstacle
from orders.refunds.export import ledger_csv
from orders.refunds.quotes import REASONS
from support_agent.access.roles import Ability
from support_agent.console import denials as denied
from support_agent.console import filters
from support_agent.console.cards import Steps
from support_agent.console.csv_responses import csv_response
from support_agent.console.forms import PayoutForm
from support_agent.console.ledger_filters import DenialFilter, RefundFilter
from support_agent.console.permissions import allow, current_user, go_back
from support_agent.console.request_lists import refunds_for_cards
from support_agent.console.thread import refund_history
from support_agent.console.views.approvals import pay_and_report
from support_agent.conversations.later_messages import messages_around

EXPORT_BATCH = 500
STILL_OPEN = (*approvals.AWAITING_STAFF, Refund.Status.AWAITING_RETURN)
RESOLUTIONS = {
    "look_up": payout_problems.look_up,
    "mark_failed": payout_problems.mark_failed,
    "retry": payout_problems.retry,
    "dismiss": payout_problems.dismiss,
}


@allow(get=Ability.READ)
def refunds(request: HttpRequest) -> HttpResponse:
    form = RefundFilter(request.GET)
    if form.given.get("status") == "denied":
        return redirect(f"{reverse('denials')}?{form.shared_query}")
    context = {
        "form": form,
        "page": filters.page_of(request, form.refunds().reverse(), form.search()),
        "denied": DenialFilter(request.GET).denials().count() if form.words else 0,
        "statuses": Refund.Status.choices,
        "reasons": REASONS,
        "destinations": Refund.To.choices,
    }
    return render(request, "console/refunds.html", context)


@allow(get=Ability.READ)
def export(request: HttpRequest) -> FileResponse:
    form = RefundFilter(request.GET)
    lines = ledger_csv(_in_batches(form.matches()), form.includes)
    return csv_response(request, lines, "refunds.csv", "refunds_exported")


@allow(get=Ability.READ)
def attention(request: HttpRequest) -> HttpResponse:
    rows = payout_problems.needing_a_person().select_related("refund__order__customer", "payment")
    page = filters.page_of(
        request,
        rows.prefetch_related("refund__payouts", "refund__order__payments__outside_refunds"),
    )
    warned = [(payout, payout_problems.double_payment_warning(payout.refund)) for payout in page]
    return render(request, "console/attention.html", {"page": page, "payouts": warned})


@allow(get=Ability.READ)
def denials(request: HttpRequest) -> HttpResponse:
    form = DenialFilter(request.GET)
    # `page_of` cannot count a union of two tables.
    page = Paginator(form.denials(), filters.PAGE_SIZE).get_page(request.GET.get("page"))
    context = {"form": form, "page": page, "denials": denied.load(page)}
    return render(request, "console/denials.html", context)


@allow(get=Ability.READ)
def refund(request: HttpRequest, key: str) -> HttpResponse:
    shown = get_object_or_404(refunds_for_cards(), pk=key)
    unpaid = any(part.status != Payout.Status.SUCCEEDED for part in shown.parts)
    # The card of credit that waits for the shop has these warnings itself.
    unpaid &= not Steps(shown).for_the_shop
    context = {
        "refund": shown,
        "history": refund_history(shown),
        "paid_by_shop": payout_problems.double_payment_warning(shown),
        "later": messages_around(shown)[1] if unpaid and shown.status in STILL_OPEN else [],
        "obstacle": obstacle(shown) if unpaid and shown.status in Refund.LIVE else None,
    }
    return render(request, "console/refund.html", context)


@allow(post=Ability.APPROVE)
def resolve(request: HttpRequest, key: int) -> HttpResponse:
    payout, data = get_object_or_404(Payout, pk=key), PayoutForm(request.POST).cleaned()
    by, act, comment = current_user(request), data["act"], data["comment"]
    if act == "mark_paid":
        payout_problems.mark_paid(key, by=by, comment=comment, reference=data["reference"][:200])
    elif act in RESOLUTIONS:
        RESOLUTIONS[act](key, by=by, comment=comment)
    else:
        raise Http404
    pay_and_report(request, payout.refund_id)
    return go_back(request)


def _in_batches(rows: QuerySet[Refund]) -> Iterator[Refund]:
    """Oldest first, in flat memory. `iterator()` would need a server-side cursor for that, and
    those do not work behind PgBouncer."""
    remaining = rows = rows.order_by("created_at", "pk")
    while batch := list(remaining[:EXPORT_BATCH]):
        yield from batch
        if len(batch) < EXPORT_BATCH:
            return
        at, key = batch[-1].created_at, batch[-1].pk
        remaining = rows.filter(created_at__gte=at).exclude(created_at=at, pk__lte=key)
