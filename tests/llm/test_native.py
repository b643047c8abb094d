import pytest

from support_agent.agent import Agent, Tool
from support_agent.llm import ModelError, load_model
from tests.agent.test_loop import outcomes
from tests.llm.test_claude import SCHEMA
from tests.support.chat_api import SIGNATURE
from tests.support.messages_api import Fails, use

on_native = pytest.mark.parametrize("api", ["openai:small"], indirect=True)


@pytest.fixture
def agent(api):
    return Agent(api.planner, [Tool("pay", "Pays.", SCHEMA, lambda amount: amount)])


def whole_call(amount, **fields):
    function = {"name": "pay", "arguments": f'{{"amount": {amount}}}'}
    return {"delta": {"tool_calls": [{"function": function, **fields}]}}


@on_native
def test_fields_that_we_do_not_know_go_back_untouched(api, agent):
    pieces = [{"reasoning_content": part, "details": [{"data": part}]} for part in ("Hm", "mm")]
    call = whole_call(1, index=0, id="c1", extra_content=SIGNATURE)
    api.will((*({"delta": p} for p in pieces), {**call, "finish_reason": "tool_calls"}), "Done")

    assert agent.run("Pay").history[1].thinking == "Hmmm"

    sent = api.requests[1]["messages"][2]
    assert (sent["reasoning_content"], sent["details"]) == (
        "Hmmm",
        [{"data": "Hm"}, {"data": "mm"}],
    )
    assert sent["tool_calls"][0]["extra_content"] == SIGNATURE


@on_native
def test_another_models_fields_are_not_sent(api, agent):
    api.will([use("pay", {"amount": 1})], "Done")
    context = agent.run("Pay")
    agent.model = "openai:other"
    agent.run("Again", context)
    assert ["signed" in str(request) for request in api.requests] == [False, True, False]


@on_native
@pytest.mark.parametrize(
    "fields",
    [({}, {}), ({"id": ""}, {"id": ""}), ({"index": 0, "id": "a"}, {"index": 0, "id": "b"})],
)
def test_calls_with_no_id_or_index_or_a_plain_stop_are_still_told_apart(api, agent, fields):
    calls = [whole_call(amount, **more) for amount, more in enumerate(fields)]
    api.will((*calls, {"delta": {}, "finish_reason": "stop"}), "Done")
    assert [outcome["result"] for outcome in outcomes(agent.run("Pay"))] == [0, 1]
    assert len({message["tool_call_id"] for message in api.requests[1]["messages"][-2:]}) == 2


@on_native
def test_after_a_full_context_the_model_is_asked_again_with_a_summary(api, agent):
    api.will("One", Fails(400, "context_length_exceeded"), "Two")
    assert agent.run("Second", agent.run("First")).result.text == "Two"
    assert "replaced by this summary" in api.requests[2]["messages"][1]["content"]


@on_native
@pytest.mark.parametrize(
    "answer",
    [
        Fails(429, "insufficient_quota"),
        Fails(429, "project_spend_limit_exceeded"),
        ({"delta": "junk"},),
    ],
)
def test_what_waiting_cannot_mend_is_not_tried_again(api, agent, answer):
    api.will(answer)
    assert (agent.run("Hi").result.failed, len(api.requests)) == (True, 1)


@on_native
def test_a_model_that_needs_the_responses_api_names_the_setting(api, agent):
    api.will(Fails(400, "invalid_request_error", message="For function tools, use /v1/responses."))
    assert "SUPPORT_AGENT_OPENAI_API=responses" in agent.run("Hi").result.reason


@pytest.mark.parametrize("api", ["text:small"], indirect=True)
@pytest.mark.parametrize(
    "said", [{"details": {"param": "stop"}}, {"message": "Unsupported parameter: 'max_tokens' is"}]
)
def test_limits_that_a_model_refuses_are_not_sent_again(api, agent, said):
    api.will(Fails(400, "unsupported_parameter", **said), "One", "Two")
    assert agent.run("Second", agent.run("First")).result.text == "Two"
    limits = [request.keys() & {"max_tokens", "stop"} for request in api.requests]
    assert limits == [{"max_tokens", "stop"}, set(), set()]


@pytest.mark.parametrize(
    ("name", "address", "fix"),
    [
        ("openai", "", "openai:MODEL"),
        ("text:small", "", "Set OPENAI_API_KEY, or OPENAI_BASE_URL"),
        ("openai:small", "localhost:11434", "must be like http://"),
    ],
)
def test_a_faulty_setting_names_the_fix(monkeypatch, name, address, fix):
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    with pytest.raises(ModelError, match=fix):
        load_model(name)


@on_native
def test_a_temperature_is_sent_only_if_it_is_set(api, agent, monkeypatch):
    api.will("One", "Two")
    agent.run("Hi")
    monkeypatch.setenv("SUPPORT_AGENT_MODEL_TEMPERATURE", "0")
    load_model.cache_clear()
    agent.run("Hi")

    assert [request.get("temperature") for request in api.requests] == [None, 0]

    monkeypatch.setenv("SUPPORT_AGENT_MODEL_TEMPERATURE", "warm")
    load_model.cache_clear()
    with pytest.raises(ModelError, match="from 0 to 2"):
        load_model(api.planner)
