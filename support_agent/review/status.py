"""The status page: sealing, "Verify now", and the records that a verification found broken."""

import re
from typing import NamedTuple

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from audit import keys
from audit.chains import Fault
from audit.health import health
from audit.models import Stream
from audit.verification import restores
from orders.models import Action, Denial, Refund
from support_agent.conversations.models import Conversation
from support_agent.review import audit_jobs
from support_agent.review.pages import page_of_list, render_page

REQUEST_ID = re.compile(r"\b(?:rf|ac)_[0-9a-f]{16}\b")
# Only text columns are read, since a broken record's other columns may hold anything.
OF_ORDER = ("order__shop_id", "order__customer__name", "order__customer__shop_id")
OF_CUSTOMER = ("order__shop_id", "customer__name", "customer__shop_id")


class Broken(NamedTuple):
    fault: Fault
    # Empty for a fault of the log as a whole.
    record: str = ""
    url: str = ""
    order: str = ""
    customer: str = ""


@require_safe
def status(request: HttpRequest) -> HttpResponse:
    # In this order, so that a verification which ends in between does not leave a stale result.
    running, state = audit_jobs.progress(), health()
    found = [*state.seal.first_faults, *filter(None, [state.seal.failure])]
    page = page_of_list(request, list(dict.fromkeys(str(text).rstrip(".") for text in found)))
    return render_page(
        request,
        "status",
        "Status of the audit log",
        health=state,
        key=keys.signers()[-1].key,
        store=settings.AUDIT_CHECKPOINTS,
        restores=restores(),
        progress=running,
        page=page,
        broken=[_named(Fault.parse(text)) for text in page],
    )


@require_POST
def verify_now(request: HttpRequest) -> HttpResponse:
    if not audit_jobs.request_verification(request.user.pk):
        messages.warning(request, "A verification is running already.")
    return redirect("admin:audit_status")


@require_safe
def progress(request: HttpRequest) -> HttpResponse:
    if not (running := audit_jobs.progress()):
        return HttpResponse(status=204)
    return render(request, "admin/review/progress.html", {"progress": running})


def _named(fault: Fault) -> Broken:
    if not fault.stream:
        return Broken(fault)
    for key in REQUEST_ID.findall(fault.problem):
        for row in Refund.objects.filter(pk=key).values_list(*OF_ORDER):
            return _broken(fault, "Refund", reverse("admin:audit_refund", args=[key]), row)
        for row in Action.objects.filter(pk=key).values_list(*OF_CUSTOMER):
            return _broken(fault, "Action", reverse("admin:audit_action", args=[key]), row)
    name = Stream.objects.filter(pk=fault.stream).values_list("name", flat=True).first()
    if name is None:
        return Broken(fault, f"Deleted conversation {fault.stream}")
    url = reverse("admin:audit_stream_change", args=[fault.stream])
    url += f"#entry-{fault.seq}" if fault.seq else ""
    if name:
        return Broken(fault, f"The log of {name}", url)
    return _broken(fault, "Conversation", url, _subject_of(fault))


def _subject_of(fault: Fault) -> tuple[str | None, ...]:
    """The order and customer of a conversation's requests, or else those that it is about."""
    conversation = Conversation.objects.filter(pk=fault.stream)
    for rows, columns in (
        (Refund.objects.filter(stream=fault.stream), OF_ORDER),
        (Action.objects.filter(stream=fault.stream), OF_CUSTOMER),
        (Denial.objects.filter(stream=fault.stream), OF_ORDER),
        (conversation.exclude(order=None), OF_ORDER),
        (conversation.exclude(customer=None), OF_CUSTOMER),
        (conversation, ("order__shop_id", "visitor_email", "customer__shop_id")),
    ):
        if row := rows.order_by("created_at").values_list(*columns).first():
            return tuple(row)
    return None, None, None


def _broken(fault: Fault, record: str, url: str, row: tuple[str | None, ...]) -> Broken:
    order, name, customer_id = row
    return Broken(fault, record, url, order or "", name or customer_id or "")
