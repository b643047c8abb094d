"""Replaying a conversation from its log. Nothing is written, and no real tool runs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from audit import log
from audit.models import Entry
from orders.errors import NeedsConsent
from support_agent.agent import Agent, ExecutionContext, Tool, ToolError, fingerprint
from support_agent.agent.context import OFFER, Event, Kind, failure
from support_agent.agent.evidence import Fact
from support_agent.agent.paging import read_more
from support_agent.conversations.models import Conversation
from support_agent.conversations.prompts import frozen_prompt
from support_agent.conversations.replies import WRITTEN
from support_agent.conversations.summaries import tool_calls
from support_agent.evals.past_ledger import past_ledger
from support_agent.evals.traces import events_of
from support_agent.llm import Request
from support_agent.llm.rules import phrases
from support_agent.llm.types import Json
from support_agent.tools import AddedTool, registry
from support_agent.tools.base import make_offer
from support_agent.tools.hand_offs import hand_off
from support_agent.tools.lookups import find_orders

NOT_RECORDED = "The conversation never made this call, so a replay has no result for it."
# These events come from outside the agent, so a rerun takes them from the log unchanged.
INPUTS = (Kind.MESSAGE, Kind.NOTICE, Kind.CALL_REQUESTED, Kind.TURN_SKIPPED, Kind.ERASED, WRITTEN)


@dataclass(frozen=True)
class Step:
    """One request to the planner."""

    number: int
    seq: int
    model: str
    did: str
    # matches, differs or erased
    check: str


class Recording:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.entries = log.read(conversation.pk)
        self.instructions, self.definitions = frozen_prompt(conversation)

    def steps(self) -> list[Step]:
        """Rebuild each request from the entries before it, and compare it with its hash."""
        kinds = (Kind.MODEL_REPLIED, Kind.MODEL_FAILED)
        headers = Entry.objects.filter(stream=self.conversation.pk, kind__in=kinds).order_by("seq")
        last = self.entries[-1].seq if self.entries else 0
        numbers = list(headers.filter(seq__lte=last).values_list("seq", flat=True))
        steps = {seq: Step(n, seq, "", "", "erased") for n, seq in enumerate(numbers, 1)}
        context = ExecutionContext()
        for entry in self.entries:
            if entry.kind in kinds:
                history = tuple(context.history)
                request = Request(self.instructions, self.definitions, history, context.discarded)
                same = fingerprint.of(request) == entry.content.get("request")
                found = {**_described(entry), "check": "matches" if same else "differs"}
                steps[entry.seq] = replace(steps[entry.seq], **found)
            context.apply(Event(entry.kind, entry.content))
        return list(steps.values())


def _described(entry: log.Logged) -> Json:
    if not (reply := entry.content.get("reply")):
        return {"did": "no reply"}
    names = ", ".join(call["name"][:40] for call in reply["calls"])
    did = {"tool_use": names, "done": "answer"}.get(reply["stop"], reply["stop"])
    return {"model": reply["model"], "did": did}


@dataclass(frozen=True)
class _RecordedTool(Tool):
    """Validates arguments like the real tool, then returns an outcome from the log."""

    def call(self, arguments: Any, context: ExecutionContext) -> Json:
        return self.refusal(arguments) or dict(self.function(arguments))


class Rerun:
    """Runs the conversation again from one step, with another planner or prompt.

    It also serves as the loop's journal, and keeps the new events in memory.
    """

    def __init__(
        self, recording: Recording, start: Step, model: str, instructions: str | None, budgets: Json
    ) -> None:
        self.entries, self.start, self.model = recording.entries, start, model
        self.conversation = recording.conversation.pk
        self.calls = [call for call in tool_calls(self.entries) if call["outcome"]]
        self.runs = {str(run.turn): run for run in recording.conversation.runs.all()}
        text = recording.instructions if instructions is None else instructions
        self.agent = Agent(model, list(self._tools(recording.definitions)), text, **budgets)
        self.agent.definitions, self.agent.ledger = recording.definitions, self._ledger
        self.agent.lookups = self._lookups
        earlier = events_of(entry for entry in self.entries if entry.seq < start.seq)
        self.context = ExecutionContext.fold(earlier)
        self.events: list[Event] = []
        # The sequence numbers of the log entries of the turn that is being rerun.
        self.span = range(start.seq, self._end_of_turn(start.seq))
        self.used: set[int] = set()
        # The recorded turns in which a yes ran an offer's call, and those calls.
        messages = (entry.content for entry in self.entries if entry.kind == Kind.MESSAGE)
        self.yeses = {message["turn"] for message in messages if "offer" in message.get("call", {})}
        self.confirmed = set(_confirmed_calls(self.entries, self.yeses))
        # What a yes would now run.
        self.offer: Json | None = None

    def recorded(self) -> list[Event]:
        return events_of(entry for entry in self.entries if entry.seq >= self.start.seq)

    def run(self) -> list[Event]:
        self._finish_turn()
        direct = False
        for entry in self.entries:
            if entry.seq < self.start.seq:
                continue
            event = Event(entry.kind, entry.content)
            if entry.kind == Kind.TURN_STARTED:
                direct = self.runs[entry.content["turn"]].direct
            if entry.kind == Kind.MESSAGE:
                event, self.offer = self._as_answer(event), None
            elif entry.kind == Kind.TOOL_CALLED and direct:
                self.used.add(entry.seq)
            if direct or entry.kind in INPUTS:
                self.context.apply(event)
                self.events.append(event)
                direct = direct and entry.kind != Kind.TURN_ENDED
            elif entry.kind == Kind.TURN_STARTED:
                self.span = range(entry.seq, self._end_of_turn(entry.seq))
                self.agent.start(self.context, self, event.data["turn"], event.data["briefing"])
                self._finish_turn()
        return self.events

    def record(self, events: Sequence[Event]) -> None:
        self.events += events
        for event in events:
            if event.kind == Kind.TURN_ENDED:
                self.offer = event.data.get("offer")

    def draft(self, text: str) -> None:
        pass

    def _as_answer(self, message: Event) -> Event:
        """A yes runs what the rerun has offered, which need not be what the recording did."""
        data = {key: value for key, value in message.data.items() if key != "call"}
        recorded = message.data.get("call")
        if recorded and recorded.get("pressed"):
            return message
        plain_yes = phrases.PLAIN_YES.fullmatch(phrases.tidy(data["text"]))
        if self.offer and (recorded or plain_yes):
            call = {key: self.offer[key] for key in ("name", "input")}
            data["call"] = {"offer": "", "agreed": "", **(recorded or {}), **call}
        return Event(message.kind, data)

    def _lookups(self, context: ExecutionContext) -> list[tuple[str, Json]]:
        ahead = (call for call in self.calls if call["lookup"] and call["seq"] in self.span)
        return [(call["name"], call["input"]) for call in ahead]

    def _finish_turn(self) -> None:
        turn = self.context.execution_id
        # A structured request goes to the rules, whichever model is set.
        planner = "" if turn in self.yeses else self.runs[turn].planner
        self.agent.model = planner or self.model
        self.agent.finish(self.context, self)

    def _end_of_turn(self, seq: int) -> int:
        ends = (e.seq for e in self.entries if e.seq >= seq and e.kind == Kind.TURN_ENDED)
        return next(ends, self.entries[-1].seq) + 1

    def _tools(self, definitions: Sequence[Json]) -> Iterator[Tool]:
        ours = (tool for tool in registry.all_tools() if not isinstance(tool, AddedTool))
        schemas = {tool.name: tool.schema for tool in ours}
        for definition in definitions:
            name = definition["name"]
            if name == hand_off.name:
                yield hand_off
            elif name != read_more.name:
                schema = schemas.get(name) or definition["input_schema"]
                yield _RecordedTool(name, "", schema, partial(self._outcome, name))

    def _outcome(self, name: str, arguments: Json) -> Json:
        """Return this call's next logged result in the turn, else an earlier or a later one."""
        # Only a yes gets the result of a yes. The model's own call would have become an offer.
        after_yes = "offer" in (self.context.direct or {})
        named = [
            call
            for call in self.calls
            if call["name"] == name and (call["seq"] in self.confirmed) == after_yes
        ]
        same = [
            call
            for call in named
            if _significant_arguments(call["input"]) == _significant_arguments(arguments)
        ]
        if not same and name == find_orders.name:
            # No two planners word a search alike, but in one turn they look for the same thing.
            same = [call for call in named if call["seq"] in self.span and call["outcome"]["ok"]]
        fresh = [c for c in same if c["seq"] in self.span and c["seq"] not in self.used]
        earlier = [call for call in reversed(same) if call["seq"] < self.span.stop]
        if not (call := next(iter(fresh or earlier or same), None)):
            return failure("tool_error", NOT_RECORDED)
        self.used.add(call["seq"])
        return self._offer_again(call) or dict(call["outcome"])

    def _offer_again(self, call: Json) -> Json | None:
        """If the call ended in an offer, or was refused beside one, do as the real tool did."""
        outcome = call["outcome"]
        result = outcome.get("result")
        if outcome.get("error", {}).get("code") == "one_offer":
            if OFFER not in self.context.state:
                return failure("tool_error", NOT_RECORDED)
            text = ""
        elif isinstance(result, dict) and result.get("status") == "offered" and "offer" in result:
            text = result["offer"]
        else:
            return None
        try:
            offered = make_offer(
                call["name"], call["input"], NeedsConsent(text, text), self.context
            )
        except ToolError as error:
            return error.outcome
        return {"ok": True, "result": offered}

    def _ledger(self, others: Collection[str]) -> list[Fact]:
        """Return the ledger as it stood then, without what the rerun has not done."""
        given = (c for c in self.calls if c["seq"] < self.start.seq or c["seq"] in self.used)
        return past_ledger(
            self.conversation,
            [entry for entry in self.entries if entry.seq < self.span.stop],
            self.start.seq,
            (call["outcome"] for call in given),
            others,
        )


def _confirmed_calls(entries: Sequence[log.Logged], yeses: Collection[str]) -> Iterator[int]:
    turn = ""
    for entry in entries:
        if entry.kind == Kind.TURN_STARTED:
            turn = entry.content["turn"]
        elif entry.kind == Kind.TOOL_CALLED and turn in yeses:
            yield entry.seq


def _significant_arguments(arguments: Any) -> Any:
    """Drop the arguments that differ between models without changing the result."""
    if not isinstance(arguments, dict):
        return arguments
    aside = ("note", "expected_amount")
    given = {key: v for key, v in arguments.items() if key not in aside and v is not False}
    return {"to": "original", **given}
