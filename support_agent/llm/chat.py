"""The Chat Completions API, which OpenAI, Gemini, vLLM, Ollama and many others serve."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from support_agent.llm import ollama
from support_agent.llm.openai_client import Client, ContextFull, token_counts
from support_agent.llm.streams import MAX_CHARACTERS
from support_agent.llm.types import Json, Message, ModelError, Stop, TextListener

TEMPERATURE = "SUPPORT_AGENT_MODEL_TEMPERATURE"
# Any other reason means that the reply may be a fragment.
STOPS: dict[str, Stop] = {"stop": "done", "tool_calls": "done", "content_filter": "refusal"}
# Some servers repeat these fields in every chunk, so they are not concatenated.
NOT_JOINED = ("role", "id", "type", "name", "format")


@dataclass
class Completion:
    # With every field that the server sent, whether we know it or not.
    message: Json = field(default_factory=dict)
    stop: Stop = "incomplete"
    # Keyword arguments for a Reply.
    about: Json = field(default_factory=dict)
    # To keep in the Reply's `raw`.
    raw: Json = field(default_factory=dict)
    from_ollama: bool = False


class Endpoint:
    def __init__(self, client: Client) -> None:
        self.client, self.model = client, client.model
        # Left out unless it is set, since reasoning models refuse any.
        self.sampling = _temperature(os.environ.get(TEMPERATURE, "").strip())

    def complete(self, body: Json, history: Sequence[Message], on_text: TextListener) -> Completion:
        options = {"stream_options": {"include_usage": True}, **self.sampling}
        try:
            with self.client.stream("/chat/completions", body | options) as stream:
                completion = _assemble(stream, on_text)
        except ContextFull:
            return Completion(stop="context_full", about={"model": self.model})
        request_id = stream.headers.get("x-request-id", "")
        completion.about = {"model": self.model, **completion.about, "request_id": request_id}
        if completion.from_ollama:
            if ollama.overflowed(self.client, body, completion.about, history):
                return Completion(stop="context_full", about=completion.about)
            completion.raw = {"request_bytes": ollama.size_of(body)}
        return completion


def _temperature(given: str) -> Json:
    if given and not (given.replace(".", "", 1).isdecimal() and float(given) <= 2):
        raise ModelError(f"{TEMPERATURE} must be a number from 0 to 2, such as 0.2.")
    return {"temperature": float(given)} if given else {}


def _assemble(chunks: Iterable[Json], on_text: TextListener) -> Completion:
    completion, finish, size = Completion(), None, 0
    calls: list[Json] = []
    by_index: dict[object, Json] = {}
    for chunk in chunks:
        if chunk.get("model"):
            completion.about["model"] = str(chunk["model"])
        if usage := chunk.get("usage"):
            completion.about |= token_counts(usage, "prompt_tokens", "completion_tokens")
        completion.from_ollama |= chunk.get("system_fingerprint") == ollama.FINGERPRINT
        for choice in (chunk.get("choices") or [])[:1]:
            delta = choice.get("delta") or {}
            if (size := size + len(str(delta))) > MAX_CHARACTERS:
                raise ModelError("The model's reply would not end.")
            for piece in delta.pop("tool_calls", None) or ():
                _merge(_call_of(piece, calls, by_index), piece)
            _merge(completion.message, delta)
            on_text(delta.get("content") or "")
            finish = choice.get("finish_reason") or finish
    if not finish:
        raise ModelError("The model's reply was cut off.", retryable=True)
    if calls:
        completion.message["tool_calls"] = calls
    refused = completion.message.get("refusal")
    completion.stop = "refusal" if refused else STOPS.get(finish, "incomplete")
    return completion


def _call_of(piece: Json, calls: list[Json], by_index: dict[object, Json]) -> Json:
    """Find the call that a chunk continues. Some servers omit `index`, or always send 0."""
    index = piece.pop("index", None)
    current = by_index.get(index)
    renamed = current and piece.get("id") and current.get("id") not in (None, piece["id"])
    unnumbered = index is None and (piece.get("function") or {}).get("name")
    if current is None or renamed or unnumbered:
        by_index[index] = {}
        calls.append(by_index[index])
    return by_index[index]


def _merge(whole: Json, piece: Json) -> None:
    for key, value in piece.items():
        so_far: Any = whole.get(key)
        if isinstance(so_far, dict) and isinstance(value, dict):
            _merge(so_far, value)
        elif type(so_far) in (str, list) and type(value) is type(so_far):
            whole[key] = (so_far or value) if key in NOT_JOINED else so_far + value
        elif value is not None:
            whole[key] = value
