"""The agent's state in a conversation, rebuilt only by applying its logged events in order."""

import json
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, Self

from support_agent.llm.types import (
    Json,
    Message,
    Reply,
    ToolCall,
    ToolResults,
    UserMessage,
    is_persons,
    needs_photo,
)

# The key in `state` under which a tool stores its reason for handing the turn to a person.
HAND_OFF = "hand_off"
# The key in `state` for a call that waits for the customer's yes. The turn ends by asking for it.
OFFER = "offer"
# The key in a notice's `data` which says that the reply before it was shown to nobody.
WITHHELD = "withheld"
MAX_STAFF_CALL = 4_000
ERASURE = "The earlier part of this conversation has been erased."


class Kind(StrEnum):
    MESSAGE = "message.received"
    NOTICE = "notice.added"
    CALL_REQUESTED = "call.requested"
    TURN_STARTED = "turn.started"
    TURN_SKIPPED = "turn.skipped"
    MODEL_REPLIED = "model.replied"
    MODEL_FAILED = "model.failed"
    TOOL_CALLED = "tool.called"
    TOOL_REFUSED = "tool.refused"
    TOOL_FINISHED = "tool.finished"
    STATE_CHANGED = "state.changed"
    TURN_ENDED = "turn.ended"
    NUDGED = "model.nudged"
    REPLY_WITHHELD = "reply.withheld"
    SEGMENT_STARTED = "segment.started"
    ERASED = "erased"


@dataclass(frozen=True)
class Event:
    kind: str
    data: Json


@dataclass(frozen=True)
class Result:
    status: Literal["answered", "handed_off"]
    text: str = ""
    # Why a person is needed. It is for staff, not for the customer.
    reason: str = ""
    # Whether a fault ended the turn, so that trying it again makes sense.
    failed: bool = False
    # Whether a language model wrote `text`. The rules planner is not one.
    written_by_ai: bool = False
    # A summary of the turn's calls when it was stopped. For staff, like the reason.
    findings: list[str] = field(default_factory=list)


def failure(kind: str, message: str, **details: Any) -> Json:
    return {"ok": False, "error": {"kind": kind, "message": message, **details}}


@dataclass
class _BeforeAside:
    """What the model goes back to when it next answers the customer."""

    history: list[Message]
    briefing: Json | None
    for_next_turn: list[UserMessage]


def is_aside(briefing: Json | None) -> bool:
    """Whether staff asked for the turn with this briefing, unseen by the customer."""
    return bool(briefing and briefing.get("aside"))


@dataclass
class ExecutionContext:
    execution_id: str = ""
    history: list[Message] = field(default_factory=list)
    # Model replies so far in this turn.
    step: int = 0
    # Tools may keep JSON here. It is logged, so it outlives a crash and the turn.
    state: Json = field(default_factory=dict)
    result: Result | None = None
    # Whatever the host gives its tools, such as who is asking. Never logged.
    caller: Any = None

    # The round in progress, with the outcomes so far by position.
    calls: list[ToolCall] = field(default_factory=list)
    outcomes: dict[int, Json] = field(default_factory=dict)
    # Set when the turn is one tool call with no model: a person's own, or a confirmed offer.
    direct: Json | None = None
    direct_outcome: Json = field(default_factory=dict)
    # Failed requests and incomplete replies since the last good reply.
    failures: int = 0
    discarded: int = 0
    # What this turn has done and used so far.
    rounds: list[ToolResults] = field(default_factory=list)
    tokens: int = 0
    seconds: float = 0
    withheld: int = 0
    # Whether a model has refused the history as too long since the last summary.
    overflowed: bool = False
    # Whether the history was summarised for this turn.
    summarised: bool = False
    logged_state: Json = field(default_factory=dict)
    # Where in the history this turn's own messages begin.
    turn_begins: int = 0
    # Whether the round in progress is of lookups that code makes ahead of the model.
    looking_ahead: bool = False
    _briefing: Json | None = None
    # What the model will be shown when its next turn starts.
    _for_next_turn: list[UserMessage] = field(default_factory=list)
    # What arrived for turns that have not started, by execution id.
    _waiting: dict[str, Event] = field(default_factory=dict)
    # A customer could get the model to repeat an aside, so asides leave the history again.
    _before_aside: _BeforeAside | None = None

    @classmethod
    def fold(cls, events: Iterable[Event]) -> Self:
        context = cls()
        for event in events:
            context.apply(event)
        return context

    @property
    def can_retry(self) -> bool:
        return bool(self.result and self.result.failed and not self.direct)

    @property
    def holds_asides(self) -> bool:
        return self._before_aside is not None

    @property
    def message_text(self) -> str:
        """What the person wrote for this turn. Empty for a retry, which has no message."""
        return " ".join(m.text for m in self.history[self.turn_begins :] if is_persons(m))

    @property
    def has_lookups(self) -> bool:
        """Whether code has looked ahead since the last briefing, which each new day brings."""
        for message in reversed(self.history):
            if isinstance(message, UserMessage) and (message.lookups or "today" in message.data):
                return bool(message.lookups)
        return False

    def hand_off(self, reason: str) -> None:
        """End this turn with a person, after the model's final reply."""
        self.state[HAND_OFF] = reason

    def agreed_in(self, turn: str) -> str:
        """The question to which the customer said yes in this turn, if they did."""
        call = self.direct if turn == self.execution_id else None
        if turn in self._waiting:
            call = self._waiting[turn].data.get("call")
        return str(call.get("agreed", "")) if call else ""

    def has_message_for(self, turn: str) -> bool:
        return turn in self._waiting and self._waiting[turn].kind == Kind.MESSAGE

    def apply(self, event: Event) -> None:
        """Update the context with one event. A kind that is not in `Kind` is ignored."""
        self._apply_between_turns(event)
        self._apply_within_turn(event)

    def _apply_between_turns(self, event: Event) -> None:
        data = event.data
        match event.kind:
            case Kind.MESSAGE | Kind.CALL_REQUESTED:
                self._waiting[data["turn"]] = event
            case Kind.NOTICE:
                self._tell(UserMessage(data["text"], True, data.get("data", {})))
            case Kind.TURN_STARTED:
                self._start_turn(data)
            case Kind.TURN_SKIPPED:
                self._skip_turn(data["turn"])
            case Kind.SEGMENT_STARTED:
                self._take_summary(data)
            case Kind.ERASED:
                self._start_segment([UserMessage(ERASURE, True)])
                self.state, self.logged_state, self._for_next_turn, self.result = {}, {}, [], None
                self._before_aside = None

    def _apply_within_turn(self, event: Event) -> None:
        data = event.data
        match event.kind:
            case Kind.MODEL_REPLIED:
                self.seconds += data["ms"] / 1000
                self._take_reply(Reply.from_json(data["reply"]))
            case Kind.MODEL_FAILED:
                self.seconds += data.get("ms", 0) / 1000
                self.failures += 1
            case Kind.NUDGED:
                self.history.append(UserMessage(data["text"], True))
            case Kind.REPLY_WITHHELD:
                self.history.append(UserMessage(data["text"], True, {WITHHELD: True}))
                self.withheld += 1
            case Kind.TOOL_CALLED if data.get("lookup"):
                self.calls.append(ToolCall(data["id"], data["name"], data["input"]))
                self.looking_ahead = True
            case Kind.TOOL_REFUSED | Kind.TOOL_FINISHED:
                self.seconds += data.get("ms", 0) / 1000
                self.outcomes[data["index"]] = data["outcome"]
                if len(self.outcomes) == len(self.calls):
                    self._close_round()
            case Kind.STATE_CHANGED:
                self.state, self.logged_state = deepcopy(data["state"]), data["state"]
            case Kind.TURN_ENDED:
                self._end_turn(data)

    def _take_summary(self, data: Json) -> None:
        briefing, this_turn = self._briefing, self.history[self.turn_begins :]
        summary = UserMessage(data["text"], True, {"summary": data["summary"]})
        self._start_segment([summary, *map(_kept_message, data["kept"])])
        self.summarised = True
        if data.get("within_turn"):
            self._brief(briefing)
            self.turn_begins = len(self.history)
            self.history += this_turn

    def _brief(self, briefing: Json | None) -> None:
        if briefing and briefing != self._briefing:
            self._briefing = briefing
            self.history.append(UserMessage(briefing["text"], True, briefing["data"]))

    def _start_segment(self, history: list[Message]) -> None:
        self.history = history
        self._briefing, self.overflowed = None, False

    def _tell(self, message: UserMessage) -> None:
        self._for_next_turn.append(message)
        if self._before_aside and not message.data.get("aside"):
            self._before_aside.for_next_turn.append(message)

    def _choose_history(self, *, aside: bool) -> None:
        if aside and not self._before_aside:
            self._before_aside = _BeforeAside(
                list(self.history), self._briefing, list(self._for_next_turn)
            )
        elif not aside and (before := self._before_aside):
            self.history, self._briefing = before.history, before.briefing
            self._for_next_turn, self._before_aside = before.for_next_turn, None

    def _start_turn(self, data: Json) -> None:
        self._choose_history(aside=is_aside(data.get("briefing")))
        self.execution_id, self.result, self.direct = data["turn"], None, None
        self.step = self.failures = self.discarded = self.tokens = self.withheld = 0
        self.rounds, self.seconds = [], 0
        self._brief(data.get("briefing"))
        self.history += self._for_next_turn
        self._for_next_turn, self.turn_begins = [], len(self.history)
        match self._waiting.pop(data["turn"], None):
            case Event(Kind.MESSAGE, message):
                self.history += _notice_with(message)
                self.history.append(UserMessage(message["text"], data=message.get("data", {})))
                self.direct = message.get("call")
            case Event(Kind.CALL_REQUESTED, request):
                self.direct = request
        if self.direct:
            self.calls = [ToolCall(data["turn"], self.direct["name"], self.direct["input"])]

    def _skip_turn(self, turn: str) -> None:
        # A retry has no message of its own.
        if (message := self._waiting.pop(turn, None)) and not message.data.get("aside"):
            for missed in (*_notice_with(message.data), UserMessage(message.data["text"])):
                self._tell(missed)

    def _take_reply(self, reply: Reply) -> None:
        self.step += 1
        self.tokens += reply.input_tokens + reply.output_tokens
        self.overflowed |= reply.stop == "context_full"
        if reply.stop == "incomplete":
            self.discarded += 1
        elif reply.stop in ("tool_use", "done", "paused"):
            self.history.append(reply)
            self.calls = list(reply.calls)
            self.failures = self.discarded = 0

    def _close_round(self) -> None:
        lost = failure("tool_error", "The turn ended before this call's result was known.")
        results = [(call, self.outcomes.get(n, lost)) for n, call in enumerate(self.calls)]
        self.calls, self.outcomes = [], {}
        if self.looking_ahead:
            # Before the message, so that the question is the last thing that the model reads.
            self.history.insert(self.turn_begins, ToolResults(results).as_lookups())
            self.looking_ahead = False
            return
        if self.direct is None:
            self.rounds.append(ToolResults(results))
            self.history.append(self.rounds[-1])
            return
        call, self.direct_outcome = results[0]
        given, got = (json.dumps(x)[:MAX_STAFF_CALL] for x in (call.input, self.direct_outcome))
        who = "After that yes, the shop's code" if "offer" in self.direct else "Staff"
        who = "After that button, the shop's code" if "pressed" in self.direct else who
        text = f"{who} called {call.name} with {given}: {got}"
        data: Json = {"staff_acted": True}
        if "pressed" in self.direct or needs_photo(self.direct_outcome):
            # The rules planner reads no notice's words, and may have to make this call again.
            data["called"] = [call.name, call.input, self.direct_outcome]
        self._for_next_turn.append(UserMessage(text, True, data))

    def _end_turn(self, data: Json) -> None:
        # Providers refuse a history in which a call has no result.
        if self.calls:
            self._close_round()
        if self._before_aside and "news" in data:
            news = UserMessage(f"News from the ledger. {data['news']}", True, {"staff_acted": True})
            self._before_aside.for_next_turn.append(news)
        self.state.pop(HAND_OFF, None)
        self.state.pop(OFFER, None)
        self.logged_state = deepcopy(self.state)
        self.result, self.summarised = Result(**data["result"]), False


def _notice_with(message: Json) -> list[UserMessage]:
    """What the host has to say about a message, such as that it came with pictures."""
    return [UserMessage(message["notice"], True)] if "notice" in message else []


def _kept_message(data: Json) -> Message:
    return Reply(**data["reply"]) if "reply" in data else UserMessage(**data)
