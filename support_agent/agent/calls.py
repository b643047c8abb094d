"""Running one round of calls: lookups together, then writes one by one."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from support_agent.agent.context import Event, ExecutionContext, Kind, failure
from support_agent.agent.tool import Tool
from support_agent.agent.validation import plain_json
from support_agent.llm.types import Json, ToolCall

MAX_CALLS_PER_ROUND = 20

# Threads start on demand. The ceiling is high because a lookup that hangs keeps its thread.
_lookups = ThreadPoolExecutor(max_workers=256, thread_name_prefix="lookup")


class Toolbox:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = {tool.name: tool for tool in tools}
        if len(self.tools) < len(tools):
            raise ValueError("Two tools have the same name.")

    def refusal(self, name: str, arguments: Any, index: int = 0) -> Json | None:
        """The outcome that refuses a call, if it may not run."""
        if name not in self.tools:
            return self._unknown(name)
        if index >= MAX_CALLS_PER_ROUND:
            return failure("invalid_input", f"Make at most {MAX_CALLS_PER_ROUND} calls at a time.")
        return self.tools[name].refusal(arguments)

    def _unknown(self, name: str) -> Json:
        known = ", ".join(self.tools)
        return failure("unknown_tool", f"There is no tool {name[:100]!a}. Use one of: {known}.")

    def run(self, context: ExecutionContext, *, resumed: bool) -> Iterator[list[Event]]:
        """Run the round's open calls. The caller commits each batch before the next one starts."""
        lookups: dict[int, ToolCall] = {}
        others: dict[int, ToolCall] = {}
        for index, call in enumerate(context.calls):
            if index not in context.outcomes:
                tool = self.tools.get(call.name)
                (lookups if tool and tool.read_only else others)[index] = call
        if lookups:
            yield self._look_up(lookups, context)
        for index, call in others.items():
            yield [_finished(index, call, *_timed(self._write, call, context, resumed))]

    def _look_up(self, calls: dict[int, ToolCall], context: ExecutionContext) -> list[Event]:
        started = time.monotonic()
        futures: dict[int, Future[tuple[Json, float]]] = {
            index: _lookups.submit(
                copy_context().run, _timed, self.tools[call.name].call, call.input, context
            )
            for index, call in calls.items()
        }
        events = []
        for index, call in calls.items():
            limit = self.tools[call.name].timeout
            try:
                outcome, seconds = futures[index].result(started + limit - time.monotonic())
            except TimeoutError:
                futures[index].cancel()
                outcome = failure("timeout", f"{call.name} gave no result in {limit:g} seconds.")
                seconds = limit
            events.append(_finished(index, call, outcome, seconds))
        return events

    def _write(self, call: ToolCall, context: ExecutionContext, resumed: bool) -> Json:
        if not (tool := self.tools.get(call.name)):
            return self._unknown(call.name)
        if not tool.repeatable and (resumed or _may_have_run(call, context)):
            message = f"{call.name} was interrupted and may have run. It was not repeated."
            return failure("tool_error", message, may_have_run=True)
        return tool.call(call.input, context)


def _may_have_run(call: ToolCall, context: ExecutionContext) -> bool:
    """Whether the same call was cut short earlier in this turn. A model would just try again."""
    earlier = [pair for done in context.rounds for pair in done.results]
    earlier += [(context.calls[index], outcome) for index, outcome in context.outcomes.items()]
    return any(
        (other.name, other.input) == (call.name, call.input)
        and outcome.get("error", {}).get("may_have_run")
        for other, outcome in earlier
    )


def announcement(index: int, call: ToolCall, refusal: Json | None) -> Event:
    """The event that must be committed before a call runs, or that says why it will not."""
    data = plain_json({"index": index, **vars(call)})
    if refusal:
        return Event(Kind.TOOL_REFUSED, {**data, "outcome": refusal})
    return Event(Kind.TOOL_CALLED, data)


def _timed(function: Callable[..., Json], *arguments: Any) -> tuple[Json, float]:
    started = time.monotonic()
    return function(*arguments), time.monotonic() - started


def _finished(index: int, call: ToolCall, outcome: Json, seconds: float) -> Event:
    data = {"index": index, "id": call.id, "name": call.name, "outcome": outcome}
    return Event(Kind.TOOL_FINISHED, {**data, "ms": round(seconds * 1000, 1)})
