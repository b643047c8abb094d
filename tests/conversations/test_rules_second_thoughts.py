"""Customers correct themselves, ask in between and add things. The rules keep up, or ask."""

import pytest

from orders.models import Action, Refund
from tests.conversations.test_rules_understanding import (
    KITCHEN,
    chat_about,
    nothing_was_done,
    offer_in,
)
from tests.support.actions import AUTOMATIC, add_catalogue, shirt_order
from tests.support.factories import LineFactory
from tests.support.shop import add_order, set_policy

KETTLE, LAMP = "1 × Electric kettle", "1 × Desk lamp"
RETURN = "I want to return the kettle"

pytestmark = pytest.mark.any_database


@pytest.fixture(autouse=True)
def policy(db):
    set_policy(f"window_days = 30\n{AUTOMATIC}")


@pytest.fixture
def two_unshipped():
    add_order(id="B-200", status="paid", delivered_at=None, lines=KITCHEN)
    return chat_about(shirt_order(status="paid"))


def after(chat, messages):
    return [chat.say(message) for message in messages][-1]


@pytest.mark.parametrize("words", ["stop", "never mind", "No, I don't want to cancel anything"])
def test_calling_it_off_ends_the_requests_that_were_waiting_too(two_unshipped, words):
    assert after(two_unshipped, ["Cancel A-8821 and B-200", words])["offer"] is None
    two_unshipped.say("ok")
    assert nothing_was_done()


@pytest.mark.parametrize(
    "messages",
    [
        ["Cancel order B-200, not A-8821"],
        ["Where is order A-8821?", "Cancel my other order"],
        ["Cancel order A-8821", "No, I meant B-200"],
        ["Where is order B-200?", "Ok, please cancel my order"],
        ["Where is order B-200?", "cancel"],
    ],
)
def test_the_order_that_is_meant_is_offered_and_no_other(two_unshipped, messages):
    assert "Cancel order B-200" in offer_in(after(two_unshipped, messages))
    assert two_unshipped.say("yes")["offer"] is None
    assert Action.objects.get().order.shop_id == "B-200"


@pytest.mark.parametrize(
    ("messages", "offered"),
    [
        ([RETURN, "How long do I have to return things?", "yes"], KETTLE),
        ([RETURN, "thanks", "yes"], KETTLE),
        ([RETURN, "No, the lamp"], LAMP),
        (["The box was ripped open and the kettle is smashed"], "Reason: damaged"),
        ([f"{RETURN}. Store credit is fine."], "as store credit"),
        ([f"{RETURN}. I don't want store credit."], "to your card"),
        ([RETURN, "It is on order A-8821"], KETTLE),
        ([f"{RETURN}. It is not damaged or broken, I just don't like it."], "changed mind"),
        ([f"{RETURN}, it doesn't work with my decor"], "changed mind"),
    ],
)
def test_the_offer_that_stands_is_the_right_one(messages, offered):
    assert offered in offer_in(after(chat_about(add_order(lines=KITCHEN)), messages))


@pytest.mark.parametrize(
    "messages",
    [
        [RETURN, "I also want to return the lamp"],
        [RETURN, "and the lamp too"],
        ["I want to return the lamp. The kettle is broken."],
    ],
)
def test_a_second_item_is_not_lost(messages):
    after(chat_about(add_order(lines=KITCHEN)), [*messages, "yes", "yes"])

    assert sorted(Refund.objects.values_list("amount", flat=True)) == [3000, 4500]


@pytest.mark.parametrize(
    "words",
    [
        "The headphones came but the cable is missing",
        "I want a refund for the case that came with the headphones",
        "I want to return the headphones, I only want $20 back",
    ],
)
def test_a_part_of_an_item_or_of_its_price_is_not_offered_as_the_whole(words):
    assert chat_about(add_order()).say(words)["offer"] is None


@pytest.mark.parametrize(
    "words", ["I ordered 3 kettles and want to return 1", f"{RETURN}, it is all scratched"]
)
def test_a_quantity_in_doubt_is_asked_for(words):
    chat = chat_about(add_order(lines=[LineFactory(name="Electric kettle", quantity=3)]))

    assert "How many" in chat.say(words)["reply"]
    assert KETTLE in offer_in(chat.say("1"))


def test_how_it_fits_is_not_the_size_that_is_wanted():
    add_catalogue()

    state = chat_about(shirt_order()).say("The shirt is a bit small, can I exchange it?")

    assert "What would you like in place of Shirt?" in state["reply"]


def test_both_addresses_are_changed_once_each():
    chat = chat_about(shirt_order(status="paid"))
    asked = "Please change the address on my order and my account"

    state = after(chat, [asked, "7 Oak Avenue, Denver, CO 80202", "yes", "yes"])

    assert [each["kind"] for each in state["actions"]] == [
        "change_address",
        "change_default_address",
    ]
    assert state["reply"].startswith("Thank you for confirming.")


def test_an_answer_that_did_not_help_brings_a_person():
    state = after(chat_about(add_order()), ["Where is my order?", "That didn't help"])

    assert state["status"] == "handed_off"


def test_a_request_that_the_rules_cannot_serve_is_not_passed_over():
    reply = chat_about(add_order()).say("Where is my order? Also please delete my account.")[
        "reply"
    ]

    assert "was delivered" in reply
    assert "Talk to a person" in reply
