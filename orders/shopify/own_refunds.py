"""Telling our own refunds from the shop's among those that Shopify lists, and settling ours."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from orders.gateways.base import GatewayRefund
from orders.models import Order, Payment, Payout, SentRefund, Store
from orders.refunds import settlement
from orders.shopify.client import Json
from orders.shopify.reading import NAME
from orders.shopify.snapshots import FAILED, Snapshot, units_in

NOTE = "Support agent: {key}"
KEY = re.compile(r"rf_[0-9a-f]{16}(?:-[0-9]+-[0-9]+)?")
Status = Payout.Status


@dataclass(frozen=True)
class Sorted:
    # By the id of our refund, what Shopify lists for it.
    ours: dict[str, list[Json]]
    outside: list[Json]


def sent_as(shot: Snapshot, key: str) -> Json | None:
    """The refund that our request under this key made. A later copy of its note is not ours."""
    named = (each for each in shot.order["refunds"] if key in KEY.findall(each["note"] or ""))
    return next(named, None)


def sort_refunds(shot: Snapshot, order: Order, ids: dict[int, str]) -> Sorted:
    """`ids` has Shopify's id for each of our lines."""
    outside = list(shot.order["refunds"])
    ours: dict[str, list[Json]] = {}

    def take(refund_id: str, found: Json | None) -> bool:
        if found and found in outside:
            outside.remove(found)
            ours.setdefault(refund_id, []).append(found)
            return True
        return False

    if not outside:
        return Sorted(ours, outside)
    for sent in SentRefund.objects.filter(refund__order=order, sends__gt=0, failure=""):
        take(sent.refund_id, sent_as(shot, sent.key))
    by_hand = Payout.objects.filter(
        refund__order=order, gateway=Payment.Gateway.MANUAL, status=Status.SUCCEEDED
    )
    connected_at = Store.objects.filter(pk=NAME).values_list("connected_at", flat=True).first()
    for payout in by_hand.select_related("refund"):
        # Staff repeat such a refund in Shopify, and may have recorded it under any reference.
        # Since the connection, they are asked for Shopify's id wherever the amounts are the same.
        unasked = not payout.gateway_id or bool(
            connected_at and payout.refund.created_at < connected_at
        )
        fitting = [each for each in outside if _fits(shot, each, payout)]
        named = [each for each in fitting if _names(each, payout)]
        alike = [each for each in fitting if _is_alike(shot, each, payout, ids, unasked=unasked)]
        take(payout.refund_id, next(iter(named or alike), None))
    return Sorted(ours, outside)


def _fits(shot: Snapshot, refund: Json, payout: Payout) -> bool:
    amount = shot.paid_back(refund).total()
    if amount == payout.amount:
        return True
    # Staff may have made the parts of a refund to several payments as one.
    parts = payout.refund.parts
    by_hand = all((p.gateway, p.status) == (payout.gateway, payout.status) for p in parts)
    return by_hand and payout == parts[0] and amount == payout.refund.amount


def _is_alike(
    shot: Snapshot, refund: Json, payout: Payout, ids: dict[int, str], *, unasked: bool
) -> bool:
    """Whether a refund of the right amount went the same way as ours, and for the same units."""
    if payout.refund.is_credit != (shot.paid_back(refund).keys() == {None}):
        return False
    if not (theirs := units_in([refund])):
        return unasked
    items = payout.refund.lines.select_related("line")
    ours = Counter({ids.get(item.line_id, ""): item.quantity for item in items})
    listed = Counter({key: units for key, units in ours.items() if key in shot.lines})
    no_other_units = any(
        item.line.quantity - item.line.quantity_reserved < item.quantity for item in items
    )
    return theirs == listed and (unasked or no_other_units)


def _names(refund: Json, payout: Payout) -> bool:
    by_id = payout.gateway_id in (refund["id"], refund["legacyResourceId"])
    return by_id or payout.refund_id in (refund["note"] or "")


def settle(shot: Snapshot, order: Order) -> None:
    """Copy into the ledger what has become of the refunds that we sent."""
    if not shot.order["refunds"]:
        return
    for sent in SentRefund.objects.filter(refund__order=order, sends__gt=0, failure=""):
        if not (refund := sent_as(shot, sent.key)):
            continue
        payouts = Payout.objects.filter(key__in=sent.payouts, gateway=NAME)
        for payout in payouts.select_related("payment", "refund"):
            settlement.take_refund(payout.payment, _answer(shot, refund, payout))


def _answer(shot: Snapshot, refund: Json, payout: Payout) -> GatewayRefund:
    """A refund proves no payment. Its transactions do."""
    own = [each for each in refund["transactions"] if each["kind"] == "REFUND"]
    if not payout.refund.is_credit:
        own = [each for each in own if shot.payment_of(each) == payout.payment.shop_id]
    statuses = {each["status"] for each in own}
    status, detail = Status.PENDING, "Shopify's payment provider has not confirmed it yet."
    if statuses == {"SUCCESS"} or (payout.refund.is_credit and not own):
        status, detail = Status.SUCCEEDED, ""
    elif not own:
        status, detail = Status.FAILED, "Shopify recorded the refund, and paid nothing."
    elif statuses <= set(FAILED):
        code = (own[-1]["errorCode"] or "no reason given").lower().replace("_", " ")
        status, detail = Status.FAILED, f"Shopify's payment provider refused it: {code}."
    created = int(datetime.fromisoformat(refund["processedAt"]).timestamp())
    return GatewayRefund(refund["id"], status, payout.amount, payout.key, detail, created)
