"""`openai:MODEL`: a model with tool calls of its own, behind the Chat Completions API."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from support_agent.llm.schemas import portable
from support_agent.llm.types import (
    Json,
    Message,
    Reply,
    Request,
    TextListener,
    ToolCall,
    ToolResults,
    UserMessage,
    compact,
    parse_arguments,
)

if TYPE_CHECKING:
    from support_agent.llm.chat import Endpoint

PROVIDER = "openai"


class NativePlanner:
    def __init__(self, endpoint: "Endpoint") -> None:
        self.endpoint = endpoint

    def respond(self, request: Request, on_text: TextListener) -> Reply:
        sent = body(request, self.endpoint.model)
        completion = self.endpoint.complete(sent, request.messages, on_text)
        message, stop = completion.message, completion.stop
        calls = [
            _call(call, f"call_{len(request.messages)}_{n}")
            for n, call in enumerate(message.get("tool_calls", ()))
        ]
        return Reply(
            text=str(message.get("content") or ""),
            calls=calls,
            # Several servers end a reply that has calls with a plain "stop".
            stop="tool_use" if calls and stop == "done" else stop,
            thinking=str(message.get("reasoning_content") or message.get("reasoning") or ""),
            provider=PROVIDER,
            raw={"message": message, "for": self.endpoint.model, **completion.raw},
            **completion.about,
        )


def body(request: Request, model: str | None = None) -> Json:
    """Build the request's body. A reply's unknown fields go back only to the same `model`."""
    messages = [part for message in request.messages for part in _messages(message, model)]
    tools = [{"type": "function", "function": function_of(tool)} for tool in request.tools]
    return {"messages": in_turns(request.instructions, messages)} | (
        {"tools": tools} if tools else {}
    )


def function_of(tool: Json) -> Json:
    parameters = portable(tool["input_schema"])
    return {"name": tool["name"], "description": tool["description"], "parameters": parameters}


def arguments_text(call: ToolCall) -> str:
    """Servers parse the arguments in a history, and refuse it if they are not an object."""
    return compact(call.input if isinstance(call.input, dict) else {"malformed": call.input})


def in_turns(system: str, messages: Iterable[Json]) -> list[Json]:
    """Merge consecutive user messages, which many chat templates refuse."""
    joined: list[Json] = [{"role": "system", "content": system}] if system.strip() else []
    for message in messages:
        if joined and message["role"] == joined[-1]["role"] == "user":
            message = {**message, "content": f"{joined.pop()['content']}\n\n{message['content']}"}
        joined.append(message)
    return joined


def _call(call: Json, fallback_id: str) -> ToolCall:
    function = call.get("function") or {}
    given: Any = function.get("arguments") or {}
    arguments = parse_arguments(given) if isinstance(given, str) else given
    return ToolCall(str(call.get("id") or fallback_id), str(function.get("name", "")), arguments)


def _messages(message: Message, model: str | None) -> Iterator[Json]:
    match message:
        case UserMessage():
            yield {"role": "user", "content": message.tagged}
        case ToolResults():
            for (call, _), text in zip(message.results, message.texts, strict=True):
                yield {"role": "tool", "tool_call_id": call.id, "content": text}
        case Reply() if message.calls or message.text.strip():
            own = message.provider == PROVIDER and message.raw.get("for") == model
            # A reply that came through the Responses API has no message.
            sent: Json = message.raw.get("message", {}) if own else {}
            originals = sent.get("tool_calls") or [{}] * len(message.calls)
            calls = [
                _call_for_history(*pair) for pair in zip(message.calls, originals, strict=True)
            ]
            reply = {**sent, "role": "assistant", "content": message.text}
            yield {**reply, "tool_calls": calls} if calls else reply


def _call_for_history(call: ToolCall, original: Json) -> Json:
    function = {
        **original.get("function", {}),
        "name": call.name,
        "arguments": arguments_text(call),
    }
    return {**original, "id": call.id, "type": "function", "function": function}
