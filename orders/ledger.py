"""The one way in which a refund changes: row, reservation, entry and event, all together."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from audit import log, prepared
from orders.balances import recount
from orders.models import Payment, Payout, Refund, RefundEvent, RefundLine
from orders.policy.format import Policy

Status = Refund.Status


def record_change(
    refund: Refund, status: str, cause: str, *, actor: str = log.SYSTEM, new: bool = False
) -> None:
    """Call it inside `locked_refund`, after any change to the refund or its payouts."""
    was = None if new else refund.status
    if status != was:
        prepared.insert(RefundEvent(refund=refund, status=status, cause=cause))
    refund.status = status
    if status not in Refund.HELD:
        refund.expires_at = None
    prepared.save(refund)
    recount(refund.order)
    content = {"cause": cause, "was": was, **money_facts(refund)}
    log.record(refund.stream_id, "refund.changed", content, actor)


def money_facts(refund: Refund) -> dict[str, Any]:
    """The refund with our own keys only. Entries that hold this are never erased."""
    return {
        "refund": refund.pk,
        "order": refund.order_id,
        "status": refund.status,
        "currency": refund.currency,
        "amount": refund.amount,
        "shipping": refund.shipping,
        "goodwill": refund.goodwill,
        "fee": refund.fee,
        "lines": _line_facts(refund.pk),
        "payouts": _payout_facts(refund.pk),
    }


def hold(refund: Refund, policy: Policy) -> str:
    refund.expires_at = timezone.now() + timedelta(days=policy.approvals.expire_days)
    return Status.NEEDS_APPROVAL


def go_ahead(refund: Refund, policy: Policy) -> str:
    """The next status for a refund that nobody has to approve any more."""
    if refund.return_first:
        refund.expires_at = timezone.now() + timedelta(days=policy.approvals.return_days)
        return Status.AWAITING_RETURN
    _make_due(refund.pk, timezone.now())
    return Status.PROCESSING


def record_payout(refund: Refund, payout: Payout, cause: str, *, actor: str = log.SYSTEM) -> None:
    """Save a payout, and give its refund the status that its payouts now add up to."""
    if payout.status in (Payout.Status.SUCCEEDED, Payout.Status.FAILED):
        payout.due_at = None
    prepared.save(payout)
    statuses = {part.status for part in refund.parts}
    if statuses - {Payout.Status.SUCCEEDED, Payout.Status.FAILED}:
        status = Status.PROCESSING
    elif len(statuses) > 1:
        status = Status.PARTIALLY_FAILED
    else:
        status = Status.SUCCEEDED if Payout.Status.SUCCEEDED in statuses else Status.FAILED
    # One part failing while another is still open changes no status, but staff must hear of it.
    if payout.status == Payout.Status.FAILED and status == Status.PROCESSING:
        RefundEvent.objects.create(refund=refund, status=status, cause="part_failed")
    record_change(refund, status, cause, actor=actor)


def payout_key(refund: Refund, payment_key: int, attempt: int) -> str:
    return f"{refund.pk}-{payment_key}-{attempt}"


@prepared.query
def _line_facts(refund_id: str) -> QuerySet[RefundLine, Any]:
    return RefundLine.objects.filter(refund=refund_id).values("line", "quantity", "amount")


@prepared.query
def _payout_facts(refund_id: str) -> QuerySet[Payout, Any]:
    return Payout.objects.filter(refund=refund_id).values(
        "key", "payment", "amount", "fee", "status"
    )


@prepared.update
def _make_due(refund_id: str, now: datetime) -> tuple[QuerySet[Payout], dict[str, Any]]:
    paying = Payout.objects.filter(refund=refund_id, amount__gt=0)
    return paying.exclude(gateway=Payment.Gateway.MANUAL), {"due_at": now}
