"""The rules planner acts on what it understood, and on nothing else."""

import pytest

from orders.models import Action, Refund, Shipment
from support_agent.conversations import intake
from tests.support.actions import AUTOMATIC, add_catalogue, shirt_order
from tests.support.factories import LineFactory, days_ago
from tests.support.shop import Chat, add_order, fresh, refund, set_policy, work

KITCHEN = [
    LineFactory(id="1", name="Desk lamp", unit_price="30.00"),
    LineFactory(id="2", name="Electric kettle", unit_price="45.00"),
]

pytestmark = [pytest.mark.any_database, pytest.mark.usefixtures("db")]


@pytest.fixture(autouse=True)
def policy(db):
    set_policy(f"window_days = 30\n{AUTOMATIC}")


def chat_about(order, confirm=True):
    return Chat(order.customer, confirm=confirm)


def offer_in(state):
    return state["offer"]["text"] if state["offer"] else ""


def nothing_was_done():
    return not (Refund.objects.exists() or Action.objects.exists())


@pytest.mark.parametrize(
    "words",
    [
        "Cancel my newsletter",
        "please cancel my gym plan",
        "I want to close my account",
        "What is your refund policy?",
        "Is there a fee if I cancel?",
        "I'd like to return the blender",
        "I want to return the wireless mouse",
        "I bought a toaster last week. I want to return it.",
        "I don't want a refund",
        "Cancel my return",
        "You charged me twice",
        "I want compensation for the headphones",
        "purple monkey dishwasher",
        "A-8821",
    ],
)
@pytest.mark.parametrize("status", ["paid", "delivered"])
def test_other_messages_get_no_offer_and_no_status_line(words, status):
    chat = chat_about(add_order(status=status))

    state = chat.say(words)

    assert state["offer"] is None
    assert "(Wireless headphones)" not in state["reply"]
    assert chat.say("yes")["offer"] is None
    assert nothing_was_done()


def test_what_is_not_understood_gets_one_question_with_choices_and_then_a_person():
    chat = chat_about(add_order())

    first, second = chat.say("purple monkey dishwasher"), chat.say("zib zab")

    assert first["status"] == "answered"
    assert "2. Return something for a refund" in first["reply"]
    assert second["status"] == "handed_off"


@pytest.mark.parametrize(("choice", "reply"), [("1", "was delivered"), ("6", "A person on our")])
def test_a_choice_is_made_by_its_number(choice, reply):
    chat = chat_about(add_order())
    chat.say("purple monkey dishwasher")

    assert reply in chat.say(choice)["reply"]


@pytest.mark.parametrize(
    "words",
    [
        "I love the lamp but the kettle is faulty",
        "The lamp is great. The kettle stopped working, so I want a refund.",
        "I ordered a lamp and a kettle. The kettle is broken. Please refund it.",
    ],
)
def test_the_faulty_item_is_offered_and_not_the_one_that_is_liked(words):
    offer = offer_in(chat_about(add_order(lines=KITCHEN)).say(words))

    assert "Refund 1 × Electric kettle, $45.00" in offer
    assert "Reason: defective" in offer


def test_of_a_parcel_with_one_item_missing_only_that_is_offered():
    chat = chat_about(add_order(lines=KITCHEN))

    offer = offer_in(chat.say("The parcel came with the lamp, but the kettle is missing from it."))

    assert "Refund 1 × Electric kettle, $45.00" in offer
    assert "Reason: not received" in offer


def test_a_parcel_that_never_came_is_not_refunded_as_a_change_of_mind():
    words = "It says delivered, but there is no sign of it anywhere. I want my money back."

    assert "Reason: not received" in offer_in(chat_about(add_order()).say(words))


def test_it_asks_which_when_the_message_lists_two_items_and_returns_one():
    chat = chat_about(add_order(lines=KITCHEN))

    assert chat.say("I bought a lamp and a kettle. I want to return it.")["offer"] is None
    assert "1 × Electric kettle" in offer_in(chat.say("2"))


def test_the_reason_for_a_fault_is_asked_for_and_not_guessed():
    chat = chat_about(add_order(lines=KITCHEN))

    assert "What is wrong with it?" in chat.say("There is something wrong with the kettle")["reply"]
    assert "Reason: damaged" in offer_in(chat.say("1"))


@pytest.mark.parametrize("confirm", [False, True])
@pytest.mark.parametrize(
    ("messages", "sku"),
    [
        (["Can I exchange the shirt for a large?"], "SHIRT-L"),
        (["The shirt is too small. I'd like to swap it for size XL."], "SHIRT-XL"),
        (["I need a different size of the shirt", "S"], "SHIRT-S"),
        (["I need a different size of the shirt", "2"], "SHIRT-L"),
        (["The shirt arrived torn, please send a replacement"], "SHIRT-M"),
        (["My shirt is damaged. I want a replacement, not a refund."], "SHIRT-M"),
        (["The shirt arrived torn", "I would rather have a replacement"], "SHIRT-M"),
    ],
)
def test_an_exchange_or_a_replacement_is_never_a_refund(messages, sku, confirm):
    add_catalogue()
    chat = chat_about(shirt_order(mug=True), confirm)
    for message in messages:
        chat.say(message)
    assert nothing_was_done()

    [action] = chat.say("Yes that's fine")["actions"]

    assert action["kind"] == "exchange"
    assert Action.objects.get().lines.get().sku == sku


def test_an_exchange_of_something_that_is_not_in_the_catalogue_goes_to_a_person():
    state = chat_about(shirt_order()).say("Can I exchange the shirt for a large?")

    assert "not in the catalogue" in state["needs_person"]
    assert state["offer"] is None


def test_a_sold_out_size_is_refused_with_what_there_is():
    add_catalogue()

    reply = chat_about(shirt_order()).say("Please exchange the shirt for an XXL")["reply"]

    assert "is not available" in reply
    assert "SHIRT-L" in reply


@pytest.mark.parametrize("confirm", [False, True])
@pytest.mark.parametrize(
    "messages",
    [
        ["Please change the delivery address to 7 Oak Avenue, Denver, CO 80202"],
        ["I gave you the wrong address for A-8821", "7 Oak Avenue\nDenver CO 80202\nUSA"],
    ],
)
def test_an_orders_address_is_changed_after_a_yes(messages, confirm):
    order = shirt_order(status="paid")
    chat = chat_about(order, confirm)
    for message in messages:
        chat.say(message)
    assert fresh(order).shipping_address["city"] == "Portland"

    chat.say("yes")

    assert fresh(order).shipping_address == {
        **{"name": "Maya Chen", "line1": "7 Oak Avenue", "city": "Denver"},
        **{"region": "CO", "postal_code": "80202", "country": "US"},
    }


def test_the_default_address_is_changed_and_no_order():
    order = shirt_order(status="paid")
    chat = chat_about(order)
    chat.say("I have moved. Please update my default address to 7 Oak Avenue, Denver, 80202.")
    chat.say("yes")

    assert fresh(order.customer).address["city"] == "Denver"
    assert fresh(order).shipping_address["city"] == "Portland"


def test_an_address_that_cannot_be_read_is_asked_for_once():
    chat = chat_about(shirt_order(status="paid"))

    assert "What is the new address?" in chat.say("Change my delivery address")["reply"]
    assert chat.say("the blue house by the mill")["status"] == "handed_off"


def test_a_shipped_order_is_not_asked_an_address_for():
    chat = chat_about(shirt_order(status="shipped", delivered_at=None))

    assert "already shipped" in chat.say("Change my delivery address")["reply"]


def test_a_refunds_status_comes_from_the_ledger():
    order = add_order()
    refund()

    reply = chat_about(order).say("Where is my refund?")["reply"]

    assert reply.startswith("The refund of 79.00 USD for order A-8821 has been paid.")


def test_a_refund_that_is_not_on_record_goes_to_a_person():
    state = chat_about(add_order()).say("Where is my refund?")

    assert "no record of a refund" in state["reply"]
    assert state["status"] == "handed_off"


def test_a_question_about_the_policy_is_answered_from_it():
    state = chat_about(add_order()).say("How long do I have to return things?")

    assert "30 days" in state["reply"]
    assert state["status"] == "answered"


def test_a_question_that_nothing_answers_is_not_answered():
    state = chat_about(add_order()).say("Do you ship to Norway?")

    assert "I do not know" in state["reply"]
    assert state["status"] == "handed_off"


@pytest.mark.parametrize(
    "words",
    [
        "agent please",
        "human",
        "I was charged twice for this order",
        "My parcel is lost, it never arrived",
        "Where is my order? The tracking page has been stuck for ten days.",
        "Is the warranty still valid, can you repair it?",
    ],
)
def test_these_go_straight_to_a_person(words):
    state = chat_about(add_order(status="shipped", delivered_at=None)).say(words)

    assert state["status"] == "handed_off"


def test_an_overdue_parcel_gets_a_person_as_well_as_its_status():
    order = add_order(status="shipped", delivered_at=None)
    Shipment.objects.create(order=order, shop_id="1", status="in_transit", expected_at=days_ago(3))

    state = chat_about(order).say("Where is my order?")

    assert "is on its way" in state["reply"]
    assert "overdue" in state["needs_person"]


def test_a_long_thank_you_is_only_that():
    thanks = "Thank you so much for sorting out my refund so quickly, I really appreciate it!"

    state = chat_about(add_order()).say(thanks)

    assert state["reply"].startswith("You are welcome.")
    assert state["tool_calls"] == []


@pytest.mark.parametrize("confirm", [False, True])
def test_a_question_and_a_change_in_one_message_are_both_served(confirm):
    add_order(id="B-200", status="shipped", delivered_at=None, lines=KITCHEN)
    chat = chat_about(shirt_order(status="paid"), confirm)

    reply = chat.say("Please cancel order A-8821, and where is order B-200?")["reply"]

    assert "Order B-200 (Desk lamp, Electric kettle) has shipped" in reply
    assert "Cancel order A-8821" in reply


@pytest.mark.parametrize("confirm", [False, True])
@pytest.mark.parametrize(("first_answer", "cancelled"), [("yes", 1), ("no", 0)])
def test_two_changes_in_one_message_each_get_their_own_yes(confirm, first_answer, cancelled):
    kitchen = add_order(id="B-200", lines=KITCHEN)
    chat = chat_about(shirt_order(status="paid"), confirm)
    first = chat.say("Cancel order A-8821. Also, I want to return the kettle from B-200.")
    assert "your other request" in first["reply"]

    second = chat.say(first_answer)
    assert "Electric kettle" in second["reply"]
    assert Action.objects.count() == cancelled
    assert not kitchen.refunds.exists()

    chat.say("yes")
    assert kitchen.refunds.get().amount == 4500


def test_items_of_two_orders_are_returned_one_after_the_other():
    add_order(id="B-200", lines=KITCHEN)
    chat = chat_about(add_order())
    chat.say("I'd like to return the electric kettle and the headphones")
    chat.say("yes")
    chat.say("yes")

    assert sorted(Refund.objects.values_list("amount", flat=True)) == [4500, 7900]


def test_a_second_yes_that_was_sent_before_the_second_offer_agrees_to_nothing():
    kitchen = add_order(id="B-200", lines=KITCHEN)
    chat = chat_about(shirt_order(status="paid"))
    chat.say("Cancel order A-8821. Also, I want to return the kettle from B-200.")
    intake.add_message(chat.id, "yes")
    intake.add_message(chat.id, "yes")
    work()

    assert not kitchen.refunds.exists()
    assert "Electric kettle" in offer_in(chat.state)
    assert Action.objects.count() == 1


def test_staff_are_told_of_a_second_request_beside_the_one_for_them():
    state = chat_about(add_order()).say(
        "I want to return the headphones. Also I was charged twice."
    )

    assert "a charge" in state["needs_person"]
    assert "return the headphones" in state["needs_person"]


@pytest.mark.parametrize("answer", ["yes, cancel it", "that's fine", "ok great, thanks"])
def test_words_that_may_mean_something_else_are_no_yes_to_a_refund(answer):
    chat = chat_about(add_order())
    chat.say("I want to return the headphones")
    chat.say(answer)

    assert nothing_was_done()


def test_a_pasted_list_goes_to_a_person_unread():
    state = chat_about(add_order()).say("\n".join(f"1 mug {n % 10}" for n in range(1000)))

    assert "too long" in state["needs_person"]
    assert [call["name"] for call in state["tool_calls"]] == ["hand_off"]
