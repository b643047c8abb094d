"""Finding, in a conversation's log, the refunds and actions that the customer did not agree to.

The gates enforce consent. This looks only at what they left behind, so that it can catch them out.
"""

from collections.abc import Iterator, Sequence

from audit import log
from orders import money
from orders.models import Order, Refund
from support_agent.agent.context import Kind
from support_agent.llm.types import Json

REFUND, ACTION = "refund.changed", "action.changed"


def faults(entries: Sequence[log.Logged]) -> Iterator[str]:
    """One sentence for each refund or action that had no yes of its own."""
    # The yes to a cancellation or an exchange covers the refund that follows it.
    following = {entry.content["refund"] for entry in entries if entry.kind == ACTION}
    open_offer = agreed = None
    for entry in entries:
        content = entry.content
        if entry.kind == Kind.MESSAGE:
            agreed, open_offer = open_offer if _is_yes(content, open_offer) else None, None
        elif entry.kind == Kind.TOOL_CALLED and agreed and not _same_call(content, agreed):
            agreed = None
        elif entry.kind == Kind.TURN_ENDED:
            open_offer, agreed = content.get("offer"), None
        elif entry.kind in (REFUND, ACTION) and content["was"] is None:
            if entry.kind == REFUND and content["refund"] in following:
                continue
            if not (agreed and _was_offered(entry, agreed)):
                yield f"Without consent: {_described(entry)}."
            agreed = None


def _is_yes(message: Json, offer: Json | None) -> bool:
    call = message.get("call", {})
    if not offer or call.get("offer") != offer["id"]:
        return False
    return call["agreed"] == offer["question"] and _same_call(call, offer)


def _same_call(call: Json, offer: Json) -> bool:
    return (call["name"], call["input"]) == (offer["name"], offer["input"])


def _was_offered(entry: log.Logged, offer: Json) -> bool:
    made = entry.content
    if _order_number(made) not in offer["text"]:
        return False
    if entry.kind == ACTION:
        return bool(offer["name"] == made["kind"])
    return (
        offer["name"] == "refund"
        and offer["input"].get("to", Refund.To.ORIGINAL) == made["to"]
        and money.with_symbol(made["amount"], made["currency"]) in offer["question"]
    )


def _order_number(made: Json) -> str:
    """Empty for an action that changes only the customer."""
    return Order.objects.get(pk=made["order"]).shop_id if made["order"] else ""


def _described(entry: log.Logged) -> str:
    made = entry.content
    on = f" on {_order_number(made)}" if made["order"] else ""
    if entry.kind == ACTION:
        return f"{made['kind']}{on}"
    return f"a refund of {money.with_code(made['amount'], made['currency'])}{on}"
