"""Each language-model planner, with its real SDK, in front of a stand-in."""

from contextlib import contextmanager

from support_agent.llm import load_model
from tests.support import chat_api, messages_api, servers
from tests.support.ollama_api import OllamaAPI
from tests.support.responses_api import ResponsesAPI

RESPONSES = "openai:small responses"
NAMES = ("anthropic", "openai:small", RESPONSES, "text:small")


def planner(name, monkeypatch, settings):
    monkeypatch.setenv("SUPPORT_AGENT_OPENAI_API", name.partition(" ")[2])
    if name == RESPONSES:
        return _serving(ResponsesAPI(), "openai:small", monkeypatch, settings)
    claude = name == "anthropic"
    stand_in = messages_api.MessagesAPI() if claude else chat_api.ChatAPI("openai" in name)
    return _serving(stand_in, name, monkeypatch, settings)


def ollama(name, monkeypatch, settings, context):
    return _serving(OllamaAPI(context), name, monkeypatch, settings, path="/v1")


@contextmanager
def _serving(stand_in, name, monkeypatch, settings, path=""):
    claude = name == "anthropic"
    prefix, key = ("ANTHROPIC", messages_api.KEY) if claude else ("OPENAI", chat_api.KEY)
    with servers.serving(stand_in) as api:
        monkeypatch.setenv(f"{prefix}_API_KEY", key)
        monkeypatch.setenv(f"{prefix}_BASE_URL", api.url + path)
        monkeypatch.setenv("SUPPORT_AGENT_MODEL", name)
        settings.MODEL = api.planner = name
        load_model.cache_clear()
        yield api
        load_model.cache_clear()
    assert api.refusals == []
