"""The overview's figures. Each links to the list of the rows that it counts."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from statistics import median
from typing import Any
from urllib.parse import urlencode

from django.db.models import Count, F, Min, Q, Sum
from django.db.models.functions import TruncDate
from django.urls import reverse
from django.utils import timezone

from orders.actions.kind import kind_named
from orders.models import Action, Denial, Payment, Payout, Refund
from support_agent.console import outcomes
from support_agent.console.cards import CREDIT_STATUSES
from support_agent.console.filters import WAITS, created_between
from support_agent.conversations.models import Conversation, Run

# A wait of at least so many seconds is shown in these steps: 0.1 days, 0.1 hours or 1 minute.
ROUNDING_STEPS = {86400: 8640, 3600: 360, 60: 60}
# Refunds that waited for an approver, and no longer do. An automatic refund never waited, although
# it can be rejected when its goods do not come back.
DECIDED = Q(decided_at__isnull=False, automatic=False)


@dataclass(frozen=True)
class Figure:
    label: str | date
    value: int
    link: str
    # The part of the value that a chart highlights.
    part: int = 0


class Figures:
    """For the last `days` days. Everything counts on the day its conversation or refund began."""

    def __init__(self, days: int) -> None:
        self.last = timezone.localdate()
        self.first = self.last - timedelta(days=days - 1)
        self.days = [self.first + timedelta(days=n) for n in range(days)]

    def _in_period(self, prefix: str = "") -> Q:
        return created_between(self.first, self.last, prefix)

    def _link(self, page: str, day: date | None = None, **filters: str) -> str:
        period = {"from": day or self.first, "to": day or self.last}
        return f"{reverse(page)}?{urlencode({**period, **filters})}"

    def _by_day(self, rows: Any, **filters: str) -> list[Figure]:
        """`rows` are (day, value, part). Days that have no row get zeros."""
        found = {day: (value, part) for day, value, part in rows}
        filled = ((day, *found.get(day, (0, 0))) for day in self.days)
        return [
            Figure(day, value, self._link("inbox", day, **filters), part)
            for day, value, part in filled
        ]

    def _refunds_by(self, field: str, *conditions: Q) -> Counter[str]:
        refunds = Refund.objects.filter(self._in_period(), *conditions)
        return Counter(dict(sorted(refunds.values_list(field).annotate(Count("pk")))))

    @cached_property
    def _cases(self) -> list[tuple[date, str, str, int]]:
        """How many conversations began on each day, with each topic and outcome."""
        cases = Conversation.objects.filter(outcomes.COUNTED, self._in_period())
        groups = cases.values_list(TruncDate("created_at"), "topic", outcomes.outcome())
        return list(groups.annotate(Count("pk")))

    @cached_property
    def conversations_by_day(self) -> list[Figure]:
        """The part is the conversations that were resolved."""
        every, resolved = Counter[date](), Counter[date]()
        for day, _, outcome, count in self._cases:
            every[day] += count
            resolved[day] += count if outcome == outcomes.RESOLVED else 0
        return self._by_day(((day, every[day], resolved[day]) for day in every), outcome="any")

    @property
    def conversations(self) -> Figure:
        return self._counted("any")

    @property
    def resolved(self) -> Figure:
        """The value is a percentage, and the part is a count."""
        found, total = self._counted(outcomes.RESOLVED), self.conversations.value
        share = round(100 * found.value / total) if total else 0
        if 0 < found.value < total:
            # Rounding must not turn "nearly all" into 100%, or "a few" into 0%.
            share = min(max(share, 1), 99)
        return Figure("", share, found.link, found.value)

    @property
    def by_outcome(self) -> list[Figure]:
        return [self._counted(outcome) for outcome in outcomes.LABELS]

    @property
    def by_topic(self) -> list[tuple[str, list[Figure]]]:
        """Each topic that came up, the commonest first, with its total and then its outcomes."""
        rows = [
            (str(label), [self._counted(each, topic=topic) for each in ("any", *outcomes.LABELS)])
            for topic, label in Conversation.Topic.choices
        ]
        return sorted((row for row in rows if row[1][0].value), key=lambda row: -row[1][0].value)

    def _counted(self, outcome: str, **only: str) -> Figure:
        total = sum(
            count
            for _, topic, ended, count in self._cases
            if outcome in (ended, "any") and only.get("topic", topic) == topic
        )
        link = self._link("inbox", None, outcome=outcome, **only)
        return Figure(outcomes.LABELS.get(outcome, "All"), total, link)

    @cached_property
    def waiting(self) -> Figure:
        """Now, whatever the period. The part is the longest wait in seconds."""
        found = Conversation.objects.filter(outcomes.WAITING).aggregate(
            count=Count("pk"), since=Min("waiting_since", default=timezone.now())
        )
        longest = round((timezone.now() - found["since"]).total_seconds())
        return Figure("", found["count"], f"{reverse('inbox')}?queue=person", longest)

    @cached_property
    def rated(self) -> Figure:
        """The part is those who said that it helped."""
        found = Conversation.objects.filter(self._in_period()).aggregate(
            all=Count("helped"), yes=Count("pk", filter=Q(helped=True))
        )
        return Figure("", found["all"], self._link("inbox", helped="any"), found["yes"])

    @cached_property
    def outcomes(self) -> list[Figure]:
        done, to = Refund.Status.SUCCEEDED, Refund.To.STORE_CREDIT
        counts = self._refunds_by("status", ~Q(status=done, to=to))
        found = [
            Figure(str(label), counts[status], self._link("refunds", status=status))
            for status, label in Refund.Status.choices
            if status in counts
        ]
        if issued := Refund.objects.filter(self._in_period(), status=done, to=to).count():
            link = self._link("refunds", status=done, given_as=to)
            found.append(Figure(CREDIT_STATUSES[done], issued, link))
        if denied := Denial.objects.filter(self._in_period()).count():
            found.append(Figure("Denied by policy", denied, self._link("denials", by="policy")))
        return sorted(found, key=lambda figure: -figure.value)

    @cached_property
    def reasons(self) -> list[Figure]:
        return [
            Figure(reason.replace("_", " ").capitalize(), n, self._link("refunds", reason=reason))
            for reason, n in self._refunds_by("reason").most_common()
        ]

    @cached_property
    def actions(self) -> list[Figure]:
        rows = Action.objects.filter(self._in_period()).values_list("kind").annotate(Count("pk"))
        return [
            Figure(kind_named(kind).label, n, self._link("actions", kind=kind))
            for kind, n in Counter(dict(sorted(rows))).most_common()
        ]

    @cached_property
    def money(self) -> list[dict[str, Any]]:
        return self._totals(Refund.To.ORIGINAL, "paid")

    @cached_property
    def credit(self) -> list[dict[str, Any]]:
        return self._totals(Refund.To.STORE_CREDIT, "issued")

    def _totals(self, to: str, list_filter: str) -> list[dict[str, Any]]:
        """What went out, by currency. The sandbox's totals are listed apart, after real ones."""
        paid = Payout.objects.filter(
            self._in_period("refund__"), status=Payout.Status.SUCCEEDED, refund__to=to
        )
        groups = paid.annotate(sandbox=Q(gateway=Payment.Gateway.SANDBOX))
        rows = groups.values_list("sandbox", "refund__currency").annotate(Sum("amount"))
        return [
            {
                "currency": code,
                "amount": amount,
                "sandbox": sandbox,
                "link": self._link(
                    "refunds",
                    None,
                    currency=code,
                    **{list_filter: "sandbox" if sandbox else "real"},
                ),
            }
            for sandbox, code, amount in sorted(rows)
            if amount
        ]

    @cached_property
    def _approval_waits(self) -> list[timedelta]:
        decided = Refund.objects.filter(self._in_period(), DECIDED)
        times = decided.values_list("created_at", "decided_at")
        return [end - start for start, end in times if end]

    @property
    def decisions(self) -> Figure:
        return Figure("", len(self._approval_waits), self._link("refunds", waited="any"))

    @property
    def median_wait(self) -> Figure | None:
        """The value is in seconds, and the part is the number of decisions."""
        if not (waits := self._approval_waits):
            return None
        seconds = round(median(map(_rounded_seconds, waits)))
        return Figure("", seconds, self.decisions.link, len(waits))

    @property
    def waits(self) -> list[Figure]:
        waits = self._approval_waits
        return [
            Figure(name, sum(low <= w < high for w in waits), self._link("refunds", waited=name))
            for name, (low, high) in WAITS.items()
            if waits
        ]

    @cached_property
    def tokens_by_day(self) -> list[Figure]:
        """The part is output tokens."""
        runs = Run.objects.filter(self._in_period("conversation__"))
        rows = runs.values_list(TruncDate("conversation__created_at")).annotate(
            all=Sum(F("input_tokens") + F("output_tokens")), written=Sum("output_tokens")
        )
        return self._by_day(rows, model="yes")

    @property
    def tokens(self) -> Figure:
        total = sum(day.value for day in self.tokens_by_day)
        return Figure("", total, self._link("inbox", model="yes"))


def _rounded_seconds(wait: timedelta) -> int:
    seconds = wait.total_seconds()
    step = next((step for least, step in ROUNDING_STEPS.items() if seconds >= least), 1)
    return round(seconds / step) * step
