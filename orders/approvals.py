"""What people decide about held and denied refunds.

Only `recheck` calls the gateway, so a view may call the others inside its own transaction. The view
then calls `payouts.pay` for a quick answer. If it never does, a worker finds the payout due.
"""

from dataclasses import replace

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from audit import log
from orders import gateways, locks, money, platforms, returns
from orders.card_numbers import mask_cards
from orders.errors import Conflict, Denied, InvalidRequest, NotAllowed, NotFound
from orders.models import Action, Denial, Refund, Verdict
from orders.policies import active_policy, is_paused
from orders.policy.decisions import DOUBTS
from orders.refunds import ledger, logged_denials, partial_returns, settlement
from orders.refunds.balances import (
    REFUNDED_ELSEWHERE,
    SHIPPED_SINCE,
    balance_of,
    has_shipped_since,
    obstacle,
    recount,
)
from orders.refunds.gate import reserve
from orders.refunds.logged_fields import facts_of
from orders.refunds.quotes import RefundRequest
from orders.requester import Requester
from orders.shipments import parcels_so_far
from orders.usernames import Usernames

Status = Refund.Status

AWAITING_STAFF = (
    Status.NEEDS_APPROVAL,
    Status.FAILED,
    Status.PARTIALLY_FAILED,
    Status.PROCESSING,
)
OWN_REQUEST = (
    "You asked for this refund, so someone else has to approve it. If you work alone, an "
    "administrator can put allow_self = true under [approvals] in the policy."
)
SECOND_PERSON = (
    "You have already approved this refund. It needs a second person. If you work alone, take "
    "two_approvers_above out of the policy, then reject this refund and ask for it again."
)


def recheck(refund_id: str) -> None:
    """Ask the gateway before a person pays a refund that was decided some time ago.

    If it was refunded elsewhere or has shipped meanwhile, that is recorded and Conflict is raised,
    so that the click which discovers it is never the click that pays. Call it outside any
    transaction.
    """
    if not (found := Refund.objects.filter(pk=refund_id).select_related("order").first()):
        raise NotFound(f"There is no refund {refund_id}.")
    settlement.catch_up(found.order)
    with locks.locked_refund(refund_id) as refund:
        news = obstacle(refund) if refund.status in AWAITING_STAFF else None
        if not news or news not in (REFUNDED_ELSEWHERE, SHIPPED_SINCE):
            return
        _send_back(refund, news)
        ledger.record_change(refund, refund.status, "rechecked")
    raise Conflict(f"{news} Check that it is still owed, then confirm again.")


def approve(refund_id: str, *, by: User, comment: str = "") -> Refund:
    with locks.locked_refund(refund_id) as refund:
        _require(refund, Status.NEEDS_APPROVAL)
        if refund.expires_at and refund.expires_at <= timezone.now():
            raise Conflict("This hold has expired. Ask for the refund again.")
        if not may_approve(refund, by):
            raise NotAllowed(OWN_REQUEST)
        if too_much := above_limit(refund.amount, refund.currency, by):
            raise NotAllowed(too_much)
        if problem := obstacle(refund):
            raise Conflict(f"{problem} The refund cannot be paid as it stands.")
        gateways.require_configured(part.gateway for part in refund.parts)
        approvers = set(refund.verdicts.filter(lapsed=False).values_list("by_id", flat=True))
        if by.pk in approvers:
            raise Conflict(SECOND_PERSON)
        _record_verdict(refund, by, comment, approved=True)
        if len(approvers) + 1 >= refund.approvers_needed:
            refund.decided_at = timezone.now()
            status = ledger.go_ahead(refund, active_policy()[1])
            ledger.record_change(refund, status, "approved", actor=log.actor_of(by.pk))
    return refund


def reject(refund_id: str, *, by: User, comment: str = "") -> Refund:
    with locks.locked_refund(refund_id) as refund:
        _require(refund, *Refund.HELD)
        _record_verdict(refund, by, comment, approved=False)
        refund.decided_at = timezone.now()
        ledger.record_change(refund, Status.REJECTED, "rejected", actor=log.actor_of(by.pk))
    return refund


def receive_return(
    refund_id: str, *, by: User | None = None, arrived: returns.Arrived | None = None
) -> Refund:
    """The goods are back, or those in `arrived`. They may come before an approver has decided."""
    with locks.locked_refund(refund_id) as refund:
        _require(refund, *Refund.HELD)
        if not refund.return_first:
            raise Conflict("This refund is not waiting for goods.")
        refund.return_first, refund.returned_at = False, timezone.now()
        lines_before = None
        if arrived is not None:
            lines_before = ledger.lines_now(refund)
            partial_returns.keep_only(refund, arrived)
            recount(refund.order)
        status, policy = refund.status, active_policy()[1]
        if status == Status.AWAITING_RETURN:
            if doubt := _doubt_since_decision(refund):
                _send_back(refund, doubt)
                refund.automatic = False
                status = ledger.hold(refund, policy)
            else:
                status = ledger.go_ahead(refund, policy)
        actor = log.actor_of(by.pk if by else None)
        ledger.record_change(refund, status, "returned", actor=actor, lines_before=lines_before)
    return refund


def override(denial_id: int, *, by: User, comment: str, approve_too: bool = True) -> Refund:
    """Make the refund that the policy denied, and approve it too if this person is allowed to."""
    if not comment.strip():
        raise InvalidRequest("comment: say why this is an exception to the policy.")
    logged_denials.require_unaltered(denial_id)
    with transaction.atomic():
        if not (denial := Denial.objects.filter(pk=denial_id).first()):
            raise NotFound(f"There is no denial {denial_id}.")
        log.lock(denial.stream_id)
        denial.refresh_from_db()
        if denial.override_id:
            raise Conflict(f"This denial was already overridden, as refund {denial.override_id}.")
        content = {"denial": denial.pk, "comment": mask_cards(comment)}
        log.record(denial.stream_id, "denial.overridden", content, log.actor_of(by.pk))
        lines = tuple((line_id, quantity) for line_id, quantity in denial.request["lines"])
        request = replace(RefundRequest(**denial.request), lines=lines, expected_amount=None)
        # Still the first asker's request, so that overriding is no way to approve one's own.
        requester = Requester(denial.stream_id, "override", denial.requested_by_id, denial.askers)
        refund = reserve(
            denial.order_id, request, requester, f"override-{denial.pk}", overridden=True
        )
        if isinstance(refund, Denied):
            raise refund
        denial.override = refund
        denial.save(update_fields=["override"])
        # The approver saw the denial and its amount. Anything else needs a look of its own.
        unseen = refund.amount != denial.amount or any(r["code"] in DOUBTS for r in refund.reasons)
        if approve_too and not (unseen or why_not_theirs(refund, by)):
            return approve(refund.pk, by=by, comment=comment)
        return refund


def expire_holds() -> None:
    overdue = Refund.objects.filter(expires_at__lte=timezone.now())
    for refund_id in overdue.values_list("pk", flat=True)[:100]:
        with locks.locked_refund(refund_id) as refund:
            if refund.expires_at and refund.expires_at <= timezone.now():
                _expire(refund)


def _expire(refund: Refund) -> None:
    cancelled = refund.order.actions.filter(kind="cancel_order", status__in=Action.LIVE)
    if refund.status == Status.NEEDS_APPROVAL and (refund.returned_at or cancelled.exists()):
        # The customer would be left with neither the goods nor the money.
        refund.expires_at = None
        ledger.record_change(refund, refund.status, "still_owed")
        return
    awaited = "The goods" if refund.status == Status.AWAITING_RETURN else "A decision"
    reason = {"code": "expired", "text": f"{awaited} did not come in time."}
    refund.reasons = [reason, *refund.reasons]
    ledger.record_change(refund, Status.CANCELED, "expired")


def may_approve(request: Refund | Action, user: User) -> bool:
    asked = user.pk in (request.requested_by_id, *request.askers)
    return not asked or active_policy()[1].approvals.allow_self


def above_limit(amount: int, currency: str, user: User) -> str | None:
    """Someone who has any limit approves only in the currencies that they have one for."""
    limits = dict(user.approval_limits.values_list("currency", "amount"))
    if not limits:
        return None
    if currency not in limits:
        why = f"You have approval limits, and none is in {currency}"
    elif amount > (limit := limits[currency]):
        why = f"This is above your approval limit of {money.with_code(limit, currency)}"
    else:
        return None
    return f"{why}, so someone else has to approve it."


def why_not_theirs(refund: Refund, user: User) -> str | None:
    """Why this person's approval would be refused, and what a shop of one person can do."""
    if not may_approve(refund, user):
        return OWN_REQUEST
    if too_much := above_limit(refund.amount, refund.currency, user):
        return too_much
    approved = any(v.by_id == user.pk and not v.lapsed for v in refund.verdicts.all())
    return SECOND_PERSON if approved else None


def _require(refund: Refund, *statuses: str) -> None:
    if refund.status in statuses:
        return
    if verdict := refund.verdicts.filter(lapsed=False).last():
        act = "approved" if verdict.approved else "rejected"
        raise Conflict(f"{Usernames()(verdict.by_id, verdict.at)} has already {act} this refund.")
    raise Conflict(f"This refund is not waiting for that: its status is {refund.status}.")


def _record_verdict(refund: Refund, by: User, comment: str, *, approved: bool) -> None:
    comment, actor = mask_cards(comment.strip()), log.actor_of(by.pk)
    verdict = Verdict.objects.create(refund=refund, by=by, approved=approved, comment=comment)
    facts = {**ledger.facts_now(refund), "verdict": facts_of(verdict)}
    records = [log.Record("refund.approved" if approved else "refund.rejected", facts, actor)]
    if comment:
        # Apart from the verdict, which is never erased.
        records.append(
            log.Record("refund.commented", {"refund": refund.pk, "text": comment}, actor)
        )
    log.append(refund.stream_id, *records)


def _doubt_since_decision(refund: Refund) -> str | None:
    if refund.automatic and is_paused():
        return "Automatic refunds are paused."
    if refund.automatic and platforms.is_supervised(refund.order):
        return "For now, the shop has a person approve everything."
    if refund.automatic and balance_of(refund.order).unsettled:
        return "The shop's refund total changed while the goods were on their way."
    return obstacle(refund)


def _send_back(refund: Refund, why: str) -> None:
    """Record why the refund needs a fresh decision, and void the approvals that it has so far."""
    refund.reasons = [{"code": "changed", "text": why}, *refund.reasons]
    refund.outside_seen = balance_of(refund.order).refunded_outside
    if has_shipped_since(refund):
        refund.parcels_seen = parcels_so_far(refund.order)
        if why != SHIPPED_SINCE:
            refund.reasons.insert(1, {"code": "changed", "text": SHIPPED_SINCE})
    if refund.status in Refund.HELD:
        refund.verdicts.update(lapsed=True)
