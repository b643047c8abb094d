"""A conversation as plain lines, to read or to compare."""

import json
from collections.abc import Iterable, Iterator

from audit import log
from support_agent.agent.context import Event, Kind
from support_agent.conversations import replies
from support_agent.conversations.terminal import CONTROL_CHARACTERS


def events_of(entries: Iterable[log.Logged]) -> list[Event]:
    return [Event(entry.kind, entry.content) for entry in entries]


def lines(events: Iterable[Event]) -> list[str]:
    return [printable(line) for event in events for line in _lines(event)]


def transcript(entries: Iterable[log.Logged]) -> list[str]:
    """Like `lines`, with the calls' results, and each reply whole, as the customer gets it."""
    return [printable(line) for entry in entries for line in _in_full(entry)]


def printable(text: str) -> str:
    """One line, with no escape codes."""
    return CONTROL_CHARACTERS.sub("", " ".join(text.split()))


def _in_full(entry: log.Logged) -> Iterator[str]:
    data = entry.content
    match entry.kind:
        case Kind.TURN_ENDED | Kind.NOTICE:
            if text := replies.text_of(entry):
                yield f"reply: {text}"
            if data.get("result", {}).get("status") == "handed_off":
                yield f"hand-off: {data['result']['reason']}"
        case Kind.TOOL_FINISHED if data["outcome"]["ok"]:
            result = json.dumps(data["outcome"].get("result"), ensure_ascii=False)
            yield f"result: {data['name']} {result}"
        case Kind.MODEL_REPLIED if data["reply"]["stop"] != "done" and data["reply"]["text"]:
            yield f"not shown: {data['reply']['text']}"
        case Kind.MODEL_FAILED:
            yield f"model failed: {data['message']}"
        case Kind.NUDGED:
            yield f"nudge: {data['text']}"
        case _:
            yield from _lines(Event(entry.kind, data))
    if entry.kind == Kind.REPLY_WITHHELD:
        yield f"because: {' '.join(data['problems'])}"


def _lines(event: Event) -> Iterator[str]:
    data = event.data
    match event.kind:
        case Kind.MESSAGE:
            pictures = f" [pictures: {len(data['photos'])}]" if "photos" in data else ""
            yield f"{'staff' if data.get('aside') else 'customer'}: {data['text']}{pictures}"
        case replies.WRITTEN:
            yield f"staff reply: {data['text']}"
        case Kind.TOOL_CALLED | Kind.TOOL_REFUSED:
            arguments = json.dumps(data["input"], ensure_ascii=False, sort_keys=True)
            yield f"call: {data['name']} {arguments}"
        case Kind.REPLY_WITHHELD:
            yield f"withheld: {data['draft']}"
        case Kind.TURN_ENDED:
            if data["result"]["text"]:
                yield f"{'offer' if 'offer' in data else 'answer'}: {data['result']['text']}"
            if data["result"]["status"] == "handed_off":
                yield f"hand-off: {data['result']['reason']}"
    if event.kind in (Kind.TOOL_REFUSED, Kind.TOOL_FINISHED) and not data["outcome"]["ok"]:
        error = data["outcome"]["error"]
        yield f"error: {data['name']}: {error['kind']}: {error['message']}"
