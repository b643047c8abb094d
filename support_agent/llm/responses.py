"""`openai:MODEL` through the Responses API, which OpenAI's current models need for tools."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from support_agent.llm.history import THINKING_DROPPED, thinking_starts
from support_agent.llm.native import PROVIDER, arguments_text, function_of
from support_agent.llm.openai_client import Client, ContextFull, token_counts
from support_agent.llm.streams import MAX_CHARACTERS, TimedStream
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
)

# A call that another planner got wrong may have any name, and the API checks those in a history.
NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


class ResponsesPlanner:
    def __init__(self, client: Client) -> None:
        self.client = client

    def respond(self, request: Request, on_text: TextListener) -> Reply:
        try:
            return self._respond(request, on_text)
        except ContextFull:
            return Reply(stop="context_full", provider=PROVIDER, model=self.client.model)

    def _respond(self, request: Request, on_text: TextListener) -> Reply:
        try:
            return self._stream(request, thinking_starts(request.messages), on_text)
        except ModelError as error:
            if error.details.get("error_code") != "invalid_encrypted_content":
                raise
        # Reasoning is encrypted for one organisation, so a new key may be unable to use it.
        reply = self._stream(request, len(request.messages), on_text)
        return replace(reply, raw={**reply.raw, THINKING_DROPPED: True})

    def _stream(self, request: Request, reasoning_from: int, on_text: TextListener) -> Reply:
        body: Json = {
            "input": list(_input(request.messages, self.client.model, reasoning_from)),
            # OpenAI then keeps no copy of the response, so the reasoning has to travel with us.
            "store": False,
            "include": ["reasoning.encrypted_content"],
        }
        if request.instructions.strip():
            body["instructions"] = request.instructions
        if request.tools:
            # Strict mode, the default here, would make every optional argument required.
            body["tools"] = [
                {"type": "function", **function_of(tool), "strict": False} for tool in request.tools
            ]
        with self.client.stream("/responses", body) as stream:
            response = self._assemble(stream, on_text)
            return _reply(response, self.client.model, stream.headers.get("x-request-id", ""))

    def _assemble(self, stream: TimedStream, on_text: TextListener) -> Json:
        response: Json = {}
        items, size = [], 0
        for event in stream:
            delta = event.get("delta") or ""
            if (size := size + len(delta)) > MAX_CHARACTERS:
                raise ModelError("The model's reply would not end.")
            on_text(delta if event["type"] == "response.output_text.delta" else "")
            match event["type"]:
                case "response.output_item.done":
                    items.append(event["item"])
                case "response.completed" | "response.incomplete":
                    response = event["response"]
                case "response.failed":
                    raise self.client.explain(event["response"].get("error"), stream.headers)
                case "error":
                    raise self.client.explain(event, stream.headers)
        if not response:
            raise ModelError("The model's reply was cut off.", retryable=True)
        return {**response, "output": items or response.get("output") or []}


def _reply(response: Json, model: str, request_id: str) -> Reply:
    output = response["output"]
    messages = [item for item in output if item["type"] == "message"]
    # A model may comment on its work before it answers. Only the answer is for the customer.
    answers = [item for item in messages if item.get("phase") != "commentary"] or messages
    texts = ("".join(part.get("text", "") for part in item["content"]) for item in answers)
    thoughts = (part["text"] for item in output for part in item.get("summary") or ())
    return Reply(
        text="\n\n".join(filter(None, texts)),
        calls=[
            ToolCall(item["call_id"], item["name"], parse_arguments(item["arguments"] or "{}"))
            for item in output
            if item["type"] == "function_call"
        ],
        stop=_stop(response),
        thinking="\n\n".join(thoughts),
        provider=PROVIDER,
        model=str(response.get("model") or model),
        request_id=request_id,
        raw={"output": output, "for": model, "incomplete": response.get("incomplete_details")},
        **token_counts(response.get("usage") or {}, "input_tokens", "output_tokens"),
    )


def _stop(response: Json) -> Stop:
    output = response["output"]
    reason = (response.get("incomplete_details") or {}).get("reason")
    parts = (part for item in output for part in item.get("content") or ())
    if reason == "content_filter" or any(part["type"] == "refusal" for part in parts):
        return "refusal"
    if response.get("status") != "completed":
        return "incomplete"
    return "tool_use" if any(item["type"] == "function_call" for item in output) else "done"


def _input(history: Sequence[Message], model: str, reasoning_from: int) -> Iterator[Json]:
    call_ids: list[str] = []
    for index, message in enumerate(history):
        match message:
            case UserMessage():
                yield {"role": "user", "content": message.tagged}
            case ToolResults():
                for call_id, text in zip(call_ids, message.texts, strict=True):
                    yield {"type": "function_call_output", "call_id": call_id, "output": text}
            case Reply() if index >= reasoning_from and _can_go_back(message, model):
                call_ids = [call.id for call in message.calls]
                yield from message.raw["output"]
            case Reply():
                # Another planner's ids may repeat, or be longer than this API allows.
                call_ids = [f"call_{index}_{n}" for n in range(len(message.calls))]
                yield from _rewritten(message, call_ids)


def _can_go_back(reply: Reply, model: str) -> bool:
    """Whether the API takes the reply's own items: reasoning needs its content and a next item."""
    output = reply.raw.get("output")
    if reply.provider != PROVIDER or reply.raw.get("for") != model or not output:
        return False
    reasoning = [item for item in output if item["type"] == "reasoning"]
    return output[-1] not in reasoning and all(item.get("encrypted_content") for item in reasoning)


def _rewritten(reply: Reply, call_ids: Sequence[str]) -> Iterator[Json]:
    if reply.text.strip():
        yield {"role": "assistant", "content": reply.text}
    for call_id, call in zip(call_ids, reply.calls, strict=True):
        yield {
            "type": "function_call",
            "call_id": call_id,
            "name": NOT_IN_A_NAME.sub("_", call.name)[:64] or "_",
            "arguments": arguments_text(call),
        }
