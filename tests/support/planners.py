"""Each language-model planner, with its real SDK, in front of a stand-in."""

from contextlib import contextmanager

from support_agent.llm import load_model
from tests.support import chat_api, messages_api, servers

NAMES = ("anthropic", "openai:small", "text:small")


@contextmanager
def planner(name, monkeypatch, settings):
    claude = name == "anthropic"
    stand_in = messages_api.MessagesAPI() if claude else chat_api.ChatAPI("openai" in name)
    prefix, key = ("ANTHROPIC", messages_api.KEY) if claude else ("OPENAI", chat_api.KEY)
    with servers.serving(stand_in) as api:
        monkeypatch.setenv(f"{prefix}_API_KEY", key)
        monkeypatch.setenv(f"{prefix}_BASE_URL", api.url)
        monkeypatch.setenv("SUPPORT_AGENT_MODEL", name)
        settings.MODEL = api.planner = name
        load_model.cache_clear()
        yield api
        load_model.cache_clear()
    assert api.refusals == []
