"""A stand-in for Anthropic's Messages API. It streams, and refuses what the real one refuses."""

import hashlib
import itertools
import json
import re
from dataclasses import dataclass, field

KEY = "sk-ant-loopback"
MODELS = ("claude-sonnet-5-6", "claude-haiku-5-5")
NOT_STRICT = ("minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "oneOf")

_ids = itertools.count(1)


def text(words):
    return {"type": "text", "text": words}


def thinking(words=""):
    return {"type": "thinking", "thinking": words}


def use(name, arguments):
    """`arguments` may be a string, which is streamed as it stands."""
    return {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": arguments}


@dataclass
class Says:
    blocks: list
    stop: str | None = ""
    # Breaks the stream inside the last block: "cleanly", "rudely", or the type of an error event.
    cut: str = ""
    # A threading.Event that the stream waits for, after the first piece of its last block.
    gate: object = None


@dataclass
class Fails:
    status: int
    type: str
    headers: dict = field(default_factory=dict)
    details: dict | None = None
    message: str = ""


class MessagesAPI:
    def __init__(self):
        self.script = []
        self.requests = []
        self.refusals = []

    def will(self, *steps):
        """Each step is Says, Fails, a list of blocks or a string."""
        self.script += steps

    def next_step(self, request):
        return self.script.pop(0) if self.script else Fails(400, "script_is_empty")

    def handle(self, http):
        request = json.loads(http.body)
        self.requests.append(request)
        if http.headers.get("Authorization") != f"Bearer {KEY}":
            step = Fails(401, "authentication_error")
        elif request["model"] not in MODELS:
            step = Fails(404, "not_found_error")
        elif problem := next(problems(request), None):
            self.refusals.append(problem)
            return http.answer(400, _error("invalid_request_error", problem))
        else:
            step = self.next_step(request)
        if isinstance(step, Fails):
            headers = {"request-id": "req_failed", **step.headers}
            error = _error(step.type, step.message or step.type, step.details)
            return http.answer(step.status, error, headers)
        if not isinstance(step, Says):
            step = Says([text(step)] if isinstance(step, str) else step)
        return self._stream(http, request, step)

    def _stream(self, http, request, step):
        http.send_response(200)
        http.send_header("Content-Type", "text/event-stream")
        http.send_header("request-id", f"req_{len(self.requests)}")
        if step.cut == "rudely":
            http.send_header("Content-Length", "99999")
        http.end_headers()

        def send(kind, **data):
            event = json.dumps({"type": kind, **data})
            http.wfile.write(f"event: {kind}\ndata: {event}\n\n".encode())

        usage = {"input_tokens": 10, "output_tokens": 1}
        usage |= {"cache_read_input_tokens": 60, "cache_creation_input_tokens": 30}
        opening = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
        send("message_start", message={**opening, "model": request["model"], "usage": usage})
        send("ping")
        for index, block in enumerate(step.blocks):
            last = index == len(step.blocks) - 1
            start, deltas = _in_pieces(block, _binding(request, request["messages"]))
            send("content_block_start", index=index, content_block=start)
            for number, delta in enumerate(deltas):
                send("content_block_delta", index=index, delta=delta)
                if last and number == 0 and step.gate:
                    step.gate.wait(60)
            if last and step.cut:
                if step.cut.endswith("_error"):
                    send("error", error={"type": step.cut, "message": step.cut})
                return
            send("content_block_stop", index=index)
        calls = any(block["type"] == "tool_use" for block in step.blocks)
        stop = ("tool_use" if calls else "end_turn") if step.stop == "" else step.stop
        details = {"type": "refusal", "explanation": "declined"} if stop == "refusal" else None
        delta = {"stop_reason": stop, "stop_details": details}
        send("message_delta", delta=delta, usage={"output_tokens": 20, "input_tokens": None})
        send("message_stop")


def _in_pieces(block, signature):
    def halves(kind, name, whole):
        middle = len(whole) // 2
        return [{"type": kind, name: piece} for piece in (whole[:middle], whole[middle:])]

    match block["type"]:
        case "text":
            return text(""), halves("text_delta", "text", block["text"])
        case "thinking":
            signed = {"type": "signature_delta", "signature": signature}
            pieces = halves("thinking_delta", "thinking", block["thinking"])
            return {**thinking(), "signature": ""}, [*pieces, signed]
        case "tool_use":
            given = block["input"]
            arguments = given if isinstance(given, str) else json.dumps(given)
            return {**block, "input": {}}, halves("input_json_delta", "partial_json", arguments)
    return block, []


def _error(kind, message, details=None):
    return {"type": "error", "error": {"type": kind, "message": message, "details": details}}


def _binding(request, earlier):
    prefix = [request["model"], request.get("system"), request.get("tools"), earlier]
    return hashlib.sha256(json.dumps(prefix).encode()).hexdigest()


def problems(request):
    for name in ("temperature", "top_p", "top_k"):
        if name in request:
            yield f"{name} is not supported"
    if request.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "tool_choice cannot be forced"
    if request.get("thinking", {}).get("type") in ("enabled", "disabled"):
        yield "only adaptive reasoning is supported"
    if isinstance(request.get("system"), str) and not request["system"].strip():
        yield "system must not be blank"
    for tool in request.get("tools", []):
        if tool["input_schema"].keys() & {"oneOf", "anyOf", "allOf"}:
            yield "input_schema does not support combinators at the top level"
        for name in tool["input_schema"].get("properties", ()):
            if not re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name):
                yield "property keys should match the pattern"
        if tool.get("strict") and any(f'"{word}"' in json.dumps(tool) for word in NOT_STRICT):
            yield "a strict tool has an unsupported keyword"
    yield from _history_problems(request)


def _history_problems(request):
    messages, unanswered = request["messages"], []
    if messages[-1]["role"] == "assistant" and not _was_paused(messages[-1]):
        yield "prefill is not supported"
    for position, message in enumerate(messages):
        blocks = message["content"]
        if not blocks:
            yield "content must not be empty"
        if [block.get("tool_use_id") for block in blocks[: len(unanswered)]] != unanswered:
            yield "tool_use ids were found without tool_result blocks immediately after"
        if any(block["type"] == "tool_result" for block in blocks[len(unanswered) :]):
            yield "unexpected tool_use_id"
        for block in blocks:
            yield from _block_problems(block, _binding(request, messages[:position]))
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
    if unanswered:
        yield "tool_use ids were found without tool_result blocks immediately after"


def _block_problems(block, binding):
    if None in block.values():
        yield "null is not allowed in a block"
    if block["type"] == "text" and not block["text"].strip():
        yield "text content blocks must contain non-whitespace text"
    if block["type"] == "tool_use" and not isinstance(block["input"], dict):
        yield "tool_use.input must be an object"
    if block["type"] == "thinking" and block["signature"] != binding:
        yield "this `thinking` block is bound to a different conversation"


def _was_paused(message):
    return message["content"][-1]["type"] == "server_tool_use"
