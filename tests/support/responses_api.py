"""A stand-in for OpenAI's Responses API. It takes the same script as the Messages API's."""

import itertools
import json
import re

from tests.support.chat_api import MODEL, ChatAPI, halves, schema_problems

REASONS = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}
USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
    "output_tokens": 20,
}
PARAMETERS = {"model", "stream", "input", "instructions", "tools", "store", "include"}

_ids = itertools.count(1)


class ResponsesAPI(ChatAPI):
    """A step that is a tuple holds raw events."""

    path, models = "/responses", (MODEL, "large")
    # Reasoning is encrypted for one organisation and one model.
    organisation = "first"

    def _stream(self, http, request, step):
        self._send_headers(http, getattr(step, "cut", ""))
        for event in step if isinstance(step, tuple) else self._events(step, request):
            http.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def _sealed(self, request):
        return f"sealed for {request['model']} of {self.organisation}"

    def _events(self, step, request):
        output = []
        for block in step.blocks:
            item, kind, whole = _item(block, self._sealed(request))
            for piece in halves(whole):
                yield {"type": f"response.{kind}.delta", "delta": piece}
            yield {"type": "response.output_item.done", "item": item}
            output.append(item)
        if step.cut.endswith("_error"):
            yield {"type": "error", "code": step.cut, "message": step.cut}
        if not step.cut:
            reason = REASONS.get(step.stop)
            status = "incomplete" if reason else "completed"
            response = {"model": request["model"], "status": status, "output": output}
            ending = {"usage": USAGE, "incomplete_details": reason and {"reason": reason}}
            yield {"type": f"response.{status}", "response": response | ending}

    def _problems(self, request):
        yield from (f"unknown parameter {name}" for name in request.keys() - PARAMETERS)
        for tool in request.get("tools", ()):
            if tool.get("strict", True):
                yield "a strict tool must require every property"
            yield from schema_problems(tool["parameters"])
        items = request["input"]
        for item, following in itertools.zip_longest(items, items[1:], fillvalue={}):
            if item.get("type") != "reasoning":
                continue
            if not item.get("encrypted_content"):
                yield "items are not persisted when store is false"
            elif item["encrypted_content"] != self._sealed(request):
                yield "invalid_encrypted_content"
            if "id" not in following:
                yield "reasoning was provided without its required following item"
        yield from _call_problems(items)


def _call_problems(items):
    calls = [item for item in items if item.get("type") == "function_call"]
    answered = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    if [call["call_id"] for call in calls] != answered or len(set(answered)) < len(answered):
        yield "each function call needs one output"
    if any(len(call_id) > 64 for call_id in answered):
        yield "call_id is too long"
    if not all(re.fullmatch(r"[a-zA-Z0-9_-]+", call["name"]) for call in calls):
        yield "name does not match the pattern"


def _item(block, sealed):
    """The output item for a block, the kind of its deltas, and the text that they add up to."""
    item = {"id": f"item_{next(_ids)}"}
    match block:
        case {"type": "thinking", "thinking": words}:
            summary = [{"type": "summary_text", "text": words}]
            item |= {"type": "reasoning", "summary": summary, "encrypted_content": sealed}
            return item | block.get("fields", {}), "reasoning_summary_text", words
        case {"type": "tool_use", "input": given}:
            arguments = given if isinstance(given, str) else json.dumps(given)
            item |= {"type": "function_call", "call_id": block["id"], "name": block["name"]}
            return item | {"arguments": arguments}, "function_call_arguments", arguments
    item |= {"type": "message", "role": "assistant", "phase": block.get("phase", "final_answer")}
    if block["type"] == "refusal":
        return item | {"content": [block]}, "refusal", block["refusal"]
    content = [{"type": "output_text", "text": block["text"], "annotations": []}]
    return item | {"content": content}, "output_text", block["text"]
