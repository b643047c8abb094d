import json
from uuid import uuid4

import pytest
from django.core.management import CommandError

from audit import log
from support_agent.conversations import intake, runner
from tests.conversations.test_runs import refund_of
from tests.support.factories import lines
from tests.support.messages_api import Fails, Says, text, thinking, use
from tests.support.shop import Chat, add_order, every_stored_text, set_policy, triggers_off, user

LOOK = {"order_id": "A-8821"}
DONE = "I have refunded 10.00 USD."


@pytest.fixture
def chat(db, claude):
    set_policy()
    chat = Chat(add_order(lines=lines("10", "20")).customer)
    claude.will([thinking("Hm"), use("get_order", LOOK)], "Which item?", [refund_of("1")], DONE)
    chat.say("Refund something")
    chat.say("Item 1")
    return chat


def changes(printed):
    return [line for line in json.loads(printed)["diff"][2:] if line[0] in "+-"]


def test_every_request_is_rebuilt_and_matches_its_hash(chat, claude, run):
    runner.finish(intake.add_call(chat.id, intake.clean_call("get_order", LOOK), by=user()))
    claude.will(
        Fails(500, "api_error", {"retry-after": "0"}), Says([text("We")], "max_tokens"), "Bye"
    )
    chat.say("Thanks")
    printed = run("replay", chat.id).splitlines()
    assert printed[2] == "   3  matches  claude-sonnet-5-6: refund"
    assert (printed[-1], len(claude.requests)) == ("7 of 7 requests match.", 7)


def test_a_changed_entry_shows_in_the_requests_that_came_after_it(chat, run):
    with triggers_off() as cursor:
        cursor.execute("UPDATE audit_body SET content = replace(content, 'Which item', 'Any item')")
    with pytest.raises(CommandError, match="step 3 is not the one that was sent"):
        run("replay", chat.id)


def test_a_rerun_uses_recorded_results_writes_nothing_and_prints_a_diff(
    chat, claude, run, tmp_path
):
    before, prompt = every_stored_text(), tmp_path / "prompt.txt"
    prompt.write_text("Be generous.")
    claude.will(
        [refund_of("1", note="Other words"), refund_of("2")], "I have refunded 30.00.", DONE
    )
    claude.requests.clear()

    printed = run("replay", chat.id, "--from", 3, "--instructions", prompt, "--json")

    assert [line.split(" {")[0] for line in changes(printed)] == [
        *("-call: refund", "+call: refund", "+call: refund"),
        "+error: refund: tool_error: The conversation never made this call, so a replay has no "
        "result for it.",
        "+withheld: I have refunded 30.00.",
    ]
    assert {request["system"] for request in claude.requests} == {"Be generous."}
    assert every_stored_text() == before
    # Thinking was signed for the old instructions, so it was dropped.
    assert claude.refusals.pop() == "this `thinking` block is bound to a different conversation"


def test_a_rerun_may_not_claim_a_refund_that_only_the_recording_made(chat, claude, run):
    claude.will(DONE, "Shall I?")
    assert f"+withheld: {DONE}" in changes(run("replay", chat.id, "--from", 3, "--json"))


def test_another_model_reruns_every_turn(chat, run):
    diff = changes(run("replay", chat.id, "--model", "rules", "--json"))
    assert {"-answer: Which item?", f"-answer: {DONE}"} < set(diff)
    assert not any("customer:" in line for line in diff)


def test_a_search_in_other_words_gets_the_recorded_one(db, claude, run):
    chat = Chat(add_order().customer)
    claude.will([use("find_orders", {"query": "headphones"})], [use("get_order", LOOK)], "Here")
    chat.say("Where are my headphones?")
    diff = changes(run("replay", chat.id, "--model", "rules", "--json"))
    assert diff[-1].startswith("+answer: Order A-8821 (Wireless headphones) was delivered")


@pytest.mark.parametrize("step", [1, 3])
def test_the_same_planner_gives_the_same_conversation(db, run, step):
    set_policy()
    chat = Chat(add_order().customer)
    chat.say("Where is A-8821?")
    runner.finish(intake.add_call(chat.id, intake.clean_call("get_order", LOOK), by=user()))
    for message in ("Refund it", "yes", "Where is A-8821?", "I want a person"):
        chat.say(message)
    assert run("replay", chat.id, "--from", step).endswith("The rerun is the same.\n")


def test_what_cannot_be_replayed_is_refused_with_its_cause(chat, run):
    for arguments, cause in [
        ([uuid4()], "no conversation"),
        ([chat.id, "--from", 0], "the conversation has 4"),
        ([chat.id, "--model", "gpt"], "Unknown model"),
        ([chat.id, "--instructions", "missing.txt"], "Cannot read"),
    ]:
        with pytest.raises(CommandError, match=cause):
            run("replay", *arguments)
    log.erase(chat.id, range(100), {})
    assert run("replay", chat.id).endswith("0 of 4 requests match. 4 were erased.\n")
    with pytest.raises(CommandError, match="Step 2 was erased"):
        run("replay", chat.id, "--from", 2)
