"""One turn of the rules planner.

The rules run from the top in every round. `Turn.call` returns a tool's result if the history has
it, and otherwise raises CallsNeeded, so the rules read like ordinary sequential code.
"""

from collections.abc import Sequence
from datetime import date

from support_agent.llm.rules.reading import Wish
from support_agent.llm.types import (
    Json,
    Message,
    Reply,
    ToolCall,
    ToolResults,
    UserMessage,
    is_offer,
    needs_photo,
)

PROVIDER = "rules"
# The tools that a picture may be needed for, and the call with which each goes on.
CLAIMS = {"quote_refund": "refund", "refund": "refund", "exchange": "exchange"}


class CallsNeeded(Exception):
    """Ends this round. The next one takes the same path, and finds the results waiting."""

    def __init__(self, calls: Sequence[ToolCall]) -> None:
        self.calls = calls


class Turn:
    def __init__(self, history: Sequence[Message]) -> None:
        self._position = len(history)
        self._results: list[tuple[ToolCall, Json]] = []
        self.question = UserMessage("")
        # The question was a yes, and the shop's code has already run what it agreed to.
        self.yes_is_served = False
        self.today: date | None = None
        # The shop's code asks for the customer's yes, so the planner does not.
        self.confirm = False
        # For someone who has not proved who they are, how they write: "chat" or "email".
        self.visitor = ""
        # What the last reply left open: a quote on offer, or a question about a request.
        self.memory: Json = {}
        # The call that a picture would carry on: one that asked for it, or was just offered.
        self.unfinished: tuple[str, Json] | None = None
        self._awaiting_photo: tuple[str, Json] | None = None
        self._offered: tuple[str, Json] | None = None
        self._latest: Json = {}
        self._left: list[Json] = []
        waiting: list[Json] = []
        for message in history:
            self._read(message)
            if isinstance(message, UserMessage):
                waiting = self._left
        # The customer's requests that come after the one in hand.
        self.waiting = [Wish(**wish) for wish in waiting]
        # The order spoken of last. Replies from before an upgrade keep it in their topic.
        self.order: Json | None = self.memory.get("order") or self._old_topic.get("order")
        # The message repeats the request that was open, and does not merely add to it.
        self.asked_again = False
        # What this turn's reply says so far.
        self.said: list[str] = []
        # Set before a call that becomes an offer, which ends the turn with no further reply.
        self.offering: Json | None = None

    @property
    def _old_topic(self) -> Json:
        return self.memory.get("topic") or {}

    def _read(self, message: Message) -> None:
        match message:
            case ToolResults():
                self._results += message.results
                for call, outcome in message.results:
                    self._note_claim(call.name, call.input, outcome)
            case Reply() if message.stop == "done" or message.raw:
                self._latest = message.raw if message.provider == PROVIDER else {}
                self._left = self._latest.get("waiting", [])
            case UserMessage(notice=False):
                # An offer is good for the very next message only.
                self.question, self.memory, self._latest = message, self._latest, {}
                self.unfinished, self._offered = self._offered or self._awaiting_photo, None
                self._results, self.yes_is_served = [], False
            case UserMessage():
                self._results = []
                self._read_notice(message.data)

    def _read_notice(self, data: Json) -> None:
        if data.get("staff_acted"):
            self._latest, self._offered, self.yes_is_served = {}, None, True
            if called := data.get("called"):
                self._note_claim(*called)
        elif "today" in data:
            self.today = date.fromisoformat(data["today"])
            self.confirm = data.get("confirm", False)
            self.visitor = data.get("visitor", "")

    def _note_claim(self, name: str, arguments: Json, outcome: Json) -> None:
        if name in CLAIMS and isinstance(arguments, dict):
            again = CLAIMS[name], {k: v for k, v in arguments.items() if k != "preview"}
            self._awaiting_photo = again if needs_photo(outcome) else None
            self._offered = again if is_offer(outcome.get("result")) else None

    def put_off(self, wish: Wish) -> None:
        """Make it the next request after the one in hand, unless it is waiting already."""
        if not any(
            (each.intent, each.said[0]) == (wish.intent, wish.said[0]) for each in self.waiting
        ):
            self.waiting.insert(0, wish)

    def call(self, name: str, arguments: Json) -> Json:
        return self.call_together((name, arguments))[0]

    def call_together(self, *calls: tuple[str, Json]) -> list[Json]:
        done = [(call.name, call.input) for call, _ in self._results]
        # The loop stops a planner that repeats a call, so only the missing ones are made.
        if missing := [call for call in calls if call not in done]:
            raise CallsNeeded(
                [ToolCall(f"rules_{self._position}_{n}", *call) for n, call in enumerate(missing)]
            )
        return [self._results[done.index(call)][1] for call in calls]


def has_requests_waiting(history: Sequence[Message]) -> bool:
    """Whether the rules put a request off until the customer had answered an offer."""
    return bool(Turn(history).waiting)
