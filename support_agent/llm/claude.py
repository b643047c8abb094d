"""Claude, through the Anthropic SDK."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import anthropic

from support_agent.llm.history import THINKING_DROPPED, thinking_starts
from support_agent.llm.streams import CONNECT_SECONDS, TimedStream, broken, request_seconds
from support_agent.llm.types import (
    Json,
    Message,
    ModelError,
    Reply,
    Request,
    Stop,
    TextListener,
    ToolCall,
    ToolResults,
    UserMessage,
    parse_arguments,
    seconds_in,
)

PROVIDER = "anthropic"
DEFAULT_MODEL = "claude-sonnet-5-6"
MAX_TOKENS = 8192
THINKING_BLOCKS = ("thinking", "redacted_thinking")

# Any other reason, or none, means that the reply may be a fragment.
STOPS: dict[str | None, Stop] = {
    "tool_use": "tool_use",
    "end_turn": "done",
    "stop_sequence": "done",
    "pause_turn": "paused",
    "refusal": "refusal",
    "model_context_window_exceeded": "context_full",
}
TRANSIENT_STREAM_ERRORS = ("overloaded_error", "api_error", "rate_limit_error", "timeout_error")
# A limit that the account set for itself is a 400 with no code, and so is a lack of credit.
OUT_OF_BUDGET = ("You have reached your specified", "credit balance is too low")
INPUT_TOKEN_FIELDS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class Claude:
    def __init__(self, model: str) -> None:
        api_key = os.environ.get("ANTHROPIC_API_KEY")
        if not api_key:
            raise ModelError("Claude needs a key. Set ANTHROPIC_API_KEY.")
        self.model, self.seconds = model, request_seconds()
        # The SDK would sleep through any retry-after, however long. Our callers reschedule.
        self.client = anthropic.Anthropic(
            api_key=api_key,
            max_retries=0,
            timeout=anthropic.Timeout(self.seconds, connect=CONNECT_SECONDS),
        )

    def respond(self, request: Request, on_text: TextListener) -> Reply:
        try:
            return self._respond(request, on_text)
        except anthropic.APIStatusError as error:
            if "prompt is too long" in (error.api_message or "").lower():
                return Reply(
                    stop="context_full",
                    provider=PROVIDER,
                    model=self.model,
                    request_id=error.request_id or "",
                )
            raise self._explain(error) from error
        except (anthropic.APIError, json.JSONDecodeError) as error:
            raise broken("Claude", error) from error

    def _respond(self, request: Request, on_text: TextListener) -> Reply:
        try:
            return self._stream(request, thinking_starts(request.messages), on_text)
        except anthropic.BadRequestError as error:
            if "thinking" not in error.message:
                raise
        # A thinking block is signed for one model and one history, so retry without the old ones.
        reply = self._stream(request, len(request.messages), on_text)
        return replace(reply, raw={**reply.raw, THINKING_DROPPED: True})

    def _stream(self, request: Request, thinking_from: int, on_text: TextListener) -> Reply:
        parameters: Json = {
            "model": self.model,
            "max_tokens": MAX_TOKENS * 2**request.discarded,
            "messages": _messages(request.messages, thinking_from),
            "cache_control": {"type": "ephemeral"},
        }
        if request.instructions.strip():
            parameters["system"] = request.instructions
        if request.tools:
            parameters["tools"] = list(request.tools)
        # The SDK's stream helper would turn a cut `"amount": "12` into plausible arguments.
        # Events stay plain JSON: building the SDK's models costs more than the rest of a request.
        send = partial(
            self.client.post,
            "/v1/messages",
            content=json.dumps({**parameters, "stream": True}).encode(),
            cast_to=object,
            stream=True,
            stream_cls=anthropic.Stream[object],
        )
        with TimedStream(send, self.seconds) as stream:
            message = _assemble(stream, on_text)
            return _reply(message, stream.headers.get("request-id", ""))

    def _explain(self, error: anthropic.APIStatusError) -> ModelError:
        status = error.status_code
        out_of_budget = (
            status == 402
            or error.type == "billing_error"
            or (error.error_code or "").endswith("spend_limit_reached")
            or any(words in (error.api_message or "") for words in OUT_OF_BUDGET)
        )
        # An error in the middle of a stream comes with the status 200.
        transient = (
            status in (408, 409, 429) or status >= 500 or error.type in TRANSIENT_STREAM_ERRORS
        )
        retryable = not out_of_budget and {"true": True, "false": False}.get(
            error.response.headers.get("x-should-retry", ""), transient
        )
        if out_of_budget:
            message = "The Anthropic account is out of credit or over its spend limit."
        elif status in (401, 403):
            message = "Anthropic refused the key. Check ANTHROPIC_API_KEY."
        elif status == 404:
            message = f"Anthropic has no model {self.model!r}. Check SUPPORT_AGENT_MODEL."
        else:
            message = f"Claude answered {error.type or status}: {error.api_message or 'no detail'}"
        return ModelError(
            message,
            retryable=retryable,
            retry_after=seconds_in(error.response.headers.get("retry-after", "")),
            details={
                "status": status,
                "type": error.type,
                "error_code": error.error_code,
                "request_id": error.request_id,
            },
        )


def _messages(history: Sequence[Message], thinking_from: int) -> list[Json]:
    messages = []
    for index, message in enumerate(history):
        blocks = [
            block
            for block in _blocks(message)
            # The API refuses blank text, even its own.
            if (block["type"] != "text" or block["text"].strip())
            and (block["type"] not in THINKING_BLOCKS or index >= thinking_from)
        ]
        if blocks:
            role = "assistant" if isinstance(message, Reply) else "user"
            messages.append({"role": role, "content": blocks})
    return messages


def _blocks(message: Message) -> list[Json]:
    match message:
        case UserMessage():
            return [{"type": "text", "text": message.tagged}]
        case ToolResults():
            return [
                {
                    "type": "tool_result",
                    "tool_use_id": call.id,
                    "content": text,
                    "is_error": not outcome["ok"],
                }
                for (call, outcome), text in zip(message.results, message.texts, strict=True)
            ]
        case Reply():
            blocks: list[Json] = [
                {"type": "text", "text": message.text},
                *({"type": "tool_use", **vars(call)} for call in message.calls),
            ]
            if message.provider == PROVIDER:
                blocks = message.raw["content"]
            return [_with_object_input(block) for block in blocks]


def _with_object_input(block: Json) -> Json:
    if block["type"] == "tool_use" and not isinstance(block["input"], dict):
        return {**block, "input": {"malformed": block["input"]}}
    return block


def _assemble(events: Iterable[Any], on_text: TextListener) -> Json:
    message: Json = {"usage": {}}
    blocks: dict[int, Json] = {}
    finished = False
    for event in events:
        match event["type"]:
            case "message_start":
                message.update(event["message"])
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                _extend(blocks[event["index"]], event["delta"], on_text)
            case "message_delta":
                message.update(event["delta"])
                message["usage"].update({k: v for k, v in event["usage"].items() if v is not None})
            case "message_stop":
                finished = True
    if not finished:
        raise ModelError("Claude's reply was cut off.", retryable=True)
    for block in blocks.values():
        if arguments := block.pop("partial_json", ""):
            block["input"] = parse_arguments(arguments)
    return {**message, "content": list(blocks.values())}


def _extend(block: Json, delta: Json, on_text: TextListener) -> None:
    for field in ("text", "thinking", "signature", "partial_json"):
        if field in delta:
            block[field] = block.get(field, "") + delta[field]
    if "citation" in delta:
        block["citations"] = [*(block.get("citations") or []), delta["citation"]]
    on_text(delta.get("text", ""))


def _reply(message: Json, request_id: str) -> Reply:
    content, usage = message["content"], message["usage"]
    return Reply(
        text="".join(block["text"] for block in content if block["type"] == "text"),
        calls=[
            ToolCall(block["id"], block["name"], block["input"])
            for block in content
            if block["type"] == "tool_use"
        ],
        stop=STOPS.get(message.get("stop_reason"), "incomplete"),
        thinking="\n\n".join(filter(None, (block.get("thinking") for block in content))),
        provider=PROVIDER,
        model=message.get("model", ""),
        request_id=request_id,
        input_tokens=sum(usage.get(field) or 0 for field in INPUT_TOKEN_FIELDS),
        output_tokens=usage.get("output_tokens") or 0,
        cached_tokens=usage.get("cache_read_input_tokens") or 0,
        cache_write_tokens=usage.get("cache_creation_input_tokens") or 0,
        raw={key: message.get(key) for key in ("content", "stop_reason", "stop_details", "usage")},
    )
