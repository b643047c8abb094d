"""How the console shows guests, erased customers, edited orders and the work behind a figure."""

import re

import pytest

from orders.importing.documents import made_up_id
from orders.models import Order
from support_agent.privacy.erasure import erase_customer
from tests.console.reading import link_to, resolved_later, table, words
from tests.support.factories import lines
from tests.support.shop import Chat, add_order, denial, refund, set_policy, signed_in, user

pytestmark = pytest.mark.usefixtures("db")


@pytest.mark.parametrize(
    ("customer", "name"),
    [
        ({"id": made_up_id("", "A-8821")}, "Guest"),
        ({"id": made_up_id("bo@example.com"), "email": "bo@example.com"}, "bo@example.com"),
        ({"id": "U-9", "name": "Bo Yu"}, "Erased customer"),
    ],
)
def test_a_customer_with_no_name_is_never_shown_as_a_hash(customer, name):
    set_policy()
    order = add_order(customer=customer)
    made = refund()
    denial()
    if "name" in customer:
        erase_customer("U-9", by=user("admin"))
    client = signed_in("staff")

    for path in (
        *("/", "/orders", "/customers", "/refunds", "/refunds/denied", f"/refunds/{made.pk}"),
        *(f"/orders/{order.pk}", f"/orders/{order.pk}/refund", f"/customers/{order.customer_id}"),
        *(f"/conversations/{made.stream_id}", f"/approvals/{made.pk}"),
    ):
        page = words(client.get(path).text)
        assert name in page, path
        assert not re.search(r"(guest|customer|erased)-[0-9a-f]{12}", page), path


def test_a_refund_that_someone_has_to_pay_by_hand_is_not_resolved_with_no_person():
    set_policy()
    chat = Chat(add_order(gateway="manual").customer)
    chat.say("Refund the headphones")

    assert chat.say("yes")["refunds"][0]["status"] == "processing"
    assert resolved_later().part == 0


def test_the_conversations_behind_the_count_of_tokens_show_theirs(claude):
    claude.will("One", "Two", "Three")
    long, short, client = Chat(), Chat(), signed_in("staff")
    for chat in (long, long, short):
        chat.say("Hi")
    overview = client.get("/overview").text

    page = client.get(link_to(overview, "Model tokens 360")).text

    assert re.findall(r"(\d+) tokens", page) == ["120", "240"]


def test_a_cent_lost_to_rounding_does_not_make_an_order_partly_paid():
    add_order(status="paid", payment={"amount": "78.99"})

    assert table(signed_in("staff").get("/orders").text)[0]["Status"] == "Paid"


def test_an_edited_order_shows_the_units_that_were_not_paid_for():
    order = add_order(status="paid", lines=lines("100", "50"), payment={"amount": "100"})
    order.lines.filter(shop_id="2").update(unpaid_quantity=1)
    client = signed_in("staff")

    rows = table(client.get(f"/orders/{order.pk}").text)

    assert rows[1]["Item"] == "Item 2 1 unpaid or removed"
    assert table(client.get("/orders").text)[0]["Status"] == "Paid Edited"


def test_an_order_that_does_not_add_up_says_so():
    order = add_order()
    Order.objects.update(discrepancy="The lines do not come to the subtotal.")

    page = signed_in("staff").get(f"/orders/{order.pk}").text

    assert "The lines do not come to the subtotal." in page
