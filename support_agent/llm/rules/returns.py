"""Refunds: for goods that come back, are faulty, or never came."""

from dataclasses import replace

from support_agent.llm.rules import choosing, exchanges, items, phrases, status
from support_agent.llm.rules.dialogue import (
    Answer,
    ask,
    ask_what_for,
    hand_off,
    propose,
    refusal,
    result_of,
)
from support_agent.llm.rules.reading import Wish
from support_agent.llm.rules.turn import Turn
from support_agent.llm.types import Json

FAULTS = {
    "damaged": "It arrived damaged",
    "defective": "It does not work",
    "not what I ordered": "It is not what I ordered",
    "changed my mind": "It does not fit, or I changed my mind",
}
SORRY = "I am sorry about that. I can refund it. If you would rather have a replacement, tell me."
REMEDIES = ("return", "exchange", "person")


def take_back(turn: Turn, wish: Wish) -> Answer:
    """For a return, and for a fault or a loss that was reported with no request."""
    latest = wish.said[-1]
    if phrases.wants(phrases.ANOTHER_ONE, latest):
        if phrases.wants(phrases.MONEY_BACK, latest):
            return ask_what_for(turn, "I can do either.", wish, *REMEDIES)
        return exchanges.exchange(turn, replace(wish, intent="exchange"))
    if wish.intent != "return" and any(map(phrases.NO_REFUND.search, [latest, *wish.kept])):
        return hand_off(turn, "The customer reports a problem, and does not want a refund.")
    order = choosing.one_order(turn, wish, choosing.SHIPPED)
    number = order["order_id"]
    if wish.intent == "lost" and order["status"] != "delivered":
        return _still_to_come(turn, wish, order)
    if choosing.part_is_missing(wish, order):
        return hand_off(turn, f"The customer says that a part is missing from order {number}.")
    lines = choosing.lines_named(turn, wish, order)
    if phrases.AMENDS.search(latest) or (phrases.MONEY.search(latest) and not lines):
        return hand_off(turn, f"The customer asked for an amount on order {number}.")
    what, description, lines = _selection(turn, wish, order, lines)
    choosing.put_off_other_faults(turn, wish, lines, order)
    arguments = {"order_id": number, "reason": _reason(turn, wish, lines, order), **what}
    if phrases.wants(phrases.STORE_CREDIT, " . ".join([wish.words, *wish.kept])):
        arguments["to"], description = "store_credit", f"{description}, as store credit,"
    return _quote(turn, wish, arguments, description)


def _quote(turn: Turn, wish: Wish, arguments: Json, description: str) -> Answer:
    quote = result_of(turn, turn.call("quote_refund", arguments), "refund")
    why = " ".join(quote["reasons"])
    if quote["decision"] == "deny":
        # `refund` is not called to record the denial: it is only ever called after a yes.
        return refusal("refund", why)
    if wish.intent != "return":
        turn.said.append(SORRY)
    caveat = "A person will have to approve it. " if quote["decision"] == "hold" else ""
    text = (
        f"For {description} from order {arguments['order_id']} the refund comes to "
        f"{quote['amount']} {quote['currency']}. {caveat}{why}"
    )
    return propose(turn, text, "refund", {**arguments, "expected_amount": quote["amount"]}, wish)


def _still_to_come(turn: Turn, wish: Wish, order: Json) -> Answer:
    if order["status"] != "shipped":
        return Answer(status.described(order), True)
    reason = f"The customer says that order {order['order_id']} has not arrived."
    return hand_off(turn, reason, f"I am sorry that it has not come. {status.described(order)}")


def _selection(
    turn: Turn, wish: Wish, order: Json, lines: list[Json]
) -> tuple[Json, str, list[Json]]:
    """What to refund: as arguments, in words, and as lines."""
    shipping = bool(phrases.SHIPPING.search(" . ".join(wish.said)))
    if not lines and _is_whole_order(wish, order):
        return {"everything": True}, "everything that is left", order["lines"]
    if not lines and shipping:
        return {"shipping": True}, "the shipping", []
    lines = lines or choosing.only_line(turn, wish, order)
    chosen = [(line, choosing.units(turn, wish, line)) for line in lines]
    what: Json = {"lines": [{"line_id": line["line_id"], "quantity": n} for line, n in chosen]}
    parts = [f"{n} × {line['name']}" for line, n in chosen]
    if shipping:
        what["shipping"] = True
        parts.append("the shipping")
    return what, " and ".join(parts), lines


def _is_whole_order(wish: Wish, order: Json) -> bool:
    lines = order["lines"]
    if phrases.EVERYTHING.fullmatch(wish.said[-1].strip(" .!")):
        return True
    if items.named(" . ".join(wish.kept), lines)[0] or items.unknown_things(wish.said[-1], lines):
        return False
    nothing_left = not any(line["refundable_quantity"] for line in lines)
    # Something that is missing from a parcel is not the whole parcel.
    lost = phrases.reason_in(wish.words) == "not_received" and "missing" not in wish.words.lower()
    asked = any(map(phrases.EVERYTHING.search, wish.said))
    return asked or nothing_left or lost or order["status"] == "cancelled"


def _reason(turn: Turn, wish: Wish, lines: list[Json], order: Json) -> str:
    reason = choosing.reason_for(wish, lines, order)
    # The report may be of another item, which then has a request of its own.
    reported = wish.reported if not turn.waiting else ""
    if "lost" in (wish.intent, reported) and reason in (None, "changed_mind"):
        return "not_received"
    if "problem" in (wish.intent, reported) and not reason:
        # The reason decides the window and the fees, so it is not guessed.
        raise ask(turn, "I am sorry about that. What is wrong with it?", wish, FAULTS)
    if wish.intent == "problem" and reason == "changed_mind":
        raise ask_what_for(turn, "I am sorry that it is not right.", wish, *REMEDIES)
    return reason or ("cancelled" if order["status"] == "cancelled" else "changed_mind")


def refund(turn: Turn, arguments: Json) -> Answer:
    made = result_of(turn, turn.call("refund", arguments), "refund")
    held = f"I have passed your refund on for approval. {' '.join(made['reasons'])}"
    failed = "I am sorry, the payment did not go through. Our staff will look into it."
    texts = {
        "needs_approval": held,
        "failed": failed,
        "partially_failed": failed,
        "awaiting_return": "Your refund is set up. Please send the goods back to us.",
        "succeeded": "Done.",
    }
    return Answer(texts.get(made["status"], "Your refund is under way."), True)
