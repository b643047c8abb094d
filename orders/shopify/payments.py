"""Bringing an order's payments, outside refunds and disputes into line with Shopify's."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Q, QuerySet

from orders import money
from orders.errors import InvalidRequest
from orders.gateways.base import GatewayDispute
from orders.importing.documents import OrderDocument
from orders.importing.payments import shops_own, spread_total
from orders.models import Action, Order, OutsideRefund, Payment, Payout, Refund
from orders.refunds import settlement
from orders.refunds.balances import payment_balances
from orders.shopify import refund_details
from orders.shopify.client import Json
from orders.shopify.own_refunds import Sorted
from orders.shopify.snapshots import FAILED, Snapshot

PREFIX = "gid://shopify/"


@dataclass(frozen=True)
class News:
    # Whether the customer has paid something more.
    paid: bool = False
    # How much of what had been refunded in Shopify has failed since.
    failed: int = 0


def update(shot: Snapshot, document: OrderDocument, order: Order, refunds: Sorted) -> News:
    """Save the payments of a locked order. Raises InvalidRequest."""
    stored = list(shops_own(order))
    given = [item.payment for item in document.payments]
    imported = [payment for payment in stored if not payment.shop_id.startswith(PREFIX)]
    listed = sum(shot.paid_back(refund).total() for refund in shot.order["refunds"])
    if imported and (_knows_more(order, listed) or not _replace(imported, given)):
        if any(payment.gateway == Payment.Gateway.SANDBOX for payment in imported):
            raise InvalidRequest("A sample order here has that name, and has had refunds.")
        # Shopify's list cannot be matched to these payments, so it counts as an export's total.
        ours = (
            _credit_issued(order).filter(refund__in=refunds.ours).values_list("amount", flat=True)
        )
        spread_total(order, stored, listed - sum(ours))
        return News()
    known = {payment.shop_id for payment in shops_own(order)} if stored else set()
    known |= _paid_for_exchanges(shot, order, known) if known else set()
    new = [payment for payment in given if payment.shop_id not in known]
    for payment in new:
        payment.pk, payment.order = None, order
        payment.save()
    failed = _list_outside_refunds(shot, order, refunds.outside) if stored or refunds.outside else 0
    refund_details.save(shot, order, refunds.outside)
    return News(bool(new), failed)


def _paid_for_exchanges(shot: Snapshot, order: Order, known: set[str]) -> set[str]:
    """The transactions that must not count, since staff record an exchange's payment here."""
    found: set[str] = set()
    exchanges = order.actions.filter(Q(status__in=Action.LIVE) | Q(payment__isnull=False))
    for action in exchanges.filter(difference__isnull=False).order_by("created_at"):
        since = action.created_at.replace(microsecond=0)
        later = [
            each
            for each in shot.payments
            if each["id"] not in known | found
            and datetime.fromisoformat(each["createdAt"]) >= since
        ]
        # Staff mark the order as paid so that Shopify sends the new item, and that moves no money.
        found |= {each["id"] for each in later if each["manualPaymentGateway"]}
        found |= {each["id"] for each in later[:1] if (action.difference or 0) > 0}
    return found


def _credit_issued(order: Order) -> QuerySet[Payout]:
    credit = Payout.objects.filter(refund__order=order, refund__to=Refund.To.STORE_CREDIT)
    return credit.filter(status=Payout.Status.SUCCEEDED)


def _knows_more(order: Order, listed: int) -> bool:
    """Whether an import told of a dispute or a refund that replacing its payments would lose."""
    balances = payment_balances(order)
    disputed = any(balance.disputed for balance in balances)
    return disputed or sum(balance.refunded_outside for balance in balances) > listed


def _replace(imported: list[Payment], given: list[Payment]) -> bool:
    """Put Shopify's transactions in the place of an import's payments, unless refunds tie them."""
    used = [payment for payment in imported if payment.payouts.exists()]
    largest = max(given, key=lambda payment: payment.amount, default=None)
    if used:
        [kept, *others] = used
        by_hand = kept.gateway == Payment.Gateway.MANUAL
        if others or not (by_hand and largest and kept.reserved <= largest.amount):
            return False
        kept.outside_refunds.all().delete()
        largest.pk, largest.order_id, largest.reserved = kept.pk, kept.order_id, kept.reserved
        largest.save()
    for payment in imported:
        if payment not in used:
            payment.delete()
    return True


def _list_outside_refunds(shot: Snapshot, order: Order, outside: list[Json]) -> int:
    """Returns how much of what was listed before has failed since."""
    payments = {payment.shop_id: payment for payment in shops_own(order)}
    room = {key: payment.amount - payment.reserved for key, payment in payments.items()}
    wanted: Counter[tuple[int, str]] = Counter()
    unplaced: Counter[str] = Counter()
    credit: Counter[str] = Counter()
    for payout in _credit_issued(order).select_related("payment"):
        credit[payout.payment.shop_id] += payout.amount
    for refund in outside if payments else ():
        for key, amount in shot.paid_back(refund).items():
            if key is not None and key in payments:
                # Shopify books our store credit against no payment, so it may refund that part too.
                over = min(max(amount - room[key], 0), amount, credit[key])
                credit[key] -= over
                unplaced[refund["id"]] += over
                wanted[payments[key].pk, refund["id"]] += amount - over
                room[key] -= amount - over
            else:
                unplaced[refund["id"]] += amount
    # Store credit goes back to no payment, and uses up their balance all the same.
    for refund_id, amount in unplaced.items():
        weights = [max(left, 0) for left in room.values()]
        parts = money.share(amount, weights if any(weights) else [1] * len(weights))
        for key, part in zip(list(room), parts, strict=True):
            wanted[payments[key].pk, refund_id] += part
            room[key] -= part
    rows = OutsideRefund.objects.filter(payment__order=order, gateway_id__startswith=PREFIX)
    stored = {(row.payment_id, row.gateway_id): row for row in rows}
    failing = {
        each["id"] for each in outside if any(t["status"] in FAILED for t in each["transactions"])
    }
    failed = sum(
        max(row.amount - wanted[key], 0) for key, row in stored.items() if row.gateway_id in failing
    )
    # The ledger lists a refund of ours here if it was paid after it had been given up.
    late = set(order.refunds.filter(events__cause="paid_late").values_list("pk", flat=True))
    for (payment_key, refund_id), amount in (+wanted).items():
        row = stored.pop((payment_key, refund_id), None)
        row = row or OutsideRefund(payment_id=payment_key, gateway_id=refund_id, from_gateway=True)
        if (row.amount, row.failed) != (amount, False):
            row.amount, row.failed = amount, False
            row.save()
    if not late:
        rows.filter(pk__in=[row.pk for row in stored.values()]).delete()
    return 0 if late else failed


def take_disputes(shot: Snapshot, order: Order) -> None:
    """Shopify does not say which payment is disputed, and any dispute holds the whole order."""
    if not shot.order["disputes"] or not (payment := shops_own(order).first()):
        return
    for dispute in shot.order["disputes"]:
        found = GatewayDispute(
            dispute["id"],
            dispute["status"].lower(),
            blocks_refunds=dispute["status"] != "WON",
            # A card network may have prevented it by refunding the customer, so a person looks.
            refundable=dispute["initiatedAs"] == "INQUIRY" or dispute["status"] == "PREVENTED",
        )
        settlement.take_dispute(payment, found, shot.asked_at)
