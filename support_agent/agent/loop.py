"""The loop: ask the model, run its calls, repeat. Every step is recorded before the next."""

import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Protocol

from support_agent.agent import compaction, fingerprint, guards, honesty, markup, terms
from support_agent.agent.calls import Toolbox, call_event, lookup_event
from support_agent.agent.context import (
    HAND_OFF,
    OFFER,
    Event,
    ExecutionContext,
    Kind,
    Result,
    is_aside,
)
from support_agent.agent.evidence import Ledger
from support_agent.agent.paging import read_more
from support_agent.agent.prompt import DEFAULT_INSTRUCTIONS
from support_agent.agent.tool import Tool
from support_agent.agent.validation import plain_json
from support_agent.llm import Model, ModelError, Reply, Request, load_model
from support_agent.llm.loading import RULES
from support_agent.llm.types import Json, Message, is_persons, needs_photo

# How many incomplete replies in a row are discarded and asked for again.
MAX_DISCARDED = 2
MAX_RETRIES = 5
MAX_RETRY_SECONDS = 300

# The stop reasons that hand the turn to a person, and what staff are told.
HAND_OFF_REASONS = {
    "refusal": "The model declined to answer.",
    "context_full": "The conversation is too long for the model.",
}
REWRITE_NOTICE = (
    "Your reply was not shown, because it says things that nothing supports. {problems} Write "
    "it again with only what the tools' results show. Do not act to match your words."
)
UNFIT_NOTICE = (
    "Your reply was not shown. {problems} Start again from the customer's last message: make a "
    "proper tool call, or answer in plain sentences."
)
REPLACED_NOTICE = "That reply was not shown either. The customer got the ledger's own statement."
CONFIRMED = "Thank you for confirming."
CANNOT = "I am sorry, that cannot be done."
# The kinds of error whose words tell a customer what was wrong with their own request.
CUSTOMERS_ERRORS = ("denied", "not_found", "invalid_input")
NO_LONGER = "I am sorry, that can no longer be done."
WITHHELD_REASON = "The agent's reply was withheld: it made claims that the ledger does not support."
UNFIT_REASON = "The agent's reply was withheld: it was empty, or not written for a customer."


class Journal(Protocol):
    """Where the loop saves its events. The application uses the audit log."""

    def record(self, events: Sequence[Event]) -> None:
        """Store the events, all or none. If this raises, the loop goes no further."""

    def draft(self, text: str) -> None:
        """Receive the next piece of a reply that the model is still writing."""


class RetryLater(Exception):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"Ask the model again in {seconds:g} seconds.")
        self.seconds = seconds


class _NullJournal:
    def record(self, events: Sequence[Event]) -> None:
        pass

    def draft(self, text: str) -> None:
        pass


class Agent:
    def __init__(
        self,
        model: Model | str,
        tools: Sequence[Tool] = (),
        instructions: str | None = None,
        **budgets: float,
    ) -> None:
        tools = [*tools, read_more] if tools else []
        self.model = model
        self.toolbox = Toolbox(tools)
        self.instructions = DEFAULT_INSTRUCTIONS if instructions is None else instructions
        # The application replaces these with the definitions that the conversation began with.
        self.definitions: Sequence[Json] = [tool.definition for tool in tools]
        self.budgets = guards.Budgets(**budgets)
        # If the application sets this, replies are checked against the refunds that it returns.
        self.ledger: Ledger | None = None
        # Likewise for the windows and fees that they state. It returns the policy in words.
        self.policy: Callable[[], str] | None = None
        # Called before each request to the model. If it returns a reason, the turn is handed off.
        self.veto: Callable[[], str] = lambda: ""
        # The read-only calls, by name and arguments, that are made before the model is asked.
        self.lookups: Callable[[ExecutionContext], Sequence[tuple[str, Json]]] = lambda _: ()

    def run(self, question: str, context: ExecutionContext | None = None) -> ExecutionContext:
        """Take one turn in memory. Pass the returned context back in to go on talking."""
        if not question.strip():
            raise ValueError("The question is empty.")
        context = context or ExecutionContext()
        turn, journal = str(uuid.uuid4()), _NullJournal()
        context.apply(Event(Kind.MESSAGE, {"turn": turn, "text": plain_json(question)}))
        self.start(context, journal, turn)
        self.finish(context, journal)
        return context

    def start(
        self, context: ExecutionContext, journal: Journal, turn: str, briefing: Json | None = None
    ) -> None:
        """Log the start of a turn. `briefing` is a notice for the model, such as today's date."""
        # A summary must not keep the asides that are about to leave the history.
        after_aside = context.holds_asides and not is_aside(briefing)
        opening = [] if after_aside else self._summary_if_too_long(context, turn)
        opening.append(Event(Kind.TURN_STARTED, {"turn": turn, "briefing": briefing}))
        for event in opening:
            context.apply(event)
        if context.direct:
            calls = [call_event(0, context.calls[0], context.direct.get("refusal"))]
        else:
            ahead = self.lookups(context)
            calls = [lookup_event(index, *call) for index, call in enumerate(ahead)]
        journal.record([*opening, *calls])
        for event in calls:
            context.apply(event)

    def advance(self, context: ExecutionContext, journal: Journal, resumed: bool = False) -> None:
        """Continue the turn from its last logged step until it ends, or raise RetryLater."""
        while context.result is None:
            if context.calls:
                for events in self.toolbox.run(context, resumed=resumed):
                    _commit(context, journal, *events, *_state_change(context))
            elif offer := context.state.get(OFFER):
                ended = _turn_ended(
                    context, _result(context, _with_lead_in(context, offer["text"]))
                )
                _commit(context, journal, Event(ended.kind, {**ended.data, "offer": offer}))
            elif context.direct:
                _commit(context, journal, _turn_ended(context, self._direct_result(context)))
            elif event := self._stop_or_warning(context):
                _commit(context, journal, event)
            else:
                self._ask_model(context, journal)
            resumed = False

    def finish(self, context: ExecutionContext, journal: Journal) -> None:
        """Like `advance`, but sleep before each retry instead of raising RetryLater."""
        while context.result is None:
            try:
                self.advance(context, journal)
            except RetryLater as retry:
                time.sleep(retry.seconds)

    def _direct_result(self, context: ExecutionContext) -> Result:
        """Staff read a call's outcome themselves. A customer who said yes has to be told it."""
        assert context.direct
        outcome = context.direct_outcome
        by_customer = "pressed" in context.direct or "offer" in context.direct
        if by_customer and needs_photo(outcome):
            return _result(context, outcome["error"]["message"])
        if "pressed" in context.direct and not outcome["ok"]:
            if (error := outcome["error"])["kind"] in CUSTOMERS_ERRORS:
                return _result(context, f"{CANNOT} {error['message']}")
            reason = f"The customer asked for {context.direct['name']}, which failed."
            return Result("handed_off", reason=f"{reason} {error['message']}")
        if "offer" not in context.direct:
            return _result(context, "")
        if outcome["ok"]:
            return _result(context, CONFIRMED)
        if (error := outcome["error"])["kind"] == "denied":
            return _result(context, f"{NO_LONGER} {error['message']}")
        reason = (
            f"The customer confirmed {context.direct['name']}, which failed: {error['message']}"
        )
        return Result("handed_off", reason=reason)

    def _summary_if_too_long(self, context: ExecutionContext, turn: str) -> list[Event]:
        size = len(fingerprint.history_text(context.history))
        too_long = context.overflowed or size > self.budgets.max_context
        # A retry has no message. It continues the last turn, which must not be summarised yet.
        if not too_long or not context.has_message_for(turn):
            return []
        return [self._summary_of(context.history)]

    def _summary_of(self, history: Sequence[Message], **more: bool) -> Event:
        refunds = self.ledger(()) if self.ledger else []
        return Event(Kind.SEGMENT_STARTED, {**compaction.new_segment(history, refunds), **more})

    def _stop_or_warning(self, context: ExecutionContext) -> Event | None:
        objection = guards.review(context)
        if objection and objection.stop:
            return giving_up(context, objection.text)
        if reason := self.budgets.spent(context) or self.veto():
            return giving_up(context, reason)
        return Event(Kind.NUDGED, {"text": objection.text}) if objection else None

    def _ask_model(self, context: ExecutionContext, journal: Journal) -> None:
        history = tuple(context.history)
        request = Request(self.instructions, self.definitions, history, context.discarded)
        sent: Json = {"request": fingerprint.of(request)}
        started = time.monotonic()

        def on_text(text: str) -> None:
            if context.seconds + time.monotonic() - started > self.budgets.max_seconds:
                raise ModelError("The model was still writing when the turn's time ran out.")
            if text:
                journal.draft(text)

        try:
            model = load_model(self.model) if isinstance(self.model, str) else self.model
            reply = _with_consistent_stop(model.respond(request, on_text))
        except ModelError as error:
            _handle_error(context, journal, error, {**sent, "ms": _milliseconds(started)})
            return
        data = plain_json({**vars(reply), "calls": [vars(call) for call in reply.calls]})
        replied = Event(Kind.MODEL_REPLIED, {"reply": data, "ms": _milliseconds(started), **sent})
        _commit(context, journal, replied, *self._events_after(context, request, reply))

    def _answer(self, context: ExecutionContext, request: Request, reply: Reply) -> list[Event]:
        text = plain_json(reply.text.strip())
        by_ai = bool(text) and reply.provider != RULES
        # A hand-off needs no words of the model's, since the application adds its own.
        if not text and HAND_OFF not in context.state:
            return _withhold(context, text, ["It is empty."], UNFIT_NOTICE, UNFIT_REASON)
        if by_ai and (problems := markup.problems_in(text)):
            return _withhold(context, text, problems, UNFIT_NOTICE, UNFIT_REASON)
        if by_ai and (problems := self._unsupported_in(text, request)):
            return _withhold(context, text, problems, REWRITE_NOTICE, WITHHELD_REASON)
        return [_turn_ended(context, replace(_result(context, text), written_by_ai=by_ai))]

    def _unsupported_in(self, text: str, request: Request) -> list[str]:
        return [
            *(honesty.problems_in(text, request, self.ledger) if self.ledger else ()),
            *(terms.problems_in(text, request, self.policy) if self.policy else ()),
        ]

    def _events_after(
        self, context: ExecutionContext, request: Request, reply: Reply
    ) -> list[Event]:
        if reply.stop == "tool_use":
            if reason := self.budgets.forbids(context, reply.calls):
                return [giving_up(context, reason)]
            return [
                call_event(index, call, self.toolbox.refusal(call.name, call.input, index))
                for index, call in enumerate(reply.calls)
            ]
        if reply.stop == "done":
            return self._answer(context, request, reply)
        if reply.stop == "context_full" and not context.summarised:
            earlier = context.history[: context.turn_begins]
            # A retry has no message of its own, and the one that it answers is among these.
            if context.message_text and any(map(is_persons, earlier)):
                return [self._summary_of(earlier, within_turn=True)]
        if reply.stop in HAND_OFF_REASONS:
            return [giving_up(context, HAND_OFF_REASONS[reply.stop])]
        if reply.stop == "incomplete" and context.discarded >= MAX_DISCARDED:
            return [giving_up(context, "The model's replies kept coming back incomplete.")]
        return []


def _turn_ended(context: ExecutionContext, result: Result) -> Event:
    return Event(Kind.TURN_ENDED, {"turn": context.execution_id, "result": asdict(result)})


def _withhold(
    context: ExecutionContext, draft: str, problems: list[str], notice: str, reason: str
) -> list[Event]:
    """The model may write a reply again once in a turn. After that, a person takes over."""
    text = REPLACED_NOTICE if context.withheld else notice.format(problems=" ".join(problems))
    withheld = Event(Kind.REPLY_WITHHELD, {"text": text, "draft": draft, "problems": problems})
    return [withheld, giving_up(context, reason)] if context.withheld else [withheld]


def _with_lead_in(context: ExecutionContext, offer: str) -> str:
    """The rules may have answered another request first. A model's words there are unchecked."""
    replies = [m for m in context.history[context.turn_begins :] if isinstance(m, Reply)]
    lead_in = replies[-1].text if replies and replies[-1].provider == RULES else ""
    return f"{lead_in}\n\n{offer}".strip()


def giving_up(context: ExecutionContext, reason: str) -> Event:
    """Return the event that ends the turn as failed and hands it to a person."""
    found = compaction.findings(context.rounds)
    return _turn_ended(context, Result("handed_off", reason=reason, failed=True, findings=found))


def _milliseconds(since: float) -> float:
    return round((time.monotonic() - since) * 1000, 1)


def _result(context: ExecutionContext, text: str) -> Result:
    if HAND_OFF in context.state:
        return Result("handed_off", text, reason=context.state[HAND_OFF])
    return Result("answered", text)


def _with_consistent_stop(reply: Reply) -> Reply:
    """Correct a stop reason that contradicts the reply. Calls run only after "tool_use"."""
    if reply.stop == "tool_use" and not reply.calls:
        return replace(reply, stop="done")
    if reply.stop in ("done", "paused") and reply.calls:
        return replace(reply, stop="incomplete")
    return reply


def _handle_error(
    context: ExecutionContext, journal: Journal, error: ModelError, sent: Json
) -> None:
    failed = Event(Kind.MODEL_FAILED, plain_json({"message": str(error), **error.details, **sent}))
    if not error.retryable or context.failures >= MAX_RETRIES:
        _commit(context, journal, failed, giving_up(context, failed.data["message"]))
        return
    wait = 2.0**context.failures / 2 if error.retry_after is None else error.retry_after
    _commit(context, journal, failed)
    raise RetryLater(min(wait, MAX_RETRY_SECONDS))


def _state_change(context: ExecutionContext) -> list[Event]:
    state = plain_json(context.state)
    return [Event(Kind.STATE_CHANGED, {"state": state})] if state != context.logged_state else []


def _commit(context: ExecutionContext, journal: Journal, *events: Event) -> None:
    journal.record(events)
    for event in events:
        context.apply(event)
