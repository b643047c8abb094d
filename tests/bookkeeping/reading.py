"""Reading the report as a bookkeeper does."""

from collections import Counter
from datetime import datetime
from decimal import Decimal

import time_machine

from orders import money
from support_agent.bookkeeping.report import AMOUNTS
from tests.console.reading import csv_rows
from tests.support.shop import signed_in

ALWAYS = {"from": "2000-01-01", "to": "2100-01-01"}
MARCH = {"from": "2027-03-01", "to": "2027-03-31"}
APRIL = {"from": "2027-04-01", "to": "2027-04-30"}


def on(moment):
    return time_machine.travel(datetime.fromisoformat(f"{moment}+00:00").timestamp())


def exported(period=ALWAYS):
    """The CSV's rows. Each has to add up, and together they have to equal the page's totals."""
    client = signed_in("auditor")
    rows = csv_rows(client.get("/report.csv", period))
    added = Counter()
    for row in rows:
        items, tax, shipping, other, fee, amount = (Decimal(row[name] or 0) for name in AMOUNTS)
        assert items + tax + shipping + other - fee == amount
        credit, sandbox = row["kind"] == "store_credit", row["sandbox"] == "yes"
        for name in AMOUNTS:
            key = row["currency"], credit, sandbox, bool(row["date_paid"]), name
            added[key] += Decimal(row[name] or 0)
    shown = {
        (t.currency, t.credit, t.sandbox, t.dated, name): Decimal(
            money.plain(t.sums[name], t.currency)
        )
        for t in client.get("/report", period).context["totals"]
        for name in AMOUNTS
    }
    assert shown == dict(added)
    return rows


def column(name, period=ALWAYS):
    return [row[name] for row in exported(period)]


def amounts(row):
    return {name: row[name] for name in AMOUNTS if row[name] != "0.00"}
