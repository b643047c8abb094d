"""A stand-in for a Chat Completions server. It takes the same script as the Messages API's."""

import json

from tests.support.messages_api import Fails, Says, text

KEY = "sk-loopback"
MODEL = "small"
FINISH = {"max_tokens": "length", "refusal": "content_filter"}
SIGNATURE = {"google": {"thought_signature": "signed"}}


class ChatAPI:
    path, models = "/chat/completions", (MODEL,)

    def __init__(self, native=True):
        # Without tool calls of its own, it writes a scripted call as an Action line.
        self.native = native
        self.script, self.requests, self.refusals = [], [], []
        self.fingerprint = "fp_loopback"
        details = {"cached_tokens": 60, "cache_write_tokens": 30}
        self.usage = {
            "prompt_tokens": 100,
            "completion_tokens": 20,
            "prompt_tokens_details": details,
        }

    def will(self, *steps):
        """Each step is Says, Fails, a list of blocks, a string, or a tuple of raw choices."""
        self.script += steps

    def handle(self, http):
        if not http.path.endswith(self.path):
            return refuse(http, Fails(404, "not_found"))
        request = json.loads(http.body)
        self.requests.append(request)
        if http.headers.get("Authorization") != f"Bearer {KEY}":
            step = Fails(401, "invalid_api_key")
        elif request["model"] not in self.models:
            step = Fails(404, "model_not_found")
        elif problem := next(self._problems(request), None):
            self.refusals.append(problem)
            step = Fails(400, problem)
        else:
            step = self.script.pop(0) if self.script else Fails(400, "script_is_empty")
        if isinstance(step, Fails):
            return refuse(http, step)
        if isinstance(step, str | list):
            step = Says([text(step)] if isinstance(step, str) else step)
        return self._stream(http, request, step)

    def _send_headers(self, http, cut):
        http.send_response(200)
        http.send_header("Content-Type", "text/event-stream")
        http.send_header("x-request-id", f"req_{len(self.requests)}")
        if cut == "rudely":
            http.send_header("Content-Length", "99999")
        http.end_headers()

    def _stream(self, http, request, step):
        cut = getattr(step, "cut", "")
        self._send_headers(http, cut)

        def send(**chunk):
            chunk |= {"model": MODEL, "system_fingerprint": self.fingerprint}
            http.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

        for choice in step if isinstance(step, tuple) else self._choices(step):
            send(choices=[{"index": 0, **choice}])
        if cut.endswith("_error"):
            send(error={"message": cut})
        if not cut:
            send(choices=[], usage=self.usage)
            http.wfile.write(b"data: [DONE]\n\n")

    def _choices(self, step):
        calls = [block for block in step.blocks if block["type"] == "tool_use"]
        words = "".join(block.get("text", "") for block in step.blocks)
        if not self.native:
            words += "".join(f"\nAction: {call['name']}{_in_brackets(call)}" for call in calls)
            calls = []
        for piece in halves(words):
            yield {"delta": {"role": "assistant", "content": piece}}
        for index, call in enumerate(calls):
            start = {"id": call["id"], "type": "function", "function": {"name": call["name"]}}
            yield {"delta": {"tool_calls": [{"index": index, **start, "extra_content": SIGNATURE}]}}
            given = call["input"]
            for piece in halves(given if isinstance(given, str) else json.dumps(given)):
                yield {
                    "delta": {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
                }
        if not step.cut:
            usual = "tool_calls" if calls else "stop"
            yield {"delta": {}, "finish_reason": FINISH.get(step.stop, usual)}

    def _problems(self, request):
        if request.get("tools") == [] or ("tools" in request and not self.native):
            yield "tools are not supported"
        for tool in request.get("tools", ()):
            yield from schema_problems(tool["function"]["parameters"])
        previous, unanswered = None, []
        for message in request["messages"]:
            if message["role"] == "tool":
                if not unanswered or message["tool_call_id"] != unanswered.pop(0):
                    yield "a tool message must answer a call"
            elif unanswered:
                yield "each call must be followed by its tool message"
            elif message["role"] == previous:
                yield "roles must alternate"
            for call in message.get("tool_calls", ()):
                unanswered.append(call["id"])
                if not isinstance(json.loads(call["function"]["arguments"]), dict):
                    yield "arguments must be an object"
            previous = message["role"]
        if previous == "assistant":
            yield "the last message must not be the assistant's"


def refuse(http, failure):
    error = {"message": failure.message or failure.type, "type": failure.type, "code": failure.type}
    http.answer(failure.status, {"error": error | (failure.details or {})}, failure.headers)


def schema_problems(schema):
    """What llama.cpp, Gemini or OpenAI refuses in a tool's schema."""
    if max(schema.get("maxLength", 0), schema.get("maxItems", 0)) >= 1000:
        yield "failed to parse grammar"
    if "enum" in schema and "type" not in schema:
        yield "an enum needs a type"
    if schema.get("type") == "array" and "items" not in schema:
        yield "array schema missing items"
    for part in filter(None, [*schema.get("properties", {}).values(), schema.get("items")]):
        yield from schema_problems(part)


def halves(whole):
    return filter(None, (whole[: len(whole) // 2], whole[len(whole) // 2 :]))


def _in_brackets(call):
    if isinstance(call["input"], str):
        return call["input"]
    return f"({', '.join(f'{key}={json.dumps(v)}' for key, v in call['input'].items())})"
