from datetime import date, timedelta
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.http import QueryDict
from django.utils import timezone

from support_agent.bookkeeping.report import Report

DAY = timedelta(days=1)


def recent_months(count: int) -> list[tuple[date, date]]:
    """The first and last day of this month in the shop's time zone, and of those before it."""
    months = []
    last = (timezone.localdate().replace(day=28) + 4 * DAY).replace(day=1) - DAY
    for _ in range(count):
        months.append((last.replace(day=1), last))
        last = last.replace(day=1) - DAY
    return months


class PeriodForm(forms.Form):
    """Unlike a list's filter, it refuses a bad date: another period's figures would mislead."""

    earlier = forms.BooleanField(required=False)

    def __init__(self, query: QueryDict) -> None:
        data = query.dict()
        if "from" not in data and "to" not in data:
            data["from"], data["to"] = (day.isoformat() for day in recent_months(2)[1])
        super().__init__(data)
        # `from` is a keyword, so it cannot be declared in the class body.
        for name in ("from", "to"):
            self.fields[name] = forms.DateField(
                input_formats=["%Y-%m-%d"],
                error_messages={"invalid": "Give a date like 2027-01-31."},
                validators=[
                    MinValueValidator(date(1970, 1, 1)),
                    MaxValueValidator(date(2200, 12, 31)),
                ],
            )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if "from" in data and "to" in data and data["to"] < data["from"]:
            self.add_error("to", "The last day cannot be before the first.")
        return data

    @property
    def period(self) -> tuple[date, date]:
        return self.cleaned_data["from"], self.cleaned_data["to"]

    def report(self) -> Report:
        return Report(*self.period, earlier=self.cleaned_data["earlier"])
