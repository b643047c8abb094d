"""Long conversations, spent budgets and erasure, with the log as the only memory."""

import json

import pytest

from audit import log
from orders.models import Refund
from support_agent.conversations import intake, runner
from support_agent.conversations.models import Conversation
from support_agent.evals.replay import Recording
from tests.conversations.test_runs import refund_of
from tests.support.factories import lines
from tests.support.messages_api import Fails, text, thinking, use
from tests.support.shop import Chat, add_order, deliver, later, set_policy, signed_in, work

LOOK = {"order_id": "A-8821"}
REQUEST = {**LOOK, "customer_id": "U-117", "reason": "damaged", "everything": True}


@pytest.fixture
def chat(db):
    set_policy()
    return Chat(add_order(lines=lines("41.50", "20")).customer)


def checks(chat):
    return [step.check for step in Recording(Conversation.objects.get(pk=chat.id)).steps()]


@pytest.mark.any_database
def test_over_100_turns_requests_stay_bounded_and_a_refund_of_turn_2_is_known(chat, claude):
    add_order(id="B-2")
    claude.will("Hello.", [refund_of("1")], "I have refunded 41.50 USD.")
    chat.say("Hello, it is about a gift.")
    chat.say("Refund item 1")
    for turn in range(3, 100):
        if turn % 5 == 0:
            claude.will([thinking("Hm"), use("get_order", {"order_id": "B-2"})])
        claude.will([thinking("Hm"), text(f"Answer {turn}. {'Words. ' * 100}")])
        intake.add_message(chat.id, f"Question {turn}. {'Words. ' * 100}")
        runner.work_on(chat.id)
    claude.will("Yes, I have refunded 41.50 USD on A-8821.")

    assert chat.say("Did you refund me?")["reply"].startswith("Yes, I have refunded 41.50")

    sizes = [len(json.dumps(request)) for request in claude.requests]
    assert max(sizes) < 65_000 < sum(len(json.dumps(e.content)) for e in chat.entries()) / 5
    last = str(claude.requests[-1]["messages"])
    assert f"{Refund.objects.get().pk}: 41.50 USD on order A-8821, succeeded" in last
    assert ["about a gift" in last, "Question 99." in last, "Question 3." in last] == [1, 1, 0]
    assert len(chat.entries("segment.started")) > 2
    assert (len(chat.entries("message.received")), set(checks(chat))) == (100, {"matches"})


def test_a_summary_keeps_decisions_and_open_questions_but_no_withheld_reply(chat, claude, settings):
    quote = use("quote_refund", {**LOOK, "reason": "other", "everything": True})
    claude.will([quote], "It is 987.00.", "Shall I?", Fails(400, "bad"), "Well", "It is 61.50 USD.")
    chat.say("How much?")
    chat.say("Do you ship to Mars?")
    settings.BUDGETS = {"max_context": 1}
    chat.say("Hello?")

    assert chat.say("How much again?")["reply"].startswith("It is 61.50 USD.")

    summary = chat.entries("segment.started")[-1].content["summary"]
    assert "amount 61.50, currency USD, decision allow" in summary["decisions"][0]
    assert (summary["open_questions"], summary["ids"]) == (
        ["Do you ship to Mars?"],
        ["A-8821", "U-117"],
    )
    assert "It is 987.00" not in str(claude.requests[-2:])


def test_an_offer_of_the_rules_outlives_a_summary(chat, settings):
    settings.BUDGETS = {"max_context": 1}
    chat.say("Refund everything on A-8821")
    assert chat.say("yes")["refunds"][0]["amount"] == "61.50"
    assert len(chat.entries("segment.started")) == 1


def test_a_model_that_repeats_one_lookup_for_ever_is_stopped(chat, claude):
    claude.will(*[[use("get_order", LOOK)] for _ in range(9)])
    state = chat.say("Where is it?")
    assert (state["status"], len(claude.requests)) == ("handed_off", 3)
    assert "kept repeating" in state["needs_person"]
    assert "status delivered" in state["findings"][0]
    assert "Found so far" in signed_in("staff").get(f"/conversations/{chat.id}").text


def test_a_reason_that_quotes_the_model_can_always_be_stored(chat, claude):
    claude.will(*[[use("a\x00b", {})] for _ in range(3)])
    assert chat.say("Hi")["needs_person"].endswith("the same call to ab.")


def test_with_the_days_tokens_spent_only_structured_requests_go_on(chat, claude, settings, hook):
    settings.TOKENS_PER_DAY = 200
    claude.will("One", "Two", "Tomorrow")
    assert [Chat().say("Hi")["status"] for _ in "123"] == ["answered", "answered", "handed_off"]
    assert "200 tokens are used up" in chat.say("Hi")["needs_person"]
    deliver(hook, "refund.requested", REQUEST)
    work()
    assert (Refund.objects.get().status, len(claude.requests)) == ("succeeded", 2)
    with later(days=1):
        assert chat.say("Hi")["reply"].startswith("Tomorrow")


def test_with_the_provider_down_only_structured_requests_go_on(chat, claude, hook):
    claude.will(*[Fails(529, "overloaded_error", {"retry-after": "0"})] * 6)
    assert "overloaded" in chat.say("Refund it")["needs_person"]
    deliver(hook, "refund.requested", REQUEST)
    work()
    assert (Refund.objects.get().status, set(checks(chat))) == ("succeeded", {"matches"})


def test_after_erasure_the_conversation_goes_on_and_replay_shows_the_gap(chat, claude):
    claude.will([thinking("Hm"), refund_of("1")], "Done, Mimi.", "Your refund has been paid.")
    chat.say("I am Mimi")
    personal = [entry.seq for entry in chat.entries() if not entry.kind.startswith("refund.")]
    log.erase(chat.id, personal, {})
    log.record(chat.id, "review.flagged", {"to": ["anything"]})

    assert chat.say("Was it paid?")["reply"].startswith("Your refund has been paid.")

    assert "Mimi" not in str(claude.requests[-1])
    assert checks(chat) == ["erased", "erased", "matches"]
    assert "has been erased" in signed_in("staff").get(f"/conversations/{chat.id}").text
