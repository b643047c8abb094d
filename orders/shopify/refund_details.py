"""Keeping when a refund was made in Shopify and what it was for, for the bookkeeper's report."""

from datetime import datetime
from typing import Any

from django.db.models import F, QuerySet

from orders import money
from orders.models import Order, OutsideRefund, Payment, Posting
from orders.shopify.client import Json, gid
from orders.shopify.snapshots import Snapshot


def save(shot: Snapshot, order: Order, outside: list[Json]) -> None:
    """A refund has a row for each payment that it uses, and those share its details."""
    listed = OutsideRefund.objects.filter(payment__order=order, amount__gt=0)
    for refund in outside:
        rows = [row for row in listed if row.gateway_id == refund["id"]]
        for row, details in zip(rows, _shares(shot, refund, rows), strict=True):
            details["made_at"] = datetime.fromisoformat(refund["processedAt"])
            if any(getattr(row, name) != value for name, value in details.items()):
                listed.filter(pk=row.pk).update(**details)


def orders_with_undated() -> QuerySet[OutsideRefund, Any]:
    """The keys of orders with a refund that was stored before dates were kept."""
    undated = OutsideRefund.objects.filter(made_at=None, from_gateway=True, failed=False)
    return undated.filter(gateway_id__startswith=gid("Refund", "")).values("payment__order")


def orders_paid_by_hand(since: datetime) -> QuerySet[Posting, Any]:
    """The keys of orders on which a refund listed by Shopify may since have been marked as ours.

    The report counts such a refund twice until the order is read again.
    """
    order = "payout__refund__order"
    unread = Posting.objects.filter(at__gt=since).filter(at__gt=F(f"{order}__fetched_at"))
    keys: QuerySet[Posting, Any] = unread.filter(
        payout__gateway=Payment.Gateway.MANUAL,
        **{f"{order}__payments__outside_refunds__failed": False},
    ).values(order)
    return keys


def _shares(shot: Snapshot, refund: Json, rows: list[OutsideRefund]) -> list[Json]:
    if not (amounts := [row.amount for row in rows]):
        return []
    credit = min(shot.paid_back(refund)[None], sum(amounts))
    tax = shot.total(refund["refundLineItems"], "totalTaxSet")
    goods = shot.with_tax(shot.total(refund["refundLineItems"], "subtotalSet"), tax)
    wholes = {"items": goods - tax, "tax": tax, "shipping": shot.shipping_in([refund])}
    # Shopify does not say which items the money was for, and which the credit.
    itemised = any(wholes.values()) and credit in (0, sum(amounts))
    shares: list[Json] = []
    # What it pays beyond its items, such as duties, is shared out too.
    left = [*wholes.values(), max(sum(amounts) - sum(wholes.values()), 0)]
    for n, as_credit in enumerate(money.share(credit, amounts)):
        parts = money.share(sum(left) * amounts[n] // sum(amounts[n:]), left)
        left = [whole - part for whole, part in zip(left, parts, strict=True)]
        known = dict(zip(wholes, parts, strict=False)) if itemised else dict.fromkeys(wholes)
        shares.append({"credit": as_credit, **known})
    return shares
