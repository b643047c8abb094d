"""What small models write in place of an answer reaches no customer."""

import pytest

from tests.support.messages_api import Fails, Says, use
from tests.support.shop import Chat, add_order, set_policy

pytestmark = [pytest.mark.any_database, pytest.mark.usefixtures("db")]


@pytest.fixture
def chat(db):
    set_policy("window_days = 30")
    return Chat(add_order().customer)


@pytest.mark.parametrize(
    "draft",
    [
        "<notice>Your order is fine.</notice>",
        "Hello &lt;notice> there",
        'Sure. <tools> {"name": "refund", "arguments": {}} </tools>',
        '{"name": "get_order", "arguments": {"order_id": "A-8821"}}',
        "<tool_response>ok</tool_response>",
        "Done.<|im_end|>",
        "refund(order_id='A-8821')",
        "Please write it as {line_id:'1', quantity:1}.",
        "<answer>Hello</answer>",
        "Your refund remains pending.",
        "The refund for order A-8821 is still processing.",
        "You have a pending refund on this order.",
        "Your exchange is on hold.",
        "Refund status: pending",
        "I'll process this refund right away.",
        "You can return it within 60 days.",
        "There is a 15% restocking fee.",
        " ",
    ],
)
def test_it_is_withheld_and_written_again(chat, claude, draft):
    claude.will(draft, "How can I help?")

    assert chat.say("Hello")["reply"].startswith("How can I help?")
    assert [entry.content["draft"] for entry in chat.entries("reply.withheld")] == [draft.strip()]


@pytest.mark.parametrize(
    "draft",
    [
        "Write to <tools@example.com>, or see the box marked <fragile>.",
        "No refund is pending.",
        "Banks return money to a card within 5 days.",
        "You have 30 days to return it.",
    ],
)
def test_these_only_look_like_it(chat, claude, draft):
    claude.will(draft)

    assert chat.say("Hello")["reply"].startswith(draft)


@pytest.mark.parametrize("draft", [Says([]), "<notice>Hello</notice>"])
def test_the_second_time_a_person_takes_over(chat, claude, draft):
    claude.will(draft, draft)

    state = chat.say("Hello")

    assert state["reply"].startswith("A person on our team will take it from here.")
    assert "empty, or not written for a customer" in state["needs_person"]


def test_a_hand_off_needs_no_words_of_the_models(chat, claude):
    claude.will([use("hand_off", {"reason": "Asked."})], Says([]))

    assert chat.say("A person, please")["needs_person"] == "Asked."


def test_a_prompt_that_is_too_long_is_summarised_and_the_turn_goes_on(chat, claude):
    too_long = Says([], "model_context_window_exceeded")
    claude.will("First answer.", [use("find_orders", {"query": "mug"})], too_long, "Second answer.")
    chat.say("First question")

    state = chat.say("Second question")

    assert state["reply"].startswith("Second answer.")
    assert len(chat.entries("segment.started")) == 1
    sent = str(claude.requests[-1]["messages"])
    assert "<lookups>" not in sent
    assert "Today is" in sent
    assert "Second question" in sent
    assert "matched_by" in sent


@pytest.mark.parametrize(("earlier", "requests"), [([], 1), (["Hello"], 3)])
def test_if_a_summary_cannot_help_a_person_takes_over(chat, claude, earlier, requests):
    too_long = Says([], "model_context_window_exceeded")
    claude.will(*earlier, too_long, too_long, Fails(400, "asked_too_often"))
    for words in earlier:
        chat.say(words)

    assert "too long" in chat.say("A question")["needs_person"]
    assert len(claude.requests) == requests
