"""The policy's tables about the shop itself: its name, its opening hours, and how it replies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any

from orders.policy.tables import PolicyError, Table, suggestion

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
REVIEW, AUTOMATIC = "review", "automatic"
MAX_NAME = 80
SPAN = re.compile(r"(\d\d?):([0-5]\d) *[-–] *(\d\d?):([0-5]\d)")
DAY = timedelta(days=1)

# When the shop opens and closes, as the time since midnight.
Span = tuple[timedelta, timedelta]


@dataclass(frozen=True)
class Shop:
    name: str = ""
    colour: str = "#1f5fbf"
    # By the day's name. A day that is left out is closed, unless all are.
    hours: dict[str, list[Span]] = field(default_factory=dict)
    closed: frozenset[date] = frozenset()
    # How many opening hours staff take to answer.
    answer_hours: int | None = None

    def openings(self, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        """The times from `now` in which the shop is open, for a year, in the zone of `now`."""
        for day in (now.date() + n * DAY for n in range(366)):
            midnight = datetime.combine(day, time(), now.tzinfo)
            spans = self.hours.get(DAYS[day.weekday()], []) if self.hours else [(timedelta(), DAY)]
            for opens, closes in () if day in self.closed else spans:
                if midnight + closes > now:
                    yield max(midnight + opens, now), midnight + closes

    def answer_by(self, now: datetime) -> datetime | None:
        left = timedelta(hours=self.answer_hours or 0)
        for opens, closes in self.openings(now):
            if left <= closes - opens:
                return opens + left
            left -= closes - opens
        return None


@dataclass(frozen=True)
class Replies:
    email: str = REVIEW


def read_shop(table: Table) -> Shop:
    name, colour = " ".join(table.text("name").split()), table.text("colour") or Shop.colour
    if len(name) > MAX_NAME:
        raise table.error("name", f"may have at most {MAX_NAME} characters")
    if not re.fullmatch("#[0-9a-fA-F]{6}", colour):
        raise table.error("colour", 'must be like "#1f5fbf"')
    hours, closed = table.values.get("hours", {}), table.values.get("closed", [])
    if not isinstance(hours, dict):
        raise table.error("hours", 'must be like { monday = "09:00-17:00" }')
    if not isinstance(closed, list) or any(type(day) is not date for day in closed):
        raise table.error("closed", "must be a list of dates without quotes, like [2027-01-01]")
    spans = {day: read_hours(day, text) for day, text in hours.items()}
    return Shop(name, colour, spans, frozenset(closed), table.whole("answer_hours", least=1))


def read_hours(day: str, text: Any) -> list[Span]:
    if day not in DAYS:
        raise PolicyError(f"Unknown key shop.hours.{day}. {suggestion(day, DAYS)}")
    spans: list[Span] = []
    for part in str(text).split(","):
        numbers = (
            [int(n) for n in found.groups()] if (found := SPAN.fullmatch(part.strip())) else []
        )
        span = [
            timedelta(hours=h, minutes=m) for h, m in zip(numbers[::2], numbers[1::2], strict=True)
        ]
        if not (span and (spans[-1][1] if spans else timedelta()) <= span[0] < span[1] <= DAY):
            raise PolicyError(
                f'shop.hours.{day} must be like "09:00-17:00" or "09:00-12:00, 13:00-17:00", '
                "in order and within the day."
            )
        spans.append((span[0], span[1]))
    return spans


def read_replies(table: Table) -> Replies:
    if (email := table.text("email") or REVIEW) not in (REVIEW, AUTOMATIC):
        raise table.error("email", f'must be "{REVIEW}" or "{AUTOMATIC}"')
    return Replies(email)
