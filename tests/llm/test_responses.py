"""`openai:MODEL` through the Responses API. The fixture fails a test whose request was refused."""

import pytest

from support_agent.agent import Agent, Tool
from support_agent.llm import ModelError, Reply, Request, ToolCall, load_model
from support_agent.llm.types import ToolResults, UserMessage
from tests.llm.test_claude import HELLO, SCHEMA
from tests.support.messages_api import Fails, text, thinking, use
from tests.support.planners import RESPONSES, planner

PAY = Tool("pay", "Pays.", SCHEMA, lambda amount: amount)


@pytest.fixture
def api(monkeypatch, settings):
    with planner(RESPONSES, monkeypatch, settings) as stand_in:
        yield stand_in


@pytest.fixture
def agent(api):
    return Agent(api.planner, [PAY])


def kinds(request):
    return [item.get("type") or item["role"] for item in request["input"]]


def failed(code):
    error = {"code": code, "message": "It went wrong."}
    return ({"type": "response.failed", "response": {"status": "failed", "error": error}},)


def test_nothing_is_stored_and_reasoning_goes_back_encrypted(api, agent):
    api.will([thinking("Hm"), use("pay", {"amount": 1})], "Done")

    assert agent.run("Pay").history[1].thinking == "Hm"

    first, second = api.requests
    assert first["store"] is False
    assert first["include"] == ["reasoning.encrypted_content"]
    assert kinds(second) == ["user", "reasoning", "function_call", "function_call_output"]


def test_another_model_gets_the_calls_without_the_reasoning(api, agent):
    api.will([thinking("Hm"), use("pay", {"amount": 1})], "Done", "Again")
    context = agent.run("Pay")
    agent.model = "openai:large"

    assert agent.run("More", context).result.text == "Again"
    assert kinds(api.requests[2]) == [
        *("user", "function_call", "function_call_output", "assistant", "user")
    ]


def test_reasoning_that_a_new_key_cannot_read_is_dropped_once_and_for_all(api, agent):
    api.will(*[[thinking("Hm"), text(word)] for word in ("One", "Two", "Three")])
    context = agent.run("First")
    api.organisation = "second"

    assert agent.run("Third", agent.run("Second", context)).result.text == "Three"
    assert kinds(api.requests[-1]).count("reasoning") == 1
    assert api.refusals == ["invalid_encrypted_content"]
    api.refusals.clear()


@pytest.mark.parametrize(
    "blocks",
    [
        [text("One"), thinking("Hm")],
        [{**thinking("Hm"), "fields": {"encrypted_content": None}}, text("One")],
    ],
)
def test_reasoning_that_the_api_would_refuse_is_not_sent_back(api, agent, blocks):
    api.will(blocks, "Two")
    agent.run("Second", agent.run("First"))
    assert kinds(api.requests[1]) == ["user", "assistant", "user"]


def test_commentary_is_kept_for_the_model_and_from_the_customer(api, agent):
    api.will([{**text("Let me see."), "phase": "commentary"}, text("Yes.")], "Bye")
    context = agent.run("Is it?")
    assert context.result.text == "Yes."

    agent.run("Thanks", context)
    assert api.requests[1]["input"][1]["phase"] == "commentary"


def test_a_refusal_in_the_message_is_a_refusal(api):
    api.will([{"type": "refusal", "refusal": "No."}])
    assert load_model(api.planner).respond(HELLO, print).stop == "refusal"


def test_calls_of_another_planner_get_ids_and_names_that_the_api_takes(api):
    call = ToolCall("x" * 80, "(unreadable)", "junk")
    round_ = [Reply(calls=[call], stop="tool_use"), ToolResults([(call, {"ok": False})])]
    api.will("Done")
    request = Request("", [], [UserMessage("Hi"), *round_, *round_])
    assert load_model(api.planner).respond(request, print).text == "Done"


@pytest.mark.parametrize("names", [("openai:small", RESPONSES), (RESPONSES, "openai:small")])
def test_a_conversation_carries_on_through_the_other_api(monkeypatch, settings, names):
    agent, context = Agent("openai:small", [PAY]), None
    for amount, name in enumerate(names, 41):
        with planner(name, monkeypatch, settings) as api:
            api.will([use("pay", {"amount": amount})], f"Paid {amount}")
            context = agent.run("Pay", context)
    assert context.result.text == "Paid 42"
    assert '{"amount":41}' in str(api.requests[0])


@pytest.mark.parametrize(
    ("code", "retryable"),
    [("server_error", True), ("rate_limit_exceeded", True), ("invalid_prompt", False)],
)
def test_a_failed_response_keeps_its_cause(api, code, retryable):
    api.will(failed(code))
    with pytest.raises(ModelError, match="It went wrong") as raised:
        load_model(api.planner).respond(HELLO, print)
    assert raised.value.retryable is retryable
    assert raised.value.details["error_code"] == code


@pytest.mark.parametrize(
    "answer",
    [
        Fails(400, "context_length_exceeded"),
        failed("context_length_exceeded"),
        ({"type": "error", "error": {"code": "context_length_exceeded", "message": "Long."}},),
    ],
)
def test_a_full_context_is_reported_before_or_during_the_stream(api, answer):
    api.will(answer)
    assert load_model(api.planner).respond(HELLO, print).stop == "context_full"


@pytest.mark.parametrize(
    ("address", "chosen", "expected"),
    [
        ("", "", "ResponsesPlanner"),
        ("https://api.openai.com/v1", "", "ResponsesPlanner"),
        ("https://eu.api.openai.com/v1", "", "ResponsesPlanner"),
        ("https://api.openai.com.example/v1", "", "NativePlanner"),
        ("http://127.0.0.1:1/v1", "", "NativePlanner"),
        ("http://127.0.0.1:1/v1", "responses", "ResponsesPlanner"),
        ("", "chat", "NativePlanner"),
    ],
)
def test_the_api_follows_the_address_unless_it_is_set(api, monkeypatch, address, chosen, expected):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    monkeypatch.setenv("SUPPORT_AGENT_OPENAI_API", chosen)
    assert type(load_model(api.planner)).__name__ == expected


def test_an_unknown_api_names_the_choices(api, monkeypatch):
    monkeypatch.setenv("SUPPORT_AGENT_OPENAI_API", "assistants")
    with pytest.raises(ModelError, match="SUPPORT_AGENT_OPENAI_API must be responses or chat"):
        load_model(api.planner)
