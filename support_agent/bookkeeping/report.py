"""Every refund and store credit that was paid in a period, here or elsewhere, and their totals."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import islice
from typing import Any

from django.db.models import Count, F, Sum

from orders import catalogue
from orders.models import Refund
from orders.usernames import Usernames
from support_agent.bookkeeping import sources
from support_agent.bookkeeping.sources import PREFIX, Rows
from support_agent.console.filters import midnight

AMOUNTS = ("items", "tax", "shipping", "other", "fee", "amount")
BATCH = 500


@dataclass
class Row:
    """One payment's share of a refund. An amount that nobody has told us is None."""

    # The query that it came from, and its key there.
    source: str
    key: int
    at: datetime | None
    order_key: int
    order: str
    ordered_at: datetime | None
    currency: str
    payment: str
    gateway: str
    gateway_id: str
    # Empty if it was made elsewhere.
    refund: str
    sandbox: bool
    credit: bool
    items: int | None
    tax: int | None
    shipping: int | None
    other: int
    fee: int | None
    amount: int
    # These come from our own refund.
    description: str = ""
    approved_by: str = ""
    automatic: bool = False
    action: str = ""

    @property
    def came_back(self) -> bool:
        return self.amount < 0


@dataclass(frozen=True)
class Total:
    currency: str
    credit: bool
    sandbox: bool
    dated: bool
    # The sum of each of AMOUNTS, and the number of rows as "rows".
    sums: dict[str, int]


class Report:
    def __init__(self, first: date, last: date, *, earlier: bool = False) -> None:
        """Both days are included. `earlier` adds the undated refunds of earlier orders."""
        start, end = midnight(first), midnight(last + timedelta(days=1))
        self._dated = sources.dated(start, end)
        self._undated = sources.undated(None if earlier else start, end)
        self._names = Usernames()

    def totals(self) -> list[Total]:
        """Credit, the sandbox and what has no date are each kept apart from money that moved."""
        groups: dict[tuple[bool, bool, str, bool], Counter[str]] = defaultdict(Counter)
        sums = {f"sum_{name}": Sum(PREFIX + name, default=0) for name in AMOUNTS}
        for undated, queries in ((False, self._dated), (True, self._undated)):
            for rows in queries:
                by_kind = rows.values("row_sandbox", "row_currency", "row_credit")
                for found in by_kind.annotate(sum_rows=Count("pk"), **sums):
                    kind = found["row_sandbox"], found["row_currency"], found["row_credit"]
                    groups[undated, *kind].update(
                        {name: int(found[f"sum_{name}"]) for name in (*AMOUNTS, "rows")}
                    )
        return [
            Total(currency, credit, sandbox, not undated, dict(added))
            for (undated, sandbox, currency, credit), added in sorted(groups.items())
        ]

    def listing(self) -> Rows:
        """For a paginator, oldest first and then the undated. `rows_of` reads a page of it."""
        first, *others = *self._dated, *self._undated
        oldest_first = F("row_at").asc(nulls_last=True)
        return first.union(*others, all=True).order_by(oldest_first, "row_source", "row_key")

    def rows(self) -> Iterator[Row]:
        """In the order of `listing`, and in flat memory."""
        dated = [_in_batches(rows, dated=True) for rows in self._dated]
        merged = heapq.merge(*dated, key=lambda row: (row["row_at"], row["row_source"]))
        for found in (merged, *(_in_batches(rows, dated=False) for rows in self._undated)):
            while batch := list(islice(found, BATCH)):
                yield from self.rows_of(batch)

    def rows_of(self, found: Iterable[dict[str, Any]]) -> list[Row]:
        rows = [Row(**{name.removeprefix(PREFIX): each[name] for name in each}) for each in found]
        refunds = (
            Refund.objects.select_related("action")
            .prefetch_related("lines__line", "verdicts")
            .in_bulk({row.refund for row in rows if row.refund})
        )
        for row in rows:
            if row.refund:
                self._describe(row, refunds[row.refund])
        return rows

    def _describe(self, row: Row, refund: Refund) -> None:
        action = getattr(refund, "action", None)
        approvals = [(v.by_id, v.at) for v in refund.verdicts.all() if v.approved and not v.lapsed]
        # Whoever approved a cancellation or an exchange approved the money that follows from it.
        if not approvals and action and action.decided_by_id:
            approvals = [(action.decided_by_id, action.decided_at)]
        row.approved_by = " ".join(self._names(by, at) for by, at in approvals)
        row.automatic = refund.automatic and not approvals
        row.action = action.pk if action else ""
        row.description = ", ".join(
            ("Difference on exchanging " if item.new_line_id else f"{item.quantity} × ")
            + catalogue.described(item.line.name, item.line.options)
            for item in refund.lines.all()
        )


def _in_batches(rows: Rows, *, dated: bool) -> Iterator[dict[str, Any]]:
    """`iterator()` would need a server-side cursor, and those do not work behind PgBouncer."""
    remaining = rows = rows.order_by("row_at", "pk") if dated else rows.order_by("pk")
    while batch := list(remaining[:BATCH]):
        yield from batch
        at, key = batch[-1]["row_at"], batch[-1]["row_key"]
        if dated:
            remaining = rows.filter(row_at__gte=at).exclude(row_at=at, pk__lte=key)
        else:
            remaining = rows.filter(pk__gt=key)
