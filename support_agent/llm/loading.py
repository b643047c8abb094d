import importlib.util
from functools import cache

from support_agent.llm.native import NativePlanner
from support_agent.llm.rules.planner import RulesPlanner
from support_agent.llm.rules.turn import PROVIDER
from support_agent.llm.text.planner import TextPlanner
from support_agent.llm.types import Model, ModelError

RULES = PROVIDER


@cache
def load_model(name: str) -> Model:
    """The planner for a name such as `rules` or `anthropic:claude-sonnet-5-6`."""
    provider, _, model = name.partition(":")
    if name == RULES:
        return RulesPlanner()
    if provider == "anthropic":
        # The SDK takes seconds to import, so only those who choose it pay for it.
        from support_agent.llm.claude import DEFAULT_MODEL, Claude

        return Claude(model or DEFAULT_MODEL)
    if provider in ("openai", "text") and model:
        if not importlib.util.find_spec("openai"):
            raise ModelError(f"{name} needs an SDK. Install this package with its `openai` extra.")
        return _through_openai_sdk(provider, model)
    raise ModelError(
        f"Unknown model {name!r}. Set SUPPORT_AGENT_MODEL to rules, anthropic, anthropic:MODEL, "
        "openai:MODEL or text:MODEL."
    )


def _through_openai_sdk(provider: str, model: str) -> Model:
    # Imported here because they need the SDK, which is optional.
    from support_agent.llm.chat import Endpoint
    from support_agent.llm.openai_client import Client
    from support_agent.llm.responses import ResponsesPlanner

    client = Client(model)
    if provider == "text":
        return TextPlanner(Endpoint(client))
    return (
        ResponsesPlanner(client) if client.api == "responses" else NativePlanner(Endpoint(client))
    )
