"""What the order's page, the overview and a conversation say of actions, credit and offers."""

import re

import pytest
from django.urls import reverse

from orders.models import Refund, Shipment
from support_agent.conversations.terminal import print_turn
from tests.console.acting import RETURN_FIRST, buttons, flashes, read
from tests.console.reading import link_to, links, resolved_later, table, terms, words
from tests.support.actions import AUTOMATIC, act, add_catalogue, shirt_order, step, swap
from tests.support.factories import days_ago, lines
from tests.support.messages_api import use
from tests.support.shop import Chat, add_order, refund, set_policy, signed_in, work

pytestmark = pytest.mark.usefixtures("db")

ORDER = {"order_id": "A-8821"}


def add_parcel(order, url="https://carrier.example/1Z9"):
    parcel = {"carrier": "UPS", "tracking_number": "1Z9", "status": "in_transit"}
    Shipment.objects.create(order=order, tracking_url=url, shipped_at=days_ago(6), **parcel)


def test_an_order_shows_its_address_and_links_to_its_parcel():
    order = shirt_order()
    add_parcel(order)

    page = read(f"/orders/{order.pk}")

    assert "Maya Chen, 12 Elm Street, Portland, United States" in page
    assert link_to(page, "1Z9") == "https://carrier.example/1Z9"


@pytest.mark.parametrize("url", ["javascript:alert(1)", " data:text/html,x", "//x.example", ""])
def test_only_a_web_address_becomes_a_tracking_link(url):
    order = shirt_order()
    add_parcel(order, url)

    page = read(f"/orders/{order.pk}")

    assert "UPS 1Z9" in words(page)
    assert not [link for _, link in links(page) if "1Z9" in link]


def test_one_timeline_has_the_order_its_parcel_its_actions_and_its_refunds():
    set_policy(AUTOMATIC)
    add_catalogue()
    order = shirt_order()
    add_parcel(order)
    act("exchange", swap("S"))

    timeline = re.search(r'(?s)<ol class="timeline">.*?</ol>', read(f"/orders/{order.pk}"))[0]

    assert [words(entry).split(" ", 4)[4] for entry in timeline.split("</li>")[:-1]] == [
        "Order placed",
        "Parcel sent · UPS 1Z9",
        "Order delivered",
        "Exchange · asked for Going ahead",
        "Exchange · sandbox Done",
        "Refund of $10.00 · asked for Processing",
        "Refund of $10.00 · sandbox Refunded",
    ]


def test_an_exchanged_line_is_not_counted_twice():
    set_policy(AUTOMATIC)
    add_catalogue()
    order = shirt_order()
    action = act("exchange", swap("S"))

    page = read(f"/orders/{order.pk}")

    assert [(row["Item"], row["Total"]) for row in table(page)] == [
        ("Shirt 1 in an exchange", "$40.00"),
        ("Order total with discounts and tax", "$40.00"),
        ("Shirt (size: S) In exchange for Shirt", ""),
    ]
    assert table(read("/orders"))[0]["Status"] == "Delivered"
    assert terms(read(f"/refunds/{action.refund_id}"))["Price difference on Shirt"] == "$10.00"


def test_what_an_open_exchange_holds_is_named_in_the_balance():
    add_catalogue()
    order = shirt_order()
    act("exchange", swap("L"))

    assert terms(read(f"/orders/{order.pk}"))["Held for an exchange"] == "−$40.00"


@pytest.fixture
def credit():
    """$30.00 of store credit, on an order that has also had $5.00 of money back."""
    set_policy()
    add_order(lines=lines("30", "5"))
    refund(units={"2": 1})
    return refund(units={"1": 1}, to="store_credit")


def test_store_credit_is_never_called_refunded(credit):
    rows = table(read("/refunds"))
    balance = terms(read(f"/orders/{credit.order_id}"))

    assert rows[0]["Status"] == "Credit issued Sandbox"
    assert rows[0]["Amount"] == "$30.00 store credit"
    assert balance["Refunded"] == "−$5.00"
    assert balance["Store credit issued"] == "−$30.00"
    assert "Refunded" not in words(read(f"/refunds/{credit.pk}"))


@pytest.mark.parametrize(
    ("label", "amount"),
    [
        ("$5.00", "$5.00"),
        ("Refunded", "$5.00"),
        ("$30.00", "$30.00 store credit"),
        ("Credit issued", "$30.00 store credit"),
    ],
)
def test_the_overview_keeps_credit_apart_from_money(credit, label, amount):
    [row] = table(read(link_to(read("/overview"), label)))

    assert row.get("Amount", row.get("Paid")) == amount


def test_a_customers_address_and_credit_are_on_their_page_and_in_the_panel(credit):
    customer = credit.order.customer
    customer.address = {"line1": "12 Elm Street", "city": "Portland", "country": "US"}
    customer.save()

    for path in (f"/customers/{customer.pk}", f"/conversations/{credit.stream_id}"):
        assert "Portland, United States Store credit issued: $30.00" in words(read(path))


def ask_in_chat(claude, tool, arguments, **options):
    claude.will([use(tool, arguments)], "Noted.")
    chat = Chat(**options)
    chat.say("Please see to it")
    return chat


@pytest.mark.parametrize(
    ("policy", "gateway", "size", "later_step", "resolved"),
    [
        (AUTOMATIC, "sandbox", "L", None, 1),
        ("", "sandbox", "L", None, 0),
        ("", "sandbox", "L", "approve", 0),
        (AUTOMATIC, "manual", "L", None, 0),
        (AUTOMATIC, "manual", "L", "complete", 0),
        (AUTOMATIC, "sandbox", "XL", None, 0),
        (AUTOMATIC, "sandbox", "XL", "record_payment", 0),
        (RETURN_FIRST + AUTOMATIC, "sandbox", "L", None, 0),
        (RETURN_FIRST + AUTOMATIC, "sandbox", "L", "receive_return", 0),
    ],
)
def test_an_action_that_takes_a_person_is_not_resolved_with_no_person(
    claude, policy, gateway, size, later_step, resolved
):
    set_policy(policy)
    add_catalogue()
    order = shirt_order(gateway=gateway)
    ask_in_chat(claude, "exchange", swap(size))
    action = order.actions.get()
    if later_step:
        step(later_step, action)

    assert resolved_later().part == resolved


def confirm(chat, offer_id):
    return signed_in("staff").post(reverse("offer", args=[chat.id, offer_id]), follow=True)


@pytest.fixture
def offering(claude):
    set_policy(AUTOMATIC)
    customer = shirt_order(status="paid").customer
    return ask_in_chat(claude, "cancel_order", ORDER, customer=customer, confirm=True)


def test_an_open_offer_has_a_confirm_button_and_no_card(offering):
    page = read(f"/conversations/{offering.id}")

    assert offering.state["offer"]["text"] in words(page.partition('id="offer"')[2])
    assert "Confirm" in buttons(page)
    assert "data-action" not in page
    assert "Confirm" not in buttons(read(f"/conversations/{offering.id}", "auditor"))


def test_confirm_runs_the_offer_once_and_is_shown_as_a_press(offering):
    offer_id = offering.state["offer"]["id"]

    confirm(offering, offer_id)
    again = confirm(offering, offer_id)
    work()
    page = read(f"/conversations/{offering.id}")

    assert "This offer has been used" in flashes(again)
    assert page.count('data-action="succeeded"') == 1
    assert "Pressed Confirm" in page
    assert ">Yes<" not in page
    assert 'id="offer"' not in page


def test_an_offered_refund_takes_the_place_of_its_quote(claude):
    set_policy()
    arguments = {**ORDER, "reason": "damaged", "everything": True}
    claude.will([use("quote_refund", arguments)], [use("refund", arguments)])
    chat = Chat(add_order().customer, confirm=True)
    chat.say("It is broken")

    assert buttons(read(f"/conversations/{chat.id}")).count("Confirm") == 1
    assert not Refund.objects.exists()


def test_a_preview_is_no_action_on_the_page_or_in_the_terminal(claude, capsys):
    shirt_order(status="paid")
    chat = ask_in_chat(claude, "cancel_order", {**ORDER, "preview": True})

    print_turn(chat.state, None)

    assert "data-action" not in read(f"/conversations/{chat.id}")
    assert re.search(r"ms +preview", capsys.readouterr().out)


def test_the_terminal_does_not_call_an_offer_ok(offering, capsys):
    print_turn(offering.state, None)

    assert re.search(r"ms +offered", capsys.readouterr().out)
