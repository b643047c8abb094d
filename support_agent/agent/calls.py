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
_lookup_pool = ThreadPoolExecutor(max_workers=256, thread_name_prefix="lookup")


class Toolbox:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = {tool.name: tool for tool in tools}
        if len(self.tools) < len(tools):
            raise ValueError("Two tools have the same name.")

    def refusal(self, name: str, arguments: Any, index: int = 0) -> Json | None:
        """Return the error for a call that may not run, or None."""
        if name not in self.tools:
            return self._unknown_tool(name)
        if index >= MAX_CALLS_PER_ROUND:
            return failure("invalid_input", f"Make at most {MAX_CALLS_PER_ROUND} calls at a time.")
        return self.tools[name].refusal(arguments)

    def _unknown_tool(self, name: str) -> Json:
        known = ", ".join(self.tools)
        return failure("unknown_tool", f"There is no tool {name[:100]!a}. Use one of: {known}.")

    def run(self, context: ExecutionContext, *, resumed: bool) -> Iterator[list[Event]]:
        """Run the round's unfinished calls, and yield their events in batches.

        The caller commits each batch before the next starts. `resumed` is true after a crash,
        when a write may have run without its result being logged.
        """
        lookups: dict[int, ToolCall] = {}
        writes: dict[int, ToolCall] = {}
        for index, call in enumerate(context.calls):
            if index not in context.outcomes:
                tool = self.tools.get(call.name)
                (lookups if tool and tool.read_only else writes)[index] = call
        if lookups:
            yield self._look_up(lookups, context)
        for index, call in writes.items():
            yield [_finished_event(index, call, *_timed(self._write, call, context, resumed))]

    def _look_up(self, calls: dict[int, ToolCall], context: ExecutionContext) -> list[Event]:
        started = time.monotonic()
        futures: dict[int, Future[tuple[Json, float]]] = {
            index: _lookup_pool.submit(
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
            events.append(_finished_event(index, call, outcome, seconds))
        return events

    def _write(self, call: ToolCall, context: ExecutionContext, resumed: bool) -> Json:
        if not (tool := self.tools.get(call.name)):
            return self._unknown_tool(call.name)
        if not tool.repeatable and (resumed or _may_have_run(call, context)):
            message = f"{call.name} was interrupted and may have run. It was not repeated."
            return failure("tool_error", message, may_have_run=True)
        return tool.call(call.input, context)


def _may_have_run(call: ToolCall, context: ExecutionContext) -> bool:
    """Whether the same call was interrupted earlier in this turn. Models tend to retry those."""
    earlier = [pair for done in context.rounds for pair in done.results]
    earlier += [(context.calls[index], outcome) for index, outcome in context.outcomes.items()]
    return any(
        (other.name, other.input) == (call.name, call.input)
        and outcome.get("error", {}).get("may_have_run")
        for other, outcome in earlier
    )


def call_event(index: int, call: ToolCall, refusal: Json | None) -> Event:
    """Return the event to log before a call runs: that it was called, or why it was refused."""
    data = plain_json({"index": index, **vars(call)})
    if refusal:
        return Event(Kind.TOOL_REFUSED, {**data, "outcome": refusal})
    return Event(Kind.TOOL_CALLED, data)


def lookup_event(index: int, name: str, arguments: Json) -> Event:
    """Return the event to log before a call that code makes ahead of the model."""
    called = call_event(index, ToolCall(f"lookup_{index}", name, arguments), None)
    return Event(called.kind, {**called.data, "lookup": True})


def _timed(function: Callable[..., Json], *arguments: Any) -> tuple[Json, float]:
    started = time.monotonic()
    return function(*arguments), time.monotonic() - started


def _finished_event(index: int, call: ToolCall, outcome: Json, seconds: float) -> Event:
    data = {"index": index, "id": call.id, "name": call.name, "outcome": outcome}
    return Event(Kind.TOOL_FINISHED, {**data, "ms": round(seconds * 1000, 1)})
