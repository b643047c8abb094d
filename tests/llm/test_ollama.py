"""A reply that Ollama wrote without reading the whole request is never used."""

import pytest

from support_agent.llm import ModelError, Request, load_model
from support_agent.llm.types import UserMessage
from tests.support.messages_api import use
from tests.support.planners import ollama


@pytest.fixture(params=["openai:small", "text:small"])
def api(request, monkeypatch, settings):
    with ollama(request.param, monkeypatch, settings, context=1000) as stand_in:
        yield stand_in


def words(tokens):
    return UserMessage("the " * tokens)


def ask(api, *history):
    api.will("Fine")
    return load_model(api.planner).respond(Request("Be brief.", [], history), len)


def test_a_conversation_that_fits_goes_on(api):
    first = ask(api, words(300))
    assert ask(api, words(300), first, words(300)).text == "Fine"


def test_losing_one_short_message_fills_the_context_and_logs_the_fix(api, caplog):
    history = [words(100), ask(api, words(100)), words(500)]
    history += [ask(api, *history), words(450)]
    assert history[-2].stop == "done"
    api.will([use("pay", {})])

    reply = ask(api, *history)

    assert reply.input_tokens < api.context
    assert reply.stop == "context_full"
    assert not reply.calls
    assert "OLLAMA_CONTEXT_LENGTH" in caplog.text


@pytest.mark.parametrize("only_v1", [False, True])
def test_with_no_earlier_turn_to_summarise_the_error_names_the_fix(api, only_v1):
    api.only_v1 = only_v1
    with pytest.raises(ModelError, match="OLLAMA_CONTEXT_LENGTH") as raised:
        ask(api, words(2000))
    assert not raised.value.retryable


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 3, "completion_tokens": 2}])
def test_no_count_or_a_count_without_the_cached_tokens_is_no_alarm(api, monkeypatch, usage):
    monkeypatch.setattr(api, "_usage", lambda messages: usage)
    assert ask(api, words(300)).text == "Fine"


def test_another_servers_low_count_is_no_alarm(api):
    api.fingerprint = "fp_other"
    assert ask(api, words(2000)).text == "Fine"
