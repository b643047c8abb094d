"""The adapter, through the real SDK. The fixture fails any test whose request was refused."""

import anthropic
import pytest

from support_agent.agent import Agent, Tool
from support_agent.llm import ModelError, Request, load_model
from support_agent.llm.types import UserMessage
from tests.agent.test_loop import outcomes
from tests.support.messages_api import Fails, Says, text, thinking, use

SCHEMA = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
HELLO = Request("Be brief.", [], [UserMessage("Hello")])
AT_ONCE = {"retry-after": "0"}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def agent(claude, paid):
    return Agent("anthropic", [Tool("pay", "Pays.", SCHEMA, lambda amount: paid.append(amount))])


def test_a_reply_streams_and_names_its_model_request_and_tokens(claude):
    claude.will([thinking("Hm."), text("Hello there")])
    pieces = []
    reply = load_model("anthropic").respond(HELLO, pieces.append)
    # The empty ones are thinking, during which the turn's time can run out too.
    assert pieces == ["", "", "", "Hello", " there"]
    assert (reply.text, reply.thinking) == ("Hello there", "Hm.")
    assert (reply.model, reply.request_id) == ("claude-sonnet-5-6", "req_1")
    assert (reply.input_tokens, reply.output_tokens) == (100, 20)
    assert claude.requests[0]["cache_control"] == {"type": "ephemeral"}


def test_thinking_goes_back_as_it_came_and_history_only_grows(claude, agent):
    redacted = {"type": "redacted_thinking", "data": "opaque"}
    claude.will(
        [thinking(), redacted, use("pay", {"amount": 1})], [thinking("x"), text("Ok")], "Bye"
    )
    agent.run("Again", agent.run("Pay"))
    first, second, third = (request["messages"] for request in claude.requests)
    assert (second[:1], third[:3]) == (first, second)
    assert [block["type"] for block in second[1]["content"]] == [
        "thinking",
        redacted["type"],
        "tool_use",
    ]
    assert second[1]["content"][1] == redacted


def test_three_calls_with_one_invalid_get_three_results_in_one_message(claude, agent, paid):
    claude.will([use("pay", {"amount": 1}), use("pay", {}), use("pay", {"amount": 3})], "Done")
    agent.run("Pay")
    results = claude.requests[1]["messages"][-1]["content"]
    assert [block["is_error"] for block in results] == [False, True, False]
    assert paid == [1, 3]


@pytest.mark.parametrize(
    "arguments",
    ['{"amount": NaN}', '{"amount": 1e999}', '{"amount": 12', "[1]", '{"amount": "\\ud800"}'],
)
def test_malformed_arguments_come_back_as_the_models_mistake(claude, agent, paid, arguments):
    claude.will([use("pay", arguments)], "Sorry")
    context = agent.run("Pay")
    assert (paid, outcomes(context)[0]["error"]["kind"]) == ([], "invalid_input")
    assert context.result.text == "Sorry"


@pytest.mark.parametrize(
    "stop", ["max_tokens", "schema_enforcement_failed", None, "new", "end_turn"]
)
def test_calls_run_only_on_the_stop_reason_tool_use(claude, agent, paid, stop):
    claude.will(Says([use("pay", {"amount": 12})], stop), "Done")
    assert (agent.run("Pay").result.text, paid) == ("Done", [])
    first, second = claude.requests
    assert (second["messages"], second["max_tokens"]) == (
        first["messages"],
        2 * first["max_tokens"],
    )


def test_replies_that_stay_incomplete_end_with_a_person(claude, agent):
    claude.will(*[Says([text("Well")], "max_tokens")] * 9)
    assert (agent.run("Hi").result.status, len(claude.requests)) == ("handed_off", 3)


@pytest.mark.parametrize("stop", ["refusal", "model_context_window_exceeded"])
def test_a_refusal_or_a_full_context_ends_with_a_person(claude, agent, paid, stop):
    claude.will(Says([use("pay", {"amount": 1})], stop))
    assert (agent.run("Pay").result.status, paid) == ("handed_off", [])


def test_a_paused_turn_is_sent_back_unchanged(claude, agent):
    search = {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}}
    claude.will(Says([search], "pause_turn"), Says([text("Found")], "stop_sequence"))
    assert agent.run("Search").result.text == "Found"
    assert claude.requests[1]["messages"][-1] == {"role": "assistant", "content": [search]}


def test_an_empty_reply_does_not_spoil_the_next_request(claude, agent):
    claude.will([], [text(" ")], "Here")
    context = agent.run("One")
    assert context.result.status == "handed_off"
    assert agent.run("Two", context).result.text == "Here"


@pytest.mark.parametrize("cut", ["cleanly", "rudely", "overloaded_error"])
def test_a_stream_cut_inside_an_amount_runs_nothing(claude, agent, paid, cut):
    claude.will(Says([use("pay", '{"amount": 125')], cut=cut), "Done")
    assert (agent.run("Pay").result.text, paid) == ("Done", [])


@pytest.mark.parametrize(
    ("failure", "retryable", "fix"),
    [
        (Fails(408, "timeout_error"), True, ""),
        (Fails(409, "conflict"), True, ""),
        (Fails(429, "rate_limit_error"), True, ""),
        (Fails(500, "api_error"), True, ""),
        (Fails(529, "overloaded_error"), True, ""),
        (Fails(500, "api_error", {"x-should-retry": "false"}), False, ""),
        (Fails(400, "invalid_request_error"), False, ""),
        (Fails(401, "authentication_error"), False, "ANTHROPIC_API_KEY"),
        (Fails(402, "billing_error"), False, "out of credit"),
        (Fails(404, "not_found_error"), False, "SUPPORT_AGENT_MODEL"),
        (
            Fails(429, "rate_limit_error", details={"error_code": "enforced_spend_limit_reached"}),
            False,
            "spend limit",
        ),
    ],
)
def test_errors_are_told_apart_and_the_sdk_retries_none(claude, failure, retryable, fix):
    claude.will(failure)
    with pytest.raises(ModelError) as raised:
        load_model("anthropic").respond(HELLO, print)
    assert (raised.value.retryable, len(claude.requests)) == (retryable, 1)
    assert fix in str(raised.value)
    assert raised.value.details["request_id"] == "req_failed"


@pytest.mark.parametrize(
    "failure",
    [
        *(
            Fails(
                429,
                "rate_limit_error",
                {"x-should-retry": "true"},
                {"error_code": f"{kind}_spend_limit_reached"},
            )
            for kind in ("enforced", "contract", "linked_organization")
        ),
        Fails(400, "invalid_request_error", message="You have reached your specified API usage"),
    ],
)
def test_no_spend_limit_is_tried_again(claude, agent, failure):
    claude.will(failure)
    assert "spend limit" in agent.run("Hi").result.reason
    assert len(claude.requests) == 1


def test_a_prompt_that_is_too_long_is_a_full_context(claude):
    claude.will(Fails(400, "invalid_request_error", message="prompt is too long: 9 tokens > 8"))
    assert load_model("anthropic").respond(HELLO, print).stop == "context_full"


def test_a_provider_that_stays_down_ends_with_a_person(claude, agent):
    claude.will(*[Fails(529, "overloaded_error", AT_ONCE)] * 20)
    result = agent.run("Hi").result
    assert (result.status, result.failed, len(claude.requests)) == ("handed_off", True, 6)


def test_thinking_signed_for_another_model_is_dropped_once_and_for_all(claude, agent):
    claude.will(*[[thinking("Hm"), text(word)] for word in ("One", "Two", "Three")])
    context = agent.run("First")
    agent.model = "anthropic:claude-haiku-5-5"
    assert agent.run("Third", agent.run("Second", context)).result.text == "Three"
    assert claude.refusals == ["this `thinking` block is bound to a different conversation"]
    claude.refusals.clear()


def test_an_unknown_planner_or_a_missing_key_names_the_fix():
    with pytest.raises(ModelError, match="Set SUPPORT_AGENT_MODEL to rules"):
        load_model("gpt")
    with pytest.raises(ModelError, match="Set ANTHROPIC_API_KEY"):
        load_model("anthropic")


def said(role, *blocks):
    return {"role": role, "content": list(blocks)}


HI, CALL = said("user", text("Hi")), use("pay", {})
RESULT = {"type": "tool_result", "tool_use_id": CALL["id"], "content": "ok"}


@pytest.mark.parametrize(
    "body",
    [
        {"temperature": 0},
        {"tool_choice": {"type": "any"}},
        {"thinking": {"type": "enabled", "budget_tokens": 1024}},
        {"system": " "},
        {"tools": [{"name": "t", "strict": True, "input_schema": {"minimum": 1}}]},
        {"messages": [HI, said("assistant", text("Well"))]},
        {"messages": [said("user", text(" "))]},
        {"messages": [HI, said("assistant", CALL), HI]},
        {"messages": [HI, said("assistant", CALL), said("user", text("x"), RESULT)]},
        {"messages": [said("user", RESULT)]},
    ],
)
def test_the_stand_in_refuses_what_the_real_api_refuses(claude, body):
    with pytest.raises(anthropic.BadRequestError):
        anthropic.Anthropic().messages.create(
            model="claude-sonnet-5-6", max_tokens=9, messages=[HI], extra_body=body
        )
    assert claude.refusals.pop()
