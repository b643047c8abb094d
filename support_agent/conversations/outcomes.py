"""What each turn was about, and whether it did or answered what was asked.

The rules planner says so itself. A model's word is not taken for it: its calls have to show it.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.utils import timezone

from support_agent.agent.context import Event, ExecutionContext, Kind
from support_agent.conversations.models import Conversation, Run
from support_agent.llm.loading import RULES
from support_agent.llm.rules import phrases, reading
from support_agent.llm.types import Json, ToolCall, needs_photo, rounds_in

Topic = Conversation.Topic

# A customer who writes again within this time was not helped after all.
COMEBACK = timedelta(days=3)
# A message sooner than this after an answer is part of the same visit.
ONE_VISIT = timedelta(hours=1)
INTENTS = {
    "track": Topic.TRACKING,
    "cancel": Topic.CANCELLING,
    "address": Topic.ADDRESS,
    "return": Topic.RETURN,
    "problem": Topic.RETURN,
    "exchange": Topic.EXCHANGE,
    "refund_status": Topic.REFUND_STATUS,
    "lost": Topic.LOST,
    "billing": Topic.BILLING,
    "policy": Topic.QUESTION,
    "question": Topic.QUESTION,
}
# The tools that do what a request asks, or refuse to.
CHANGES = {
    "refund": Topic.RETURN,
    "cancel_order": Topic.CANCELLING,
    "change_address": Topic.ADDRESS,
    "change_default_address": Topic.ADDRESS,
    "exchange": Topic.EXCHANGE,
    "withdraw": Topic.OTHER,
}
ORDER_LOOKUPS = ("get_order", "get_customer", "find_orders")
# A reply that asks anything but this is waiting for the customer.
ANYTHING_ELSE = re.compile(r"[^.!?]{0,80}(?:anything|something) (?:else|more)[^.!?]{0,80}\?", re.I)


@dataclass(frozen=True)
class Verdict:
    topic: str
    # None if nothing was asked, as in a thank-you.
    served: bool | None


def judge(context: ExecutionContext, events: Sequence[Event], ending: Json) -> Verdict:
    """Call it with the turn's last events, before they are applied to the context."""
    text = context.message_text
    read = reading.read(text)
    intents = [wish.intent for wish in read.wishes]
    calls = [pair for done in context.rounds for pair in done.results]
    if context.direct:
        call = ToolCall("", context.direct["name"], context.direct["input"])
        calls = [(call, context.direct_outcome)] if context.direct_outcome else []
    topics = [*map(INTENTS.get, intents), *(CHANGES.get(call.name) for call, _ in calls)]
    topic = next(filter(None, topics), Topic.OTHER)
    replies = [event.data["reply"] for event in events if event.kind == Kind.MODEL_REPLIED]
    if ending["result"]["status"] == "handed_off" or "offer" in ending:
        return Verdict(topic, False)
    if replies and replies[-1]["provider"] == RULES:
        return Verdict(topic, replies[-1]["raw"].get("served", False))
    asks = re.search("[?？]", ANYTHING_ELSE.sub("", ending["result"]["text"]))
    if any(_settles(*pair) for pair in calls):
        return Verdict(topic, not asks)
    if not (calls or intents) and (read.labels & {"thanks"} or phrases.PLAIN_NO.fullmatch(text)):
        return Verdict(topic, None)
    return Verdict(topic, not asks and _had_the_facts(context, intents, calls))


def _settles(call: ToolCall, outcome: Json) -> bool:
    """Whether the call made a change, or the policy refused one."""
    if call.name not in (*CHANGES, "quote_refund"):
        return False
    if not outcome["ok"]:
        return outcome["error"]["kind"] == "denied" and not needs_photo(outcome)
    result = outcome["result"] if isinstance(outcome["result"], dict) else {}
    only_looked = call.name == "quote_refund" or result.get("preview")
    return result.get("decision") == "deny" or not only_looked


def _had_the_facts(
    context: ExecutionContext, intents: list[str], calls: list[tuple[ToolCall, Json]]
) -> bool:
    """Whether the reply could be an answer. Words alone meet no request for a change."""
    if {*intents} & {*reading.CHANGES, *reading.FOR_STAFF}:
        return False
    found = {call.name for call, outcome in calls if _found_something(outcome)}
    if intents and {*intents} <= {"track", "refund_status"}:
        earlier = (pair for done in rounds_in(context.history) for pair in done.results)
        needed = ("get_order",) if "track" in intents else ORDER_LOOKUPS
        return any(call.name in needed and outcome["ok"] for call, outcome in earlier)
    return bool(found - {"fraud_check", *(ORDER_LOOKUPS if intents else ())})


def _found_something(outcome: Json) -> bool:
    result = outcome.get("result")
    lists = ("passages", "products", "orders")
    empty = isinstance(result, dict) and any(result.get(name) == [] for name in lists)
    return bool(outcome["ok"]) and not empty


def note(conversation: Conversation, run: Run, verdict: Verdict) -> None:
    """Call it under the conversation's lock."""
    if conversation.topic == Topic.OTHER:
        conversation.topic = verdict.topic
    if run.aside or verdict.served is None:
        return
    if conversation.served_at and conversation.faces_customer:
        conversation.came_back |= ONE_VISIT < run.created_at - conversation.served_at <= COMEBACK
    conversation.served_at = timezone.now() if verdict.served else None
