"""The overview's figures against the lists behind them, and those lists' filters."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import parse_qs, urlsplit

import pytest
import time_machine
from django.db.models import F

from orders import approvals
from orders.refunds.statements import sentence
from support_agent.console import filters
from support_agent.conversations.models import Conversation
from tests.console.reading import csv_rows, link_to, links, number, resolved_later, table, words
from tests.support.factories import LineFactory, days_ago, lines
from tests.support.shop import (
    Chat,
    add_order,
    approve,
    denial,
    later,
    refund,
    set_policy,
    signed_in,
    user,
    work,
)

pytestmark = pytest.mark.usefixtures("db")

POLICY = ("window_days = 30", '[limits.USD]\nautomatic = "150"\n[limits.JPY]\nautomatic = "900"')


def split_order(name, **amounts):
    """An order of 100.00, paid through the named gateways."""
    payments = [
        {"id": f"pi_{name}_{gateway}", "gateway": gateway, "amount": amount}
        for gateway, amount in amounts.items()
    ]
    return add_order(id=name, customer__id=name, lines=lines("100"), payments=payments)


@pytest.fixture
def partly_failed(stripe):
    """Refunds of 324.00 in the sandbox, of which 20.00 went to Stripe and failed."""
    set_policy(*POLICY)
    add_order(id="whole", lines=lines("224"))
    approve(refund("whole"))
    split_order("split", sandbox="80", stripe="20")
    stripe.charges["pi_split_stripe"] = 2000
    stripe.faults = ["refuse"]
    assert refund("split").status == "partially_failed"


def listed(client, address):
    """Every row of a list, through its pager."""
    page = client.get(address).text
    rows = table(page) if "<thead>" in page else re.findall(r'id="row-', page)
    if ">Next</a>" not in page:
        return rows
    return rows + listed(client, urlsplit(address).path + link_to(page, "Next"))


def test_every_figure_on_the_overview_equals_the_rows_that_it_links_to(
    partly_failed, stripe, monkeypatch
):
    monkeypatch.setattr(filters, "PAGE_SIZE", 2)
    split_order("mixed", sandbox="30", stripe="70")
    stripe.charges["pi_mixed_stripe"] = 7000
    refund("mixed", reason="damaged")
    add_order(id="yen", customer__id="yen", currency="JPY", lines=lines("700"))
    refund("yen")
    add_order(id="held", customer__id="held", lines=lines("200", "300"))
    refund("held", units={"1": 1})
    approvals.reject(refund("held", units={"2": 1}).pk, by=user("approver"))
    add_order(id="late", customer__id="late", delivered_at=days_ago(40))
    denial("late")
    denial("whole")
    with later(days=-40):
        add_order(id="old", customer__id="old")
        refund("old")
    work()
    client = signed_in("staff")
    page = client.get("/overview").text

    figures = links(page[page.index('class="tiles') :])

    assert len(figures) == 28
    for address, link in figures:
        rows, small = listed(client, address), re.search(r'small">(\d|median|of \d).*', link)
        if "paid=" in address:
            assert sum(number(row["Paid"]) for row in rows) == number(words(link)), address
        elif "title=" in link:
            assert len(rows) == int(re.search(r": (\d+) conversations", link)[1]), address
        elif words(link).isdecimal():
            assert len(rows) == int(words(link)), address
        else:
            figure = small[0] if small else re.search(r"<b\b.*</b>", link)[0]
            assert len(rows) == number(words(figure)), address


def test_a_refund_that_partly_failed_counts_for_what_was_paid(partly_failed):
    client = signed_in("staff")
    address = link_to(client.get("/overview").text, "$304.00")

    page = client.get(address).text

    assert [row["Paid"] for row in table(page)] == ["$80.00 of $100.00", "$224.00"]
    assert "Paid in all: $304.00" in words(page)
    exported = csv_rows(client.get(link_to(page, "Export CSV")))
    assert sum(Decimal(row["amount"]) for row in exported) == 304


def test_the_whole_list_says_how_much_of_a_partly_failed_refund_was_paid(partly_failed):
    rows = table(signed_in("staff").get("/refunds").text)

    assert [row["Amount"] for row in rows] == ["$100.00 $80.00 paid", "$224.00"]
    assert rows[0]["Status"] == "Partly failed Partly sandbox"


def test_a_refund_that_moved_some_real_money_does_not_say_that_it_moved_none(stripe):
    set_policy()
    split_order("mixed", sandbox="30", stripe="70")
    stripe.charges["pi_mixed_stripe"] = 7000

    said = sentence(refund("mixed"))

    assert said.endswith("has been paid. Sandbox: 30.00 USD of it moved no money.")


@pytest.mark.parametrize(
    ("path", "name", "value", "label"),
    [
        ("/refunds", "currency", "USD", "Currency: USD"),
        ("/refunds", "paid", "real", "Paid: real money"),
        ("/refunds", "paid", "sandbox", "Paid: in the sandbox"),
        ("/refunds", "waited", "any", "Time to approval: any"),
        ("/refunds", "waited", "1 to 4 h", "Time to approval: 1 to 4 h"),
        ("/refunds", "status", "partially_failed", "Status: Partly failed"),
        ("/refunds", "status", "mislaid", "Status: mislaid"),
        ("/refunds", "reason", "wrong_item", "Reason: Wrong item"),
        ("/refunds", "from", "20270301", "From: 1 Mar 2027"),
        ("/refunds/denied", "to", "2027-03-01", "To: 1 Mar 2027"),
        ("/refunds/denied", "by", "policy", "Denied by: the policy"),
    ],
)
def test_each_filter_is_shown_and_can_be_removed_alone(path, name, value, label):
    page = signed_in("staff").get(path, {name: value, "q": "maya", "page": 2}).text

    assert parse_qs(urlsplit(link_to(page, label)).query) == {"q": ["maya"]}


def test_filtering_further_keeps_the_filters_that_have_no_field():
    query = {"currency": "USD", "paid": "real", "waited": "any", "from": "20270301"}

    page = signed_in("staff").get("/refunds", query).text

    sent = dict(re.findall(r'<input type="\w+" name="(\w+)" value="([^"]+)"', page))
    assert sent.items() >= {**query, "from": "2027-03-01"}.items()


def test_a_filter_that_makes_no_sense_is_named_as_ignored():
    page = signed_in("staff").get("/refunds", {"from": "yesterday"}).text

    assert "The filter “from” was ignored. Enter a valid date." in words(page)


def test_a_list_of_waits_shows_each_wait():
    set_policy(*POLICY)
    add_order(lines=lines("200"))
    with later(hours=-2):
        held = refund()
    approve(held)

    [row] = table(signed_in("staff").get("/refunds", {"waited": "any"}).text)

    assert row["Waited"] == "2 h"


def test_goods_that_never_came_back_are_no_wait_for_approval():
    set_policy('[[rules]]\nname = "Back"\nsays = "Send it back."\nreturn_first = true')
    add_order()
    add_order(id="held", currency="EUR")
    refund("held")
    approvals.reject(refund().pk, by=user("approver"))
    client = signed_in("staff")
    page = client.get("/overview").text

    assert "median of 0 decisions" in page
    assert table(client.get(link_to(page, "median of")).text) == []


@pytest.mark.parametrize(("helped", "share"), [(1, 99), (200, 1)])
def test_a_share_is_never_rounded_to_all_or_none(helped, share):
    chats = [Chat().id for _ in range(201)]
    Conversation.objects.update(served_at=F("created_at"))
    Conversation.objects.filter(pk__in=chats[:helped]).update(ever_needed_person=True)

    assert resolved_later().value == share


def test_the_export_is_filtered_by_the_shops_days_and_gives_the_shops_times(settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    with time_machine.travel(datetime(2027, 2, 28, 20, tzinfo=UTC), tick=False):
        add_order()
        refund()

    [row] = csv_rows(signed_in("staff").get("/refunds.csv", {"from": "2027-03-01"}))

    assert row["created_at"] == "2027-03-01T05:00:00+09:00"


@pytest.fixture
def denied():
    set_policy(*POLICY)
    late = add_order(id="late", delivered_at=days_ago(40))
    add_order(id="owing", status="unpaid", customer={"id": "U-9", "name": "Bo Yu"})
    denial("late")
    denial("owing")
    return late


def test_denials_are_listed_whether_or_not_the_policy_made_them(denied, monkeypatch):
    monkeypatch.setattr(filters, "PAGE_SIZE", 1)

    rows = listed(signed_in("staff"), "/refunds/denied")

    assert [row["Order"] for row in rows] == ["owing", "late"]
    assert rows[0]["Why"] == "It had not been paid for."
    assert rows[1]["Amount"] == "$79.00"


@pytest.mark.parametrize(("search", "order"), [("late", "late"), ("bo yu", "owing")])
def test_a_search_of_the_refunds_leads_to_the_denials_that_match(denied, search, order):
    client = signed_in("staff")
    page = client.get("/refunds", {"q": search}).text

    rows = table(client.get(link_to(page, "1 denied request")).text)

    assert [row["Order"] for row in rows] == [order]


def test_denied_is_a_status_to_filter_by(denied):
    client = signed_in("staff")

    page = client.get("/refunds", {"status": "denied", "q": "late"}, follow=True).text

    assert '<option value="denied"' in client.get("/refunds").text
    assert [row["Order"] for row in table(page)] == ["late"]


def test_a_filter_that_matches_no_denial_does_not_say_that_there_are_none(denied):
    page = signed_in("staff").get("/refunds/denied", {"to": "2020-01-01"}).text

    assert "No denied request matches these filters." in page


def test_an_order_and_its_customer_show_their_denials(denied):
    client = signed_in("staff")

    for path in (f"/orders/{denied.pk}", f"/customers/{denied.customer_id}"):
        rows = table(client.get(path).text, "Denied requests")
        assert [row["Order"] for row in rows] == ["late"]


def test_a_customers_page_says_when_it_shows_only_the_latest_refunds(monkeypatch):
    monkeypatch.setattr("support_agent.console.views.shop.RELATED_SHOWN", 2)
    order, client = add_order(lines=lines("1", "2", "3")), signed_in("staff")
    add_order(id="other", customer__id="U-2")
    refund("other")
    for line in "123":
        refund(units={line: 1})

    page = client.get(f"/customers/{order.customer_id}").text
    whole = client.get(link_to(page, "Show all")).text

    assert len(table(page, "Refunds")) == 2
    assert len(table(whole)) == 3
    assert "Customer: Maya Chen" in words(whole)


@pytest.mark.parametrize("search", ["1001", "muller ZOE", "zoe kettle"])
def test_each_list_is_searched_by_number_and_by_several_words(search):
    buyer = {"id": "U-9", "name": "Zoë Müller"}
    add_order(id="#1001", customer=buyer, lines=[LineFactory(name="Kettle")])
    add_order(id="#11001")
    for order in ("#1001", "#11001"):
        refund(order)
        denial(order)
    client = signed_in("staff")

    for path in ("/orders", "/refunds", "/refunds/denied"):
        assert [row["Order"] for row in table(client.get(path, {"q": search}).text)] == ["#1001"]
    [row] = csv_rows(client.get("/refunds.csv", {"q": search}))
    assert row["order_id"] == "#1001"
    [row] = table(client.get("/customers", {"q": search}).text)
    assert row["Name"] == "Zoë Müller"


def test_the_inbox_shows_its_filters_and_a_search_keeps_them():
    page = signed_in("staff").get("/", {"from": "2027-03-01", "unaided": "yes"}).text

    assert link_to(page, "Begun from 1 Mar 2027") == "/?unaided=yes"
    assert '<input type="hidden" name="unaided" value="yes">' in page
