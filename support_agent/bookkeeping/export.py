"""The report as CSV. It has no row of totals, so that each column can be added up as it is."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from django.utils import timezone

from orders import money
from orders.refunds.export import csv_header, csv_line
from support_agent.bookkeeping.report import AMOUNTS, Report, Row

COLUMNS = (
    *("date_paid", "order_id", "kind", "made", "currency", *AMOUNTS, "gateway", "gateway_id"),
    *("approved_by", "automatic", "came_back", "sandbox", "description", "refund_id", "action_id"),
    *("payment_id", "order_date", "paid_at"),
)


def report_csv(report: Report) -> Iterator[str]:
    yield csv_header(COLUMNS)
    for row in report.rows():
        yield csv_line(_cells(row))


def _cells(row: Row) -> list[str | Decimal]:
    return [
        _day(row.at),
        row.order,
        "store_credit" if row.credit else "refund",
        "here" if row.refund else "elsewhere",
        row.currency,
        *(_amount(getattr(row, name), row.currency) for name in AMOUNTS),
        row.gateway,
        row.gateway_id,
        row.approved_by,
        *("yes" if flag else "no" for flag in (row.automatic, row.came_back, row.sandbox)),
        row.description,
        row.refund,
        row.action,
        row.payment,
        _day(row.ordered_at),
        timezone.localtime(row.at).isoformat(timespec="seconds") if row.at else "",
    ]


def _day(moment: datetime | None) -> str:
    return timezone.localdate(moment).isoformat() if moment else ""


def _amount(minor_units: int | None, currency: str) -> str | Decimal:
    return "" if minor_units is None else Decimal(money.plain(minor_units, currency))
