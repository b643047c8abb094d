"""Cancelling a whole order."""

from dataclasses import replace

from support_agent.llm.rules import choosing, items, returns
from support_agent.llm.rules.dialogue import Answer, ask_what_for, hand_off, propose_action
from support_agent.llm.rules.reading import Wish
from support_agent.llm.rules.turn import Turn


def cancel(turn: Turn, wish: Wish) -> Answer:
    order = choosing.one_order(turn, wish, choosing.NOT_SHIPPED)
    lines, number = order["lines"], order["order_id"]
    if order["status"] == "cancelled":
        # Only its refund can be meant.
        return returns.take_back(turn, replace(wish, intent="return"))
    said = " . ".join(wish.said)
    named = items.named(said, lines)[0]
    if not named and items.unknown_objects(said, lines):
        return ask_what_for(turn, "I am not sure what you would like to cancel.", wish)
    units = ((items.quantity_in(said, line), line["quantity"]) for line in named)
    some_units = any(asked and asked < bought for asked, bought in units)
    kept = items.named(" . ".join(wish.kept), lines)[0]
    if 0 < len(named) < len(lines) or some_units or kept:
        return hand_off(turn, f"The customer wants part of order {number} cancelled.")
    return propose_action(turn, "cancel_order", {"order_id": number}, wish)
