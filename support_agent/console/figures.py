"""The overview's numbers. Each comes with the address of the rows behind it."""

from bisect import bisect
from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import accumulate
from typing import Any
from urllib.parse import urlencode

from django.urls import reverse
from django.utils import timezone

from orders.models import Refund
from support_agent.console import totals
from support_agent.console.counting import WAITS


@dataclass(frozen=True)
class Figure:
    label: str | date
    value: int
    link: str
    # The part of the value that a chart picks out.
    part: int = 0


class Figures:
    def __init__(self, days: int) -> None:
        self.last = timezone.localdate()
        self.first = self.last - timedelta(days=days - 1)
        stored, self.complete = totals.current(self.first, self.last)
        period = (self.first + timedelta(days=n) for n in range(days))
        self.days = {day: Counter(stored.get(day)) for day in period}
        self.total: Counter[str] = Counter()
        for counts in self.days.values():
            self.total.update(counts)

    def _link(self, page: str, day: date | None = None, **narrowing: str) -> str:
        period = {"from": day or self.first, "to": day or self.last}
        return f"{reverse(page)}?{urlencode({**period, **narrowing})}"

    def _each(self, kind: str) -> dict[str, int]:
        named = ((*name.partition(":"), value) for name, value in sorted(self.total.items()))
        return {label: value for start, _, label, value in named if start == kind}

    @property
    def conversations_by_day(self) -> list[Figure]:
        return [
            Figure(day, counts["conversations"], self._link("inbox", day), counts["unaided"])
            for day, counts in self.days.items()
        ]

    @property
    def conversations(self) -> Figure:
        return Figure("", self.total["conversations"], self._link("inbox"))

    @property
    def unaided(self) -> Figure:
        """Its value is a percentage, and its part a count."""
        count, total = self.total["unaided"], self.total["conversations"]
        share = round(100 * count / total) if total else 0
        return Figure("", share, self._link("inbox", unaided="yes"), count)

    @property
    def outcomes(self) -> list[Figure]:
        counts = self._each("status")
        found = [
            Figure(str(label), counts[status], self._link("refunds", status=status))
            for status, label in Refund.Status.choices
            if status in counts
        ]
        if denied := self.total["denials"]:
            found.append(Figure("Denied by policy", denied, self._link("denials")))
        return sorted(found, key=lambda figure: -figure.value)

    @property
    def reasons(self) -> list[Figure]:
        return [
            Figure(reason.replace("_", " ").capitalize(), n, self._link("refunds", reason=reason))
            for reason, n in Counter(self._each("reason")).most_common()
        ]

    @property
    def money(self) -> list[dict[str, Any]]:
        """What was really paid out, by currency, with the sandbox apart."""
        return [
            {
                "currency": currency,
                "amount": amount,
                "sandbox": kind == "sandbox",
                "link": self._link("refunds", currency=currency, paid=kind),
            }
            for kind in ("real", "sandbox")
            for currency, amount in self._each(kind).items()
        ]

    @property
    def median_wait(self) -> Figure | None:
        waits = {int(seconds): n for seconds, n in self._each("seconds").items()}
        if not (decisions := sum(waits.values())):
            return None
        middle = _nth(waits, (decisions - 1) // 2) + _nth(waits, decisions // 2)
        return Figure("", round(middle / 2), self._link("refunds", waited="any"), decisions)

    @property
    def waits(self) -> list[Figure]:
        counts = self._each("waited")
        return [
            Figure(name, counts.get(name, 0), self._link("refunds", waited=name))
            for name in WAITS
            if counts
        ]

    @property
    def tokens_by_day(self) -> list[Figure]:
        """By the day on which each conversation began. The part is output tokens."""
        return [
            Figure(day, counts["tokens"], self._link("inbox", day, model="yes"), counts["written"])
            for day, counts in self.days.items()
        ]

    @property
    def tokens(self) -> Figure:
        return Figure("", self.total["tokens"], self._link("inbox", model="yes"))


def _nth(times: dict[int, int], place: int) -> int:
    """Of the values in order, from 0, given how many times each occurs."""
    values = sorted(times)
    return values[bisect(list(accumulate(times[value] for value in values)), place)]
