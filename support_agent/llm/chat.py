"""The Chat Completions API, which OpenAI, Gemini, vLLM, Ollama and many others serve."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import openai

from support_agent.llm.timeouts import CONNECT_SECONDS, TimedStream, request_seconds
from support_agent.llm.types import Json, ModelError, Stop, TextListener, seconds_in

# Any other reason means that the reply may be a fragment.
STOPS: dict[str, Stop] = {"stop": "done", "tool_calls": "done", "content_filter": "refusal"}
# Some servers repeat these fields in every chunk, so they are not concatenated.
NOT_JOINED = ("role", "id", "type", "name", "format")
TOO_LONG = ("context_length_exceeded", "maximum context length", "context size", "context window")
MAX_CHARACTERS = 2_000_000


@dataclass
class Completion:
    # With every field that the server sent, whether we know it or not.
    message: Json = field(default_factory=dict)
    stop: Stop = "incomplete"
    # Keyword arguments for a Reply.
    about: Json = field(default_factory=dict)


class Endpoint:
    def __init__(self, model: str) -> None:
        key, address = (os.environ.get(name) for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"))
        if not key and not address:
            raise ModelError("Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own.")
        if address and not address.startswith(("http://", "https://")):
            raise ModelError("OPENAI_BASE_URL must be like http://127.0.0.1:11434/v1.")
        self.model, self.seconds = model, request_seconds()
        # Our callers reschedule, so the SDK must not sleep. It requires a key, even a dummy.
        self.client = openai.OpenAI(
            api_key=key or "none",
            max_retries=0,
            timeout=openai.Timeout(self.seconds, connect=CONNECT_SECONDS),
        )

    def complete(self, on_text: TextListener, **parameters: Any) -> Completion:
        parameters |= {
            "model": self.model,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        send = partial(self.client.chat.completions.create, **parameters)
        try:
            with TimedStream(send, self.seconds) as stream:
                completion = _assemble((chunk.to_dict(warnings=False) for chunk in stream), on_text)
                request_id = stream.headers.get("x-request-id", "")
        except openai.APIStatusError as error:
            if error.status_code == 400 and any(words in str(error) for words in TOO_LONG):
                return Completion(stop="context_full", about={"model": self.model})
            raise self._explain(error) from error
        except (openai.APIError, json.JSONDecodeError) as error:
            raise ModelError("The connection to the model failed.", retryable=True) from error
        except (TypeError, AttributeError) as error:
            raise ModelError("The server at OPENAI_BASE_URL sent no chat completion.") from error
        completion.about = {"model": self.model, **completion.about, "request_id": request_id}
        return completion

    def _explain(self, error: openai.APIStatusError) -> ModelError:
        status = error.status_code
        out_of_budget = status == 402 or "insufficient_quota" in (error.code, error.type)
        if out_of_budget:
            message = "The model's account is out of credit or over its spend limit."
        elif status in (401, 403):
            message = "The model's server refused the key. Check OPENAI_API_KEY."
        elif status == 404:
            message = f"No model {self.model!r}. Check SUPPORT_AGENT_MODEL and OPENAI_BASE_URL."
        else:
            message = f"The model's server answered {status}: {error.message[:500]}"
        return ModelError(
            message,
            retryable=(status in (408, 409, 429) or status >= 500) and not out_of_budget,
            retry_after=seconds_in(error.response.headers.get("retry-after", "")),
            details={"status": status, "error_code": error.code, "request_id": error.request_id},
        )


def _assemble(chunks: Iterable[Json], on_text: TextListener) -> Completion:
    completion, finish, size = Completion(), None, 0
    calls: list[Json] = []
    by_index: dict[object, Json] = {}
    for chunk in chunks:
        if chunk.get("model"):
            completion.about["model"] = str(chunk["model"])
        if usage := chunk.get("usage"):
            completion.about["input_tokens"] = int(usage.get("prompt_tokens") or 0)
            completion.about["output_tokens"] = int(usage.get("completion_tokens") or 0)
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
