"""The overview's numbers. Each comes with the address of the rows behind it."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from statistics import median
from typing import Any
from urllib.parse import urlencode

from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.urls import reverse
from django.utils import timezone

from orders.models import Denial, Payment, Payout, Refund
from support_agent.console.filters import created_between
from support_agent.console.queues import CASES, UNAIDED
from support_agent.conversations.models import Conversation, Run

DECIDED = Q(decided_at__isnull=False)
# From and up to, in minutes.
WAITS = {
    "Under 15 min": (0, 15),
    "15 min to 1 h": (15, 60),
    "1 to 4 h": (60, 240),
    "4 h to a day": (240, 1440),
    "Over a day": (1440, 10**8),
}


@dataclass(frozen=True)
class Figure:
    label: str | date
    value: int
    link: str
    # The part of the value that a chart picks out.
    part: int = 0


def paid_out(*, sandbox: bool) -> QuerySet[Payout]:
    paid, pretend = Payout.objects.filter(status=Payout.Status.SUCCEEDED), Payment.Gateway.SANDBOX
    return paid.filter(gateway=pretend) if sandbox else paid.exclude(gateway=pretend)


class Figures:
    def __init__(self, days: int) -> None:
        self.last = timezone.localdate()
        self.first = self.last - timedelta(days=days - 1)
        self.days = [self.first + timedelta(days=n) for n in range(days)]
        self.refunds = Refund.objects.filter(self._created())

    def _created(self, prefix: str = "") -> Q:
        return created_between(self.first, self.last, prefix)

    def _link(self, page: str, day: date | None = None, **narrowing: str) -> str:
        period = {"from": day or self.first, "to": day or self.last}
        return f"{reverse(page)}?{urlencode({**period, **narrowing})}"

    @cached_property
    def conversations_by_day(self) -> list[Figure]:
        rows = (
            Conversation.objects.filter(CASES, self._created())
            .values_list(TruncDate("created_at"))
            .annotate(all=Count("pk"), unaided=Count("pk", filter=UNAIDED))
        )
        counts = {day: (total, unaided) for day, total, unaided in rows}
        return [
            Figure(day, total, self._link("inbox", day), unaided)
            for day in self.days
            for total, unaided in [counts.get(day, (0, 0))]
        ]

    @property
    def conversations(self) -> Figure:
        return Figure("", sum(day.value for day in self.conversations_by_day), self._link("inbox"))

    @property
    def unaided(self) -> Figure:
        """Its value is a percentage, and its part a count."""
        count, total = sum(day.part for day in self.conversations_by_day), self.conversations.value
        share = round(100 * count / total) if total else 0
        return Figure("", share, self._link("inbox", unaided="yes"), count)

    @cached_property
    def outcomes(self) -> list[Figure]:
        counts = dict(self.refunds.values_list("status").annotate(Count("pk")))
        found = [
            Figure(str(label), counts[status], self._link("refunds", status=status))
            for status, label in Refund.Status.choices
            if status in counts
        ]
        if denied := Denial.objects.filter(self._created()).count():
            found.append(Figure("Denied by policy", denied, self._link("denials")))
        return sorted(found, key=lambda figure: -figure.value)

    @cached_property
    def reasons(self) -> list[Figure]:
        counts = self.refunds.values_list("reason").annotate(n=Count("pk")).order_by("-n", "reason")
        return [
            Figure(reason.replace("_", " ").capitalize(), n, self._link("refunds", reason=reason))
            for reason, n in counts
        ]

    @cached_property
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
            for currency, amount in paid_out(sandbox=kind == "sandbox")
            .filter(self._created("refund__"))
            .values_list("refund__currency")
            .annotate(Sum("amount"))
            .order_by("refund__currency")
        ]

    @cached_property
    def _waits(self) -> list[timedelta]:
        decided = self.refunds.filter(DECIDED).annotate(wait=F("decided_at") - F("created_at"))
        return list(decided.values_list("wait", flat=True))

    @property
    def median_wait(self) -> Figure | None:
        if not self._waits:
            return None
        seconds = round(median(wait.total_seconds() for wait in self._waits))
        return Figure("", seconds, self._link("refunds", waited="any"), len(self._waits))

    @property
    def waits(self) -> list[Figure]:
        minutes = [wait.total_seconds() / 60 for wait in self._waits]
        return [
            Figure(name, sum(low <= m < high for m in minutes), self._link("refunds", waited=name))
            for name, (low, high) in WAITS.items()
            if minutes
        ]

    @cached_property
    def tokens_by_day(self) -> list[Figure]:
        """By the day on which each conversation began. The part is output tokens."""
        rows = (
            Run.objects.filter(self._created("conversation__"))
            .values_list(TruncDate("conversation__created_at"))
            .annotate(read=Sum("input_tokens"), written=Sum("output_tokens"))
            .order_by()
        )
        counts = {day: (read + written, written) for day, read, written in rows}
        return [
            Figure(day, total, self._link("inbox", day, model="yes"), written)
            for day in self.days
            for total, written in [counts.get(day, (0, 0))]
        ]

    @property
    def tokens(self) -> Figure:
        total = sum(day.value for day in self.tokens_by_day)
        return Figure("", total, self._link("inbox", model="yes"))
