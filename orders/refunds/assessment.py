"""Gathering the facts of a request from the database, and putting them to the policy."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone

from orders import money, platforms, policies
from orders.errors import Denied
from orders.models import DailyTotal, Order, Payment, Refund
from orders.policy.decisions import CUSTOMER_DAYS, Decision, decide
from orders.policy.facts import Facts, Item
from orders.policy.format import Policy
from orders.policy.terms import PHOTO_NEEDED
from orders.refunds.balances import balance_of, require_not_reserved
from orders.refunds.quotes import Balance, LineBalance, Quote, RefundRequest, quote
from orders.risk import Risk, assess
from orders.shipments import progress_of


@dataclass(frozen=True)
class Assessment:
    balance: Balance
    quote: Quote
    likeness: str
    risk: Risk
    facts: Facts
    policy_version: int | None
    policy: Policy
    decision: Decision


def preview(order: Order, request: RefundRequest, photo: str = "") -> Assessment:
    """What `request_refund` would decide now. It takes no lock and changes nothing."""
    today = DailyTotal.objects.filter(day=timezone.localdate(), currency=order.currency).first()
    return assess_request(order, request, lambda: today.amount if today else 0, photo=photo)


def assess_request(
    order: Order,
    request: RefundRequest,
    automatic_today: Callable[[], int],
    *,
    overridden: bool = False,
    photo: str = "",
) -> Assessment:
    """`automatic_today` is called last, since it locks a row that every refund needs."""
    require_not_reserved(order)
    balance = balance_of(order)
    quoted = quote(balance, request)
    facts, risk = facts_for(order, balance, quoted, request)
    version, policy = policies.active_policy()
    facts = replace(facts, photo=photo, automatic_today=automatic_today())
    decision = decide(facts, policy, overridden=overridden)
    if decision.photo_needed:
        # It is no decision yet, so it leaves no denial for an approver to override.
        raise Denied(PHOTO_NEEDED.code, PHOTO_NEEDED.text)
    return Assessment(balance, quoted, _likeness(quoted), risk, facts, version, policy, decision)


def facts_for(
    order: Order, balance: Balance, quoted: Quote, request: RefundRequest
) -> tuple[Facts, Risk]:
    """All the facts but the day's total and the picture."""
    likeness, risk, now = _likeness(quoted), assess(order), timezone.now()

    history = list(Refund.objects.filter(order__customer=order.customer_id))
    here = [refund for refund in history if refund.order_id == order.pk]
    live = [refund for refund in here if refund.status in Refund.LIVE]
    look_alike = max((r.created_at for r in live if r.likeness == likeness), default=None)
    rejected = any(refund.status == Refund.Status.REJECTED for refund in here)
    progress = progress_of(order)
    spare = min(balance.shipping_left, balance.left - quoted.total)
    facts = Facts(
        currency=order.currency,
        reason=request.reason,
        everything=request.everything,
        items=tuple(_item(q.line, q.amount) for q in quoted.lines),
        shipping=quoted.shipping,
        goodwill=quoted.goodwill,
        spare_shipping=0 if quoted.shipping else spare,
        other_items=tuple(
            _item(line, line.paid_left)
            for line in balance.lines
            if quoted.goodwill and not request.everything and line.quantity_left
        ),
        step=1 if request.is_credit else _smallest_unit(balance),
        after_action=request.after_action,
        difference=bool(request.differences),
        rejected_before=rejected and _overlaps_a_rejection(order, quoted),
        status=order.status,
        days_since_delivery=_days_since(progress.delivered_at),
        days_since_shipment=_days_since(progress.shipped_at),
        shipped=progress.shipped,
        tier=order.customer.tier,
        risk=risk.level,
        disputed=balance.disputed,
        unsettled=balance.unsettled,
        discrepancy=bool(balance.discrepancy)
        or (balance.underpaid and not request.everything and not quoted.goodwill),
        maybe_removed=_may_pay_for_removed_item(balance, quoted),
        paused=policies.is_paused(),
        supervised=platforms.is_supervised(order),
        test_order=order.test,
        hours_since_look_alike=(now - look_alike) // timedelta(hours=1) if look_alike else None,
        refunded_outside=balance.refunded_outside,
        # An exchange moves money between lines, so what a refund named no longer tells enough.
        refunded_for_items=0
        if any(line.exchanged for line in balance.lines)
        else order.refunded_for_items,
        order_refunded=sum(refund.amount for refund in live) + balance.refunded_outside,
        order_goodwill=sum(refund.goodwill for refund in live),
        customer_refunded=_refunded_lately(history, order.currency),
    )
    return facts, risk


def _item(line: LineBalance, value: int) -> Item:
    return Item(line.category, line.final_sale, value, line.product)


def _days_since(moment: datetime | None) -> int | None:
    return (timezone.localdate() - timezone.localdate(moment)).days if moment else None


def _may_pay_for_removed_item(balance: Balance, quoted: Quote) -> bool:
    # An amount that names no item could be for any of them.
    lines = balance.lines if quoted.goodwill else [item.line for item in quoted.lines]
    return any(line.maybe_removed for line in lines)


def _refunded_lately(history: list[Refund], currency: str) -> int:
    since = timezone.now() - timedelta(days=CUSTOMER_DAYS)
    live = (r for r in history if r.status in Refund.LIVE and r.currency == currency)
    return sum(refund.amount for refund in live if refund.created_at >= since)


def _overlaps_a_rejection(order: Order, quoted: Quote) -> bool:
    """Whether an approver rejected any of this before. Asking in parts must not get round that."""
    overlap = Q(lines__line__in=[item.line.key for item in quoted.lines])
    if quoted.shipping:
        overlap |= Q(shipping__gt=0)
    rejected = order.refunds.filter(status=Refund.Status.REJECTED)
    return bool(quoted.goodwill) or rejected.filter(overlap).exists()


def _smallest_unit(balance: Balance) -> int:
    """In currencies of three decimals, Stripe wants the last one to be zero."""
    gateways = [payment.gateway for payment in balance.payments if not payment.for_exchange]
    return 10 if gateways == [Payment.Gateway.STRIPE] and money.digits(balance.currency) == 3 else 1


def _likeness(quoted: Quote) -> str:
    # Shipping is left out: it can go back only once, so a true duplicate would differ in it.
    units = [(item.new_line or item.line.key, item.quantity) for item in quoted.lines]
    things = units, quoted.goodwill
    return hashlib.sha256(repr(things).encode()).hexdigest()
