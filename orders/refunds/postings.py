"""Recording when each payout was paid and what it was for, for the bookkeeper's report."""

from collections.abc import Sequence

from orders import money
from orders.models import Payout, Posting, Refund, RefundLine

AMOUNTS = ("items", "tax", "shipping", "goodwill", "fee", "amount")


def record(refund: Refund, payout: Payout) -> None:
    """Call it under the refund's locks, once the payout is saved and before that is logged."""
    paid = Payout.Status.SUCCEEDED
    before = {each["key"]: each["status"] for each in refund.last_state["payouts"]}
    was_paid, is_paid = before.get(payout.key) == paid, payout.status == paid
    if is_paid and not was_paid:
        share = share_of(payout, refund, list(refund.lines.all()), refund.attempts)
        Posting.objects.create(payout=payout, **share)
    elif was_paid and not is_paid and (last := payout.postings.order_by("pk").last()):
        Posting.objects.create(payout=payout, **{name: -getattr(last, name) for name in AMOUNTS})


def share_of(
    payout: Payout, refund: Refund, lines: Sequence[RefundLine], attempts: Sequence[Payout]
) -> dict[str, int]:
    """The payout's part of each of AMOUNTS. The parts add up by payout and by refund.

    A migration calls this too, so it reads only plain fields.
    """
    current = {each.payment_id: each for each in attempts if not each.replaced}
    current[payout.payment_id] = payout
    paying = [each for _, each in sorted(current.items()) if each.amount or each is payout]
    fees = [each.fee for each in paying]
    # A share that the fee takes whole is never paid, so the first one that is paid shows it.
    fees[0] += sum(each.fee for each in current.values()) - sum(fees)
    tax = sum(min(line.tax, line.amount) for line in lines)
    left = [tax, refund.shipping, refund.goodwill]
    # The items take the rest, and with it any rounding to the gateway's smallest unit.
    left.insert(0, max(sum(each.amount for each in paying) + sum(fees) - sum(left), 0))
    shares = {}
    for each, fee in zip(paying, fees, strict=True):
        parts = money.share(each.amount + fee, left)
        left = [whole - part for whole, part in zip(left, parts, strict=True)]
        shares[each.payment_id] = [*parts, fee, each.amount]
    return dict(zip(AMOUNTS, shares[payout.payment_id], strict=True))
