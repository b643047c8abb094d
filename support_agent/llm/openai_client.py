"""The connection to OpenAI or a compatible server, and what its errors mean."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx2
import openai

from support_agent.llm.streams import CONNECT_SECONDS, TimedStream, broken, request_seconds
from support_agent.llm.types import Json, ModelError, seconds_in

OPENAI = "https://api.openai.com/v1"
API_SETTING = "SUPPORT_AGENT_OPENAI_API"
TOO_LONG = ("context_length_exceeded", "maximum context length", "context size", "context window")
OUT_OF_BUDGET = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
)
# An error in the middle of a stream has no status. With one of these in its code, it would recur.
LASTING = ("invalid", "policy", "mismatch")


class ContextFull(Exception):
    """The request is longer than the model's context."""


class Client:
    def __init__(self, model: str) -> None:
        key, address = (os.environ.get(name) for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"))
        if not key and not address:
            raise ModelError("Set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own.")
        url = _parsed(address or OPENAI)
        self.model, self.seconds = model, request_seconds()
        # OpenAI's regional hosts are like eu.api.openai.com.
        self.is_openai = f".{url.host}".endswith(".api.openai.com")
        self.api = os.environ.get(API_SETTING, "").strip().lower() or (
            "responses" if self.is_openai else "chat"
        )
        if self.api not in ("responses", "chat"):
            raise ModelError(f"{API_SETTING} must be responses or chat.")
        # Our callers reschedule, so the SDK must not sleep. It requires a key, even a dummy.
        self.sdk = openai.OpenAI(
            api_key=key or "none",
            base_url=url,
            max_retries=0,
            timeout=openai.Timeout(self.seconds, connect=CONNECT_SECONDS),
        )

    @contextmanager
    def stream(self, path: str, body: Json) -> Iterator[TimedStream]:
        """Yield the answer's events as plain JSON. A failure is a ModelError or ContextFull."""
        send = partial(
            self.sdk.post,
            path,
            body={"model": self.model, "stream": True, **body},
            cast_to=object,
            stream=True,
            stream_cls=openai.Stream[object],
        )
        stream = TimedStream(send, self.seconds)
        try:
            with stream:
                yield stream
        except openai.APIStatusError as error:
            raise self.explain(error.body, error.response.headers, error.status_code) from error
        except (openai.APIConnectionError, json.JSONDecodeError) as error:
            raise broken("the model", error) from error
        except openai.APIError as error:
            raise self.explain(error.body, stream.headers) from error
        except (TypeError, AttributeError, KeyError, ValueError) as error:
            raise ModelError(
                f"The model's server did not answer {path} as that API does. Check "
                f"OPENAI_BASE_URL and {API_SETTING}."
            ) from error

    def explain(self, error: Any, headers: httpx2.Headers, status: int = 200) -> Exception:
        """Turn the server's error into ours. One in the middle of a stream has the status 200."""
        error = error if isinstance(error, dict) else {"message": error}
        code, kind, said = (str(error.get(key) or "") for key in ("code", "type", "message"))
        if status == 200 and len(code) == 3 and code.isdecimal():
            # llama.cpp and vLLM give the status that they would have answered with.
            status = int(code)
        labels = f"{code} {kind}"
        if status in (200, 400) and any(words in f"{labels} {said}" for words in TOO_LONG):
            return ContextFull()
        if status == 402 or any(word in labels for word in OUT_OF_BUDGET):
            message, retryable = (
                "The model's account is out of credit or over its spend limit.",
                False,
            )
        elif status == 200:
            message = f"The model failed while replying: {said[:500] or code or 'no detail'}"
            retryable = not any(word in labels for word in LASTING)
        else:
            message = self._refusal(status, said or json.dumps(error))
            retryable = status in (408, 409, 429) or status >= 500
        return ModelError(
            message,
            retryable=retryable,
            retry_after=seconds_in(headers.get("retry-after", "")),
            details={
                "status": status,
                "type": kind or None,
                "error_code": code or None,
                "parameter": error.get("param"),
                "request_id": headers.get("x-request-id"),
            },
        )

    def _refusal(self, status: int, said: str) -> str:
        if status in (401, 403):
            return "The model's server refused the key. Check OPENAI_API_KEY."
        if self.api == "chat" and "/responses" in said:
            return f"{self.model} needs the Responses API. Set {API_SETTING}=responses."
        if status == 404:
            return (
                f"No model {self.model!r}. Check SUPPORT_AGENT_MODEL, OPENAI_BASE_URL and "
                f"{API_SETTING}."
            )
        return f"The model's server answered {status}: {said[:500]}"


def token_counts(usage: Json, read: str, written: str) -> Json:
    """A Reply's fields for a usage. The two APIs differ only in their names for the two totals."""
    details = usage.get(f"{read}_details") or {}
    return {
        "input_tokens": int(usage.get(read) or 0),
        "output_tokens": int(usage.get(written) or 0),
        "cached_tokens": int(details.get("cached_tokens") or 0),
        "cache_write_tokens": int(details.get("cache_write_tokens") or 0),
    }


def _parsed(address: str) -> httpx2.URL:
    try:
        url = httpx2.URL(address)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ModelError("OPENAI_BASE_URL must be like http://127.0.0.1:11434/v1.")
    return url
