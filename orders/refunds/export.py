"""The ledger as CSV, for finance: one row for each payment's share of a refund."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import islice

from django.utils import timezone

from orders import money
from orders.models import Action, Payout, Refund
from orders.usernames import Usernames

FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
COLUMNS = (
    "refund_id created_at order_id customer_id customer status reason currency amount fee "
    "payment_id gateway payment_status gateway_reference requested_by approved_by "
    "policy_version note to action_id"
)
BATCH = 500


def ledger_csv(
    refunds: Iterable[Refund], wanted: Callable[[Payout], bool] = lambda payout: True
) -> Iterator[str]:
    yield csv_header(COLUMNS.split())
    names = Usernames()
    for refund, action_id in _with_action_ids(iter(refunds)):
        for payout in refund.payouts.all():
            if not payout.replaced and wanted(payout):
                yield csv_line(_row(refund, payout, action_id, names))


def _with_action_ids(refunds: Iterator[Refund]) -> Iterator[tuple[Refund, str]]:
    """Each refund, with the id of the action that it follows from, if any."""
    while batch := list(islice(refunds, BATCH)):
        ids = dict(Action.objects.filter(refund__in=batch).values_list("refund", "pk"))
        yield from ((refund, ids.get(refund.pk, "")) for refund in batch)


def _row(refund: Refund, payout: Payout, action_id: str, names: Usernames) -> list[str]:
    approvers = [names(v.by_id, v.at) for v in refund.verdicts.all() if v.approved and not v.lapsed]
    return [
        refund.pk,
        timezone.localtime(refund.created_at).isoformat(timespec="seconds"),
        refund.order.shop_id,
        refund.order.customer.shop_id,
        refund.order.customer.name,
        refund.status,
        refund.reason,
        refund.currency,
        money.plain(payout.amount, refund.currency),
        money.plain(payout.fee, refund.currency),
        payout.payment.shop_id,
        payout.gateway,
        payout.status,
        payout.gateway_id,
        names(refund.requested_by_id, refund.created_at) if refund.requested_by_id else "",
        " ".join(approvers),
        str(refund.policy_version or ""),
        refund.note,
        refund.to,
        action_id,
    ]


def csv_header(columns: Sequence[str]) -> str:
    # The byte order mark makes Excel read UTF-8.
    return "\ufeff" + csv_line(columns)


def csv_line(cells: Sequence[str | Decimal]) -> str:
    line = io.StringIO()
    # Every cell is quoted, or a spreadsheet that splits on semicolons could start a new one.
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(_as_text(cell) for cell in cells)
    return line.getvalue()


def _as_text(cell: str | Decimal) -> str:
    if isinstance(cell, Decimal):
        # A negative amount keeps its plain sign, so that a spreadsheet adds it up.
        return f"{cell:f}"
    risky = cell.startswith(("\t", "\r", "\n")) or cell.lstrip().startswith(FORMULA_STARTS)
    return f"'{cell}" if risky else cell
