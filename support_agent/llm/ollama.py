"""Ollama drops what does not fit its context, and answers as if it had read everything.

It reports the prompt's tokens as they were after the cut, cached ones included. Its own API gives
the size of the context.
"""

import logging
import re
from collections.abc import Sequence
from typing import Any

import openai

from support_agent.llm import native
from support_agent.llm.openai_client import Client
from support_agent.llm.streams import CONNECT_SECONDS, broken
from support_agent.llm.text import planner as text
from support_agent.llm.types import Json, Message, ModelError, Reply, Request, compact

logger = logging.getLogger(__name__)

# Every chunk of an answer from Ollama has this `system_fingerprint`.
FINGERPRINT = "fp_ollama"
# Tools' results have fewer bytes to a token than instructions and descriptions do.
BYTES_PER_TOKEN = 3
BYTES_PER_PROSE_TOKEN = 4
# Room for a few messages and an order's details.
CONVERSATION_TOKENS = 3000
WORD = re.compile(r"[^\W_]+")
FIX = (
    "Start Ollama with OLLAMA_CONTEXT_LENGTH=16384 or more, or raise num_ctx if the model's "
    "Modelfile sets it."
)


def size_of(body: Json) -> int:
    return len(compact(body).encode("utf-8", "replace"))


def overflowed(client: Client, body: Json, about: Json, history: Sequence[Message]) -> bool:
    """Whether the model may have missed part of the request.

    If there is no earlier turn that a summary could shorten, this raises ModelError instead.
    """
    try:
        context = _loaded_context(client)
    except (openai.APIError, ValueError):
        # A proxy may pass on nothing but /v1.
        context = None
    earlier = [message for message in history if isinstance(message, Reply)]
    if not _is_cut(body, about, context, [r for r in earlier if r.model == about["model"]]):
        return False
    size = f" of {context:,} tokens" if context else ""
    problem = f"The request did not fit Ollama's context{size}, so its reply was not used. {FIX}"
    logger.warning("%s", problem)
    if not any(reply.stop == "done" for reply in earlier):
        raise ModelError(problem, details={"type": "context_too_small"})
    return True


def _is_cut(body: Json, about: Json, context: int | None, earlier: Sequence[Reply]) -> bool:
    read, size = int(about.get("input_tokens", 0)), size_of(body)
    too_few = 0 < read < _fewest_tokens(body)
    if context is None:
        return too_few
    if read + about.get("output_tokens", 0) >= context:
        return True
    # Losing one short message hardly shows in the count, so add to the last count that was whole.
    for reply in reversed(earlier):
        if reply.input_tokens and (before := reply.raw.get("request_bytes")):
            return bool(reply.input_tokens + (size - before) / BYTES_PER_TOKEN > context)
    return too_few and size / BYTES_PER_TOKEN > context


def _fewest_tokens(body: Json) -> int:
    """Count the words that every chat template shows. A word is at least one token."""
    texts = [message.get("content") or "" for message in body["messages"]]
    texts += [tool["function"]["description"] for tool in body.get("tools", ())]
    return sum(len(WORD.findall(words)) for words in texts)


def check_context(planner: str, prompt: Request) -> str:
    """Describe the model's context, or raise ModelError if it is too small. "" if not Ollama's."""
    provider, _, model = planner.partition(":")
    client = Client(model)
    if client.is_openai or not (context := _context_length(client)):
        return ""
    body = native.body(prompt) if provider == native.PROVIDER else text.body(prompt)
    needed = size_of(body) // BYTES_PER_PROSE_TOKEN + CONVERSATION_TOKENS
    found = f"Ollama gives {model} a context of {context:,} tokens"
    if context < needed:
        raise ModelError(
            f"{found}, and silently drops what does not fit. The instructions, the tools and a "
            f"short conversation need about {needed:,}. {FIX}"
        )
    return f"{found}. A short conversation needs about {needed:,}."


def _context_length(client: Client) -> int | None:
    """Ask Ollama for the model's context, loading the model if need be. None for other servers."""
    try:
        context = _loaded_context(client)
    except openai.APIConnectionError as error:
        raise broken("the server at OPENAI_BASE_URL", error) from error
    except (openai.APIError, ValueError):
        return None
    if context:
        return context
    try:
        # With no prompt, this only loads the model. Until then its context is not settled.
        client.sdk.post(_url(client, "generate"), body={"model": client.model}, cast_to=object)
        return _loaded_context(client)
    except openai.APIStatusError as error:
        said = str(error.body)[:500]
        raise ModelError(f"Ollama cannot load {client.model}: {said}") from error
    except openai.APIError as error:
        raise broken("Ollama", error) from error


def _loaded_context(client: Client) -> int | None:
    """None if the model is not loaded. Raises ValueError if the answer is not Ollama's."""
    options: Any = {"timeout": CONNECT_SECONDS}
    match client.sdk.get(_url(client, "ps"), cast_to=object, options=options):
        case {"models": list(models)}:
            names = (client.model.lower(), f"{client.model.lower()}:latest")
            for model in models:
                match model:
                    case {"name": str(name), "context_length": int(size)} if name.lower() in names:
                        return size or None
            return None
    raise ValueError("This is not Ollama.")


def _url(client: Client, name: str) -> str:
    return str(client.sdk.base_url.join(f"../api/{name}"))
