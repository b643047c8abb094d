"""A policy that asks for a picture of the damage."""

import re

import pytest

from orders import approvals, policies
from orders.backtest import backtest
from orders.models import Action, Denial, Refund
from orders.policy.format import parse_policy
from orders.policy.terms import PHOTO_NEEDED
from support_agent.conversations import intake, photos, runner, staff_replies
from tests.support import actions
from tests.support.messages_api import Says, text, use
from tests.support.pictures import Thread, differences, picture
from tests.support.shop import LIMITS, add_order, codes, denial, refund, set_policy, user

pytestmark = [pytest.mark.usefixtures("db"), pytest.mark.any_database]

AUTOMATIC = f'[replies]\nemail = "automatic"\n{actions.AUTOMATIC}'
RULE = '[[rules]]\nname = "Show us"\nwhen = { reason = "damaged" }\nphoto = true\n'
CLAIM = "Order A-8821 arrived damaged, please refund everything"
DAMAGED = {"order_id": "A-8821", "reason": "damaged", "everything": True}


@pytest.fixture
def customer(db):
    set_policy(AUTOMATIC + RULE)
    actions.add_catalogue()
    return actions.shirt_order().customer


def press(thread, name, arguments):
    intake.add_button(thread.id, "It is torn", intake.clean_call(name, arguments))
    runner.work_on(thread.id)


@pytest.mark.parametrize("channel", ["chat", "email"])
@pytest.mark.parametrize("words", ["Here you are", "Ok", "The torn shirt of order A-8821"])
def test_the_customer_is_asked_for_a_picture_and_the_request_goes_on(customer, channel, words):
    thread = Thread(channel, customer)

    assert thread.say(CLAIM).startswith(PHOTO_NEEDED.text)
    assert thread.row.offer_id == ""
    assert thread.say(words, picture()).startswith("Refund 1 × Shirt")
    thread.agree()

    assert Refund.objects.get().status == "succeeded"
    assert "has_photo" in codes(Refund.objects.get())
    assert not Denial.objects.exists()
    assert differences() == []


def test_the_request_outlasts_other_words_and_a_persons_reply(customer):
    thread = Thread("chat", customer)
    thread.say(CLAIM)
    thread.say("One moment")
    staff_replies.write(thread.id, "A picture of the seam will do.", by=user())

    assert thread.say("There", picture()).startswith("Refund 1 × Shirt")


def test_a_picture_that_comes_first_counts_and_a_second_keeps_the_offer(customer):
    thread = Thread("chat", customer)
    assert thread.say("Look", picture()).startswith("Thank you for the picture")
    offer = thread.say(CLAIM)

    assert thread.say("And the back", picture("blue")) == offer
    assert "has been paid" in thread.agree()
    assert thread.say("One more", picture()).startswith("Thank you for the picture")


def test_a_picture_that_is_waiting_behind_the_claim_ends_in_an_offer(customer):
    thread = Thread("email", customer)
    intake.add_message(thread.id, CLAIM, via=thread.via)

    thread.say("I forgot this", picture())

    assert "has been paid" in thread.agree()


def test_a_picture_with_a_refusal_makes_no_offer(customer):
    thread = Thread("chat", customer)
    thread.say(CLAIM)

    thread.say("I do not want a refund after all", picture())

    assert thread.row.offer_id == ""


def test_a_picture_never_brings_the_customer_an_offer_made_to_staff(customer):
    thread = Thread("chat", customer)
    intake.add_aside(thread.id, CLAIM, by=user())
    runner.work_on(thread.id)

    assert thread.say("Look", picture()).startswith("Thank you for the picture")


def test_a_buttons_exchange_goes_on_with_no_model(customer, claude):
    thread = Thread("chat", customer)
    press(thread, "exchange", actions.swap("M", reason="damaged"))
    assert thread.told[0].startswith(PHOTO_NEEDED.text)

    assert "replace 1 × Shirt" in thread.say("Here", picture())
    thread.agree()

    assert Action.objects.get().status == "succeeded"
    assert claude.requests == []
    assert differences() == []


def test_a_model_is_refused_until_the_picture_comes_and_never_sees_it(customer, claude):
    call = Says([use("refund", DAMAGED)])
    claude.script = [
        call,
        Says([text("Could you send a picture?")]),
        Says([use("refund", DAMAGED)]),
    ]
    thread = Thread("chat", customer)

    thread.say(CLAIM)
    assert "photo_needed" in str(claude.requests[1]["messages"][-1])
    thread.say("Here", picture())

    assert "make it again" in str(claude.requests[2]["messages"][-2])
    assert "image" not in str(claude.requests[2]["messages"])
    assert "has been paid" in thread.agree()


def test_a_picture_serves_one_order(customer):
    actions.shirt_order(2, id="A-9000")
    thread = Thread("chat", customer)
    thread.say("One shirt of order A-9000 is torn", picture())
    thread.agree()
    assert "Refund 1 × Shirt" in thread.say("One more shirt of order A-9000 is torn")

    assert thread.say(CLAIM).startswith(PHOTO_NEEDED.text)
    assert "A-8821" in thread.say("Here", picture("blue"))
    assert thread.row.offer_id


def test_a_conversation_with_no_room_for_a_picture_goes_to_a_person(customer, monkeypatch):
    monkeypatch.setattr(photos, "MAX_IN_CONVERSATION", 1)
    actions.shirt_order(id="A-9000")
    thread = Thread("chat", customer)
    thread.say("The shirt of order A-9000 is torn", picture())
    thread.agree()

    assert "A person has to approve" in thread.say(CLAIM)


def test_where_no_picture_can_be_sent_a_person_decides(customer):
    actions.shirt_order(id="A-9000")

    made = refund(reason="damaged")
    swap = actions.act("exchange", actions.swap("M", reason="damaged", order_id="A-9000"))

    assert (made.status, codes(made)) == ("needs_approval", ["no_photo"])
    assert (swap.status, codes(swap)) == ("needs_approval", ["no_photo"])


def test_no_picture_is_asked_for_what_is_denied_unsent_or_not_damaged(customer):
    set_policy(f"window_days = 0\n{AUTOMATIC}{RULE}")
    assert "window" in Thread("chat", customer).say(CLAIM)
    error = denial(reason="damaged")
    assert "no_photo" not in codes(
        approvals.override(error["denial_id"], by=user("approver"), comment="Seen.")
    )

    set_policy(AUTOMATIC + RULE)
    add_order(id="A-1", status="paid", delivered_at=None)
    add_order(id="A-2")
    assert refund("A-1", reason="damaged").status == "succeeded"
    assert refund("A-2").status == "succeeded"


def test_a_backtest_shows_who_would_have_been_asked_or_held(customer):
    set_policy(AUTOMATIC)
    for number, pictures in (("A-1001", []), ("A-1002", [picture()])):
        thread = Thread("chat", add_order(id=number, customer__id=number).customer)
        thread.say(CLAIM.replace("A-8821", number), *pictures)
        thread.agree()
    refund(reason="damaged")

    result = backtest(parse_policy(RULE + LIMITS))

    assert result.requests == 3
    assert [change.now for change in result.changes] == ["ask for a picture", "hold"]


def test_the_examples_commented_samples_are_valid():
    policy = parse_policy(re.sub(r"(?m)^# (?=\[|\w+ = )", "", policies.example()))

    assert policy.rules[0].photo
    assert len(policy.shop.hours) == 5
    assert policy.replies.email == "automatic"
