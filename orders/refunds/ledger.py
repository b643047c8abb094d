"""Every change to a refund goes through here, so that its row, its reservation and its log entry
are written in one transaction.
"""

from datetime import timedelta
from typing import Any

from django.utils import timezone

from audit import log
from orders import platforms
from orders.models import Payment, Payout, Refund, RefundEvent, RefundLine
from orders.policy.format import Policy
from orders.refunds import postings
from orders.refunds.balances import recount
from orders.refunds.logged_fields import facts_of, state_of

Status = Refund.Status

# The entries that `record_alarm` writes.
ALARM_KINDS = (
    "refund.paid_late",
    "refund.part_failed",
    "refund.came_back",
    "refund.other_currency",
)


def record_new(
    refund: Refund, lines: list[RefundLine], payouts: list[Payout], status: str, *, actor: str
) -> None:
    """Log a refund that was just created. Later entries have its lines only if they change."""
    RefundEvent.objects.create(refund=refund, status=status, cause="requested")
    _save(refund, None, status)
    facts = {**state_of(refund, payouts), "lines": [facts_of(line) for line in lines]}
    content = {"cause": "requested", "was": None, "refund": refund.pk, "before": {}, **facts}
    log.record(refund.stream_id, "refund.changed", content, actor)


def record_change(
    refund: Refund,
    status: str,
    cause: str,
    *,
    actor: str = log.SYSTEM,
    lines_before: list[dict[str, Any]] | None = None,
) -> None:
    """Call it inside `locked_refund`, after any change to the refund, its payouts or its lines."""
    was = refund.status
    if status != was:
        RefundEvent.objects.create(refund=refund, status=status, cause=cause)
    _save(refund, was, status)
    content = {"cause": cause, "was": was, **facts_now(refund)}
    if lines_before is not None:
        content["before"]["lines"], content["lines"] = lines_before, lines_now(refund)
    log.record(refund.stream_id, "refund.changed", content, actor)


def record_alarm(refund: Refund, status: str, cause: str) -> None:
    """Record something that staff must hear of, although it changes no status."""
    RefundEvent.objects.create(refund=refund, status=status, cause=cause)
    log.record(refund.stream_id, f"refund.{cause}", {"refund": refund.pk, "status": status})


def lines_now(refund: Refund) -> list[dict[str, Any]]:
    return [facts_of(line) for line in refund.lines.all()]


def facts_now(refund: Refund) -> dict[str, Any]:
    """The refund's state for a log entry. `before` has the old value of each changed field.

    Verification compares `before` with the previous entry, to find edits made between the two.
    """
    found, now = refund.last_state, state_of(refund, refund.attempts)
    refund.last_state = now
    before = {name: value for name, value in found.items() if value != now[name]}
    return {"refund": refund.pk, "before": before, **now}


def _save(refund: Refund, was: str | None, status: str) -> None:
    refund.status = status
    if status not in Refund.HELD:
        refund.expires_at = None
    refund.save()
    recount(refund.order)
    platforms.queue_task(refund, refund.order.platform, was)


def hold(refund: Refund, policy: Policy) -> str:
    refund.expires_at = timezone.now() + timedelta(days=policy.approvals.expire_days)
    return Status.NEEDS_APPROVAL


def go_ahead(refund: Refund, policy: Policy) -> str:
    """The next status for a refund that nobody has to approve any more."""
    if refund.return_first:
        refund.expires_at = timezone.now() + timedelta(days=policy.approvals.return_days)
        return Status.AWAITING_RETURN
    paying = Payout.objects.filter(refund=refund, amount__gt=0)
    paying.exclude(gateway=Payment.Gateway.MANUAL).update(due_at=timezone.now())
    return Status.PROCESSING


def record_payout(refund: Refund, payout: Payout, cause: str, *, actor: str = log.SYSTEM) -> None:
    """Save a payout, and give its refund the status that its payouts now add up to."""
    if payout.status in (Payout.Status.SUCCEEDED, Payout.Status.FAILED):
        payout.due_at = payout.lease = None
    payout.save()
    postings.record(refund, payout)
    statuses = {part.status for part in refund.parts}
    if statuses - {Payout.Status.SUCCEEDED, Payout.Status.FAILED}:
        status = Status.PROCESSING
    elif len(statuses) > 1:
        status = Status.PARTIALLY_FAILED
    else:
        status = Status.SUCCEEDED if Payout.Status.SUCCEEDED in statuses else Status.FAILED
    if payout.status == Payout.Status.FAILED and status == Status.PROCESSING:
        record_alarm(refund, status, "part_failed")
    record_change(refund, status, cause, actor=actor)


def round_down(refund: Refund, payout: Payout, by: int) -> None:
    """Lower an unsent payout, and its refund, to what the shop's own rounding allows."""
    payout.amount, refund.amount = payout.amount - by, refund.amount - by
    payout.save()
    reason = {"code": "rounded", "text": "It is rounded down to the shop's own figure."}
    refund.reasons = [*refund.reasons, reason]
    record_change(refund, refund.status, "rounded")


def payout_key(refund: Refund, payment_key: int, attempt: int) -> str:
    return f"{refund.pk}-{payment_key}-{attempt}"
