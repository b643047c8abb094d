"""The rules planner cancels orders and reports on parcels."""

import pytest

from orders.models import Action, Refund, Shipment
from tests.support.actions import AUTOMATIC, shirt_order
from tests.support.shop import Chat, fresh, refund, set_policy

pytestmark = pytest.mark.usefixtures("db")


@pytest.mark.parametrize("confirm", [False, True])
def test_cancel_my_order_cancels_it_after_one_yes(confirm):
    set_policy(AUTOMATIC)
    order = shirt_order(status="paid")
    chat = Chat(order.customer, confirm=confirm)

    assert "Cancel order A-8821, and refund $40.00" in chat.say("Please cancel my order")["reply"]
    assert fresh(order).status == "paid"

    assert "Order A-8821 has been cancelled." in chat.say("yes")["reply"]
    assert Refund.objects.get().status == "succeeded"


def test_a_refund_needs_one_yes_with_confirm_too():
    set_policy()
    chat = Chat(shirt_order().customer, confirm=True)

    assert chat.say("I want a refund for the shirt")["offer"]
    assert chat.say("yes")["refunds"][0]["status"] == "succeeded"


def test_nobody_is_told_that_it_is_done_while_the_shop_has_yet_to_do_it():
    set_policy(AUTOMATIC)
    chat = Chat(shirt_order(status="paid", gateway="manual").customer)
    chat.say("Cancel my order")

    reply = chat.say("yes")["reply"]

    assert "has not been made yet" in reply
    assert "Done" not in reply


def test_a_changed_amount_is_put_to_the_customer_again():
    set_policy(AUTOMATIC)
    chat = Chat(shirt_order(status="paid").customer)
    chat.say("Cancel my order")
    refund(amount="5.00")

    assert "$35.00" in chat.say("yes")["reply"]
    assert not Action.objects.exists()


def test_a_shipped_order_is_neither_cancelled_nor_refunded():
    set_policy(AUTOMATIC)
    chat = Chat(shirt_order(status="shipped", delivered_at=None).customer)

    assert "has already shipped" in chat.say("Cancel my order")["reply"]
    assert chat.say("yes")["refunds"] == []


@pytest.mark.parametrize("words", ["Cancel the mug", "Cancel one shirt and the mug"])
def test_cancelling_anything_but_a_whole_order_goes_to_a_person(words):
    set_policy(AUTOMATIC)
    chat = Chat(shirt_order(2, mug=True, status="paid").customer)

    assert chat.say(words)["status"] == "handed_off"
    chat.say("yes")
    assert not Action.objects.exists()
    assert not Refund.objects.exists()


def test_where_is_my_order_gives_the_tracking_number():
    order = shirt_order(status="shipped", delivered_at=None)
    Shipment.objects.create(
        order=order, shop_id="1", status="in_transit", carrier="UPS", tracking_number="1Z999"
    )

    reply = Chat(order.customer).say("Where is my order?")["reply"]

    assert "A parcel (UPS, 1Z999) is on its way." in reply
