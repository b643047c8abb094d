"""Saying where an order, or a refund, has got to."""

import re

from support_agent.llm.rules import choosing, phrases
from support_agent.llm.rules.dialogue import Answer, ask, hand_off, result_of
from support_agent.llm.rules.reading import Wish
from support_agent.llm.rules.turn import Turn
from support_agent.llm.types import Json

MAX_SHOWN = 3
GONE_ASTRAY = re.compile(r"\b(?:lost|stolen|stuck|no (?:\w+ )?(?:updates?|movement))\b", re.I)
A_REQUEST = re.compile(r"refund|return|money|credit|exchang|replac|reimburs|back\b", re.I)
UNDER_WAY = ("unpaid", "paid", "shipped")
ORDER_STATES = {
    "unpaid": "has not been paid yet",
    "paid": "is paid and has not shipped yet",
    "shipped": "has shipped and is on its way",
    "delivered": "was delivered",
    "cancelled": "was cancelled",
}
PARCEL_STATES = {
    "pending": "has not been sent yet",
    "in_transit": "is on its way",
    "delivered": "was delivered",
    "failed": "could not be delivered",
}


def track(turn: Turn, wish: Wish) -> Answer:
    found = choosing.candidates(turn, wish, UNDER_WAY)
    if len(found) == 1:
        turn.order = choosing.key_of(found[0])
    elif len(found) > MAX_SHOWN or found[0]["status"] not in UNDER_WAY:
        raise choosing.which_order(turn, wish, found)
    return status_of(turn, *(order["order_id"] for order in found), words=wish.words)


def status_of(turn: Turn, *numbers: str, words: str = "") -> Answer:
    outcomes = turn.call_together(*(("get_order", {"order_id": number}) for number in numbers))
    orders = [result_of(turn, outcome) for outcome in outcomes]
    text = "\n\n".join(map(described, orders))
    if stuck := next(filter(None, (_stuck(turn, order, words) for order in orders)), ""):
        return hand_off(turn, stuck, text)
    return Answer(text, True)


def _stuck(turn: Turn, order: Json, words: str) -> str:
    """Why a status alone would not help, if it would not."""
    not_there = order["status"] == "delivered" and phrases.reason_in(words) == "not_received"
    if not_there or (order["status"] in choosing.SHIPPED and GONE_ASTRAY.search(words)):
        return f"The customer says that order {order['order_id']} is lost or stuck."
    for parcel in order.get("shipments", ()):
        due = parcel["status"] == "in_transit" and parcel["expected_at"]
        if parcel["status"] == "failed" and order["status"] == "shipped":
            return f"A parcel of order {order['order_id']} could not be delivered."
        if due and turn.today and due[:10] < turn.today.isoformat():
            return f"A parcel of order {order['order_id']} is overdue."
    return ""


def described(order: Json) -> str:
    items = ", ".join(line["name"] for line in order["lines"])
    text = f"Order {order['order_id']} ({items}) {ORDER_STATES[order['status']]}"
    if order["status"] == "delivered" and order["delivered_on"]:
        text += f" on {order['delivered_on']}"
    # A result that was logged before an upgrade may lack the newer lists.
    parcels = [_parcel(shipment) for shipment in order.get("shipments", ())]
    return " ".join(
        [f"{text}.", *parcels, *_statements(order.get("actions", []), order["refunds"])]
    )


def _parcel(shipment: Json) -> str:
    facts = [shipment["carrier"], shipment["tracking_number"], shipment["tracking_url"]]
    known = f" ({', '.join(filter(None, facts))})" if any(facts) else ""
    due = shipment["status"] in ("pending", "in_transit") and shipment["expected_at"]
    expected = f", and is expected on {due[:10]}" if due else ""
    return f"A parcel{known} {PARCEL_STATES[shipment['status']]}{expected}."


def _statements(actions: list[Json], refunds: list[Json]) -> list[str]:
    return [each["statement"] for each in (*actions, *refunds)]


def refund_status(turn: Turn, wish: Wish) -> Answer:
    found = choosing.search(turn, wish)
    if found["matched_by"] != "recent" or turn.order:
        order = choosing.one_order(turn, wish, ())
        if not (order["actions"] or order["refunds"] or A_REQUEST.search(wish.words)):
            # "Any news on my tent?" is about its delivery.
            return status_of(turn, order["order_id"], words=wish.words)
        said, where = _statements(order["actions"], order["refunds"]), f"order {order['order_id']}"
    elif customer_id := found["customer_id"]:
        customer = result_of(turn, turn.call("get_customer", {"customer_id": customer_id}))
        said = _statements(customer["recent_actions"], customer["recent_refunds"])
        where = "your orders"
    else:
        return ask(turn, choosing.WHICH_ORDER, wish)
    if said:
        return Answer(" ".join(said), True)
    # The shop may have agreed to one by some other way.
    reason = "The customer asked after a refund or return that is not on record here."
    return hand_off(turn, reason, f"I have no record of a refund or a return for {where}.")
