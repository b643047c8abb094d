"""Conversations in a terminal."""

import json
import re
from itertools import groupby

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from support_agent.llm.types import Json

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_turn(conversation: Json, before: Json | None) -> None:
    """Print what `conversation` has gained since it stood at `before`."""
    console = Console(highlight=False)
    calls = [
        (name, call)
        for name in ("lookups", "tool_calls")
        for call in conversation[name][len(before[name]) if before else 0 :]
    ]
    for _, group in groupby(calls, key=lambda pair: (pair[0], pair[1]["round"])):
        together = [call for _, call in group]
        for position, call in enumerate(together):
            corner = "┌" if position == 0 else "└" if position == len(together) - 1 else "│"
            console.print(_call_line(corner if len(together) > 1 else "·", call))
    rounds = conversation["rounds"] - (before["rounds"] if before else 0)
    console.print(Text(f"  {rounds} rounds, {conversation['status'].replace('_', ' ')}", "dim"))
    console.print(Padding(_plain(conversation["reply"] or ""), (1, 2, 0, 2), expand=False))
    if conversation["needs_person"]:
        console.print(_plain(f"  Needs a person: {conversation['needs_person']}", "yellow"))
    for line in conversation["findings"]:
        console.print(_plain(f"    {line}", "dim"))


def _call_line(corner: str, call: Json) -> Text:
    outcome = call["outcome"] or {"ok": False, "error": {"kind": "no result"}}
    arguments = _plain(json.dumps(call["input"], ensure_ascii=False), "dim")
    arguments.truncate(40, overflow="ellipsis", pad=True)
    timing = f"{call['ms']:5.0f} ms" if call["ms"] is not None else " " * 8
    name = _plain(f"{call['name']:<12} ", "bold")
    return Text.assemble(f"  {corner} ", name, arguments, f" {timing}  ", _verdict(outcome))


def _verdict(outcome: Json) -> Text:
    if not outcome["ok"]:
        return _plain(outcome["error"]["kind"], "red")
    match outcome["result"]:
        case {"status": "offered"}:
            return _plain("offered", "yellow")
        case {"preview": True}:
            return _plain("preview", "yellow")
    return _plain("ok", "green")


def _plain(text: str, style: str = "") -> Text:
    """Customers' text is neither markup nor escape codes."""
    return Text(CONTROL_CHARACTERS.sub("", text), style)
