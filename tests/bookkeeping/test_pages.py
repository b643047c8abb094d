import asyncio

import pytest
from django.test import AsyncClient, Client

from audit import log
from support_agent.bookkeeping import report, views
from tests.bookkeeping.reading import ALWAYS, APRIL, MARCH, column, exported, on
from tests.console.reading import link_to, table, words
from tests.support.factories import LineFactory, lines
from tests.support.shop import add_order, refund, set_policy, signed_in

pytestmark = pytest.mark.usefixtures("db")


def paid(order_id="A-8821", **fields):
    set_policy()
    add_order(id=order_id, customer={"id": f"of-{order_id}"}, **fields)
    return refund(order_id)


@pytest.mark.parametrize("path", ["/report", "/report.csv"])
def test_every_role_may_open_it_and_nobody_else(path):
    for role in ("staff", "approver", "auditor", "admin"):
        assert signed_in(role).get(path).status_code == 200
    assert Client().get(path).status_code == 302


def test_days_are_the_shops_and_last_month_is_the_default(settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    with on("2027-03-31 14:59"):
        paid("march")
    with on("2027-03-31 15:00"):
        paid("april")
        client = signed_in("staff")
        page = client.get("/report").text
        this_month = client.get(link_to(page, "Apr 2027")).text

    assert [row["Date paid"] for row in table(page, "Refunds and")] == ["31 Mar 2027"]
    assert [row["Date paid"] for row in table(this_month, "Refunds and")] == ["1 Apr 2027"]
    assert column("order_id", MARCH) == ["march"]
    assert column("date_paid", APRIL) == ["2027-04-01"]


def test_totals_keep_currencies_the_sandbox_and_unknown_dates_apart():
    paid("A")
    paid("B")
    paid("C", currency="JPY", lines=lines("900"))
    add_order(id="D", gateway="manual", payment={"refunded": "5.00"})

    totals = table(signed_in("staff").get("/report", ALWAYS).text, "Totals")

    assert [(t["Currency"], t["Given as"], t["Paid"].split()[0]) for t in totals] == [
        ("JPY", "Money Sandbox", "¥900"),
        ("USD", "Money Sandbox", "$158.00"),
        ("USD", "Money Date unknown", "$5.00"),
    ]


def test_pages_and_batches_hold_each_row_once(monkeypatch):
    monkeypatch.setattr(report, "BATCH", 2)
    monkeypatch.setattr(views, "PAGE_SIZE", 3)
    for name in "ABCD":
        paid(name)
    for name in "EFG":
        add_order(id=name, gateway="manual", payment={"refunded": "5.00"})
    report.sources.Posting.objects.update(at="2027-03-03T00:00:00Z")
    client = signed_in("staff")

    pages = [client.get("/report", ALWAYS | {"page": n}).context["rows"] for n in (1, 2, 3)]

    assert [row.order for rows in pages for row in rows] == list("ABCDEFG")
    assert column("order_id") == list("ABCDEFG")


@pytest.mark.parametrize("path", ["/report", "/report.csv"])
@pytest.mark.parametrize(
    ("query", "error"),
    [
        ({"from": "March", "to": "2027-03-31"}, "From: Give a date like"),
        ({"from": "2027-03-02", "to": "2027-03-01"}, "To: The last day cannot be before"),
        ({"from": "2027-03-02"}, "To: This field is required"),
        ({"from": "2027-03-02", "to": "9999-12-31"}, "To: Ensure this value is less"),
    ],
)
def test_a_bad_period_is_refused_by_name_and_kept(path, query, error):
    response = signed_in("staff").get(path, query)

    assert response.status_code == 400
    assert error in words(response.text)
    assert f'value="{query["from"]}"' in response.text


def test_a_shops_text_stays_text():
    paid("=1+1", lines=[LineFactory(name="<b>Bold</b>")])

    assert exported()[0]["order_id"] == "'=1+1"
    assert "&lt;b&gt;Bold" in signed_in("staff").get("/report", ALWAYS).text


def test_an_export_is_logged_with_its_period():
    paid()
    signed_in("staff").get("/report.csv", ALWAYS)

    [entry] = log.scan("log.report_exported")
    assert entry.content == {"rows": 1, "first": ALWAYS["from"], "last": ALWAYS["to"]}


@pytest.mark.any_database
def test_the_server_streams_the_file():
    paid()
    client = AsyncClient()
    client.cookies = signed_in("staff").cookies

    async def download():
        response = await client.get("/report.csv", ALWAYS)
        return [chunk async for chunk in response.streaming_content]

    assert b"A-8821" in b"".join(asyncio.run(download()))
