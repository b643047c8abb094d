"""The conversation object of the API and of `ask --json`, read from the log."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet

from audit import log
from orders.actions.statements import action_json, actions_in_full
from orders.refunds.statements import refund_json, refunds_in_full
from support_agent.agent.context import Kind
from support_agent.conversations import offers, replies
from support_agent.conversations.models import Conversation, Run
from support_agent.llm.types import Json

# As conditions on `with_activity`.
STATUSES = {
    "queued": Q(busy=True, running=False),
    "running": Q(running=True),
    "answered": Q(busy=False, handed_off=False),
    "handed_off": Q(busy=False, handed_off=True),
}


def with_activity() -> QuerySet[Conversation]:
    open_runs = Run.objects.open().filter(conversation=OuterRef("pk"))
    return Conversation.objects.select_related("customer").annotate(
        busy=Exists(open_runs), running=Exists(open_runs.filter(started=True))
    )


def status_of(conversation: Conversation) -> str:
    """The conversation must come from `with_activity`, whose annotations this reads."""
    activity = vars(conversation)
    if activity["busy"]:
        return "running" if activity["running"] else "queued"
    return "handed_off" if conversation.handed_off else "answered"


def conversation_json(conversation_id: UUID) -> Json:
    return conversations_json([with_activity().get(pk=conversation_id)])[0]


def conversations_json(conversations: Sequence[Conversation]) -> list[Json]:
    # The log is read after the status, so a finished conversation always has its reply.
    ids = [conversation.pk for conversation in conversations]
    entries, refunds, actions = defaultdict(list), defaultdict(list), defaultdict(list)
    for entry in log.read(*ids):
        entries[entry.stream].append(entry)
    for refund in refunds_in_full().filter(stream__in=ids):
        refunds[refund.stream_id].append(refund_json(refund))
    for action in actions_in_full().filter(stream__in=ids):
        actions[action.stream_id].append(action_json(action))
    return [
        {
            "id": str(conversation.pk),
            "status": status_of(conversation),
            "channel": conversation.channel,
            "customer_id": conversation.customer.shop_id if conversation.customer else None,
            "created_at": conversation.created_at.isoformat(timespec="seconds"),
            "speaker": conversation.speaker,
            "needs_person": conversation.needs_person or None,
            "waiting_since": (
                conversation.waiting_since
                and conversation.waiting_since.isoformat(timespec="seconds")
            ),
            "helped": conversation.helped,
            **_reply(entries[conversation.pk]),
            "findings": _findings(entries[conversation.pk]),
            "rounds": sum(entry.kind == Kind.MODEL_REPLIED for entry in entries[conversation.pk]),
            **_calls(entries[conversation.pk]),
            "refunds": refunds[conversation.pk],
            "actions": actions[conversation.pk],
            "confirm": conversation.confirm,
            "offer": offers.as_json(offers.open_offer(conversation, entries[conversation.pk])),
        }
        for conversation in conversations
    ]


def _calls(entries: Sequence[log.Logged]) -> Json:
    """The planner's calls and code's own, each with their rounds numbered from 1."""
    lists: Json = {"tool_calls": [], "lookups": []}
    for (_, ahead), calls in groupby(tool_calls(entries), itemgetter("round", "lookup")):
        listed = lists["lookups" if ahead else "tool_calls"]
        number = listed[-1]["round"] + 1 if listed else 1
        for call in calls:
            del call["lookup"]
            listed.append({**call, "round": number})
    return lists


def tool_calls(entries: Sequence[log.Logged]) -> list[Json]:
    """Each call with its outcome, which is None while it runs. `round` groups them."""
    calls: list[Json] = []
    by_index: dict[int, Json] = {}
    round_number = 0
    for entry in entries:
        content = entry.content
        if entry.kind in (Kind.TOOL_CALLED, Kind.TOOL_REFUSED):
            round_number += content["index"] == 0
            by_index[content["index"]] = {
                "name": content["name"],
                "input": content["input"],
                "outcome": content.get("outcome"),
                "ms": None,
                "round": round_number,
                "seq": entry.seq,
                "lookup": content.get("lookup", False),
            }
            calls.append(by_index[content["index"]])
        elif entry.kind == Kind.TOOL_FINISHED:
            by_index[content["index"]].update(outcome=content["outcome"], ms=content["ms"])
    return calls


def _findings(entries: Sequence[log.Logged]) -> list[str]:
    endings = (entry for entry in reversed(entries) if entry.kind == Kind.TURN_ENDED)
    return next((list(entry.content["result"].get("findings", ())) for entry in endings), [])


def _reply(entries: Sequence[log.Logged]) -> Json:
    """The reply to the latest message, or None until it has one, so no old reply is sent again."""
    for entry in reversed(entries):
        if entry.kind in (Kind.MESSAGE, Kind.TURN_SKIPPED) and not entry.content.get("aside"):
            break
        if text := replies.text_of(entry):
            return {"reply": text, "written_by_ai": replies.written_by_ai(entry)}
    return {"reply": None, "written_by_ai": False}
