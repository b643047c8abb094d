"""Settling which order and which items a request is about, by asking if need be."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from support_agent.llm.rules import items, phrases
from support_agent.llm.rules.dialogue import MAX_QUERY, Answer, ask, result_of
from support_agent.llm.rules.reading import Wish
from support_agent.llm.rules.turn import Turn
from support_agent.llm.types import Json

NOT_SHIPPED = ("unpaid", "paid")
SHIPPED = ("shipped", "delivered")
WHICH_ORDER = "Which order is it? Please give its number, or the email it was placed with."
# In "the case that came with the headphones", the headphones are not what is meant.
CAME_WITH = re.compile(r"\b(?:that|which) (?:came|comes?) with [^.,;]{1,60}", re.I)
CLAUSE_BREAK = re.compile(r"[.,;] | but ")
BOUGHT = re.compile(
    rf"\b(?:ordered|bought|got|received|have|of the|of my) (?:{phrases.COUNT})\b", re.I
)
SEVERAL = re.compile(r"\b(?:them|these|those|both|all|they|following|items)\b", re.I)


def search(turn: Turn, wish: Wish) -> Json:
    """What `find_orders` makes of the first words that name an order, or else an item."""
    queries = dict.fromkeys(
        " ".join([*phrases.ORDER_NUMBER.findall(text)[:10], text])[:MAX_QUERY]
        if len(text) > MAX_QUERY
        else text
        for text in (phrases.NOT_THAT_ORDER.sub("-", tier) for tier in wish.tiers)
    )
    outcomes = turn.call_together(*(("find_orders", {"query": query}) for query in queries))
    results = [result_of(turn, outcome) for outcome in outcomes]
    for text, result in zip(queries, results, strict=True):
        if result["matched_by"] == "number":
            return result
        names = " ".join(item for order in result["orders"] for item in order["items"])
        numbers = phrases.ORDER_NUMBER.findall(text)
        if missing := [n for n in numbers if n not in names and n != result["customer_id"]]:
            question = f"I cannot find an order {missing[0]}. Could you check the number?"
            raise ask(turn, question, replace(wish, order=None))
    # Staff may name the customer in one message, and the item in another.
    customer = next(filter(None, (result["customer_id"] for result in results)), None)
    if customer and not all(result["customer_id"] for result in results):
        searches = (("find_orders", {"query": q, "customer_id": customer}) for q in queries)
        results = [result_of(turn, outcome) for outcome in turn.call_together(*searches)]
    return next((result for result in results if result["matched_by"] == "item"), results[0])


def candidates(turn: Turn, wish: Wish, likely: Sequence[str]) -> list[Json]:
    """The orders that could be meant. If none is named, those whose status is in `likely`."""
    result, known = search(turn, wish), wish.order or turn.order
    orders: list[Json] = result["orders"]
    if result["matched_by"] == "number":
        if wish.order and _among(wish.order, orders):
            return [wish.order]
        turn.waiting[:0] = [replace(wish, order=key_of(other)) for other in orders[1:]]
        return orders[:1]
    by_item = result["matched_by"] == "item" and result["customer_id"]
    if known and not by_item and phrases.OTHER_ORDER.search(wish.said[-1]):
        orders, known = [order for order in orders if not _among(known, [order])], None
    if known and (not by_item or _among(known, orders)):
        return [known]
    if not result["customer_id"]:
        raise ask(turn, WHICH_ORDER, wish)
    if not orders:
        raise ask(turn, "I cannot find any order. Could you give me its number?", wish)
    if phrases.LATEST.search(wish.words):
        return orders[:1]
    orders = _in_period(turn, wish.words, orders)
    return [order for order in orders if order["status"] in likely] or orders


def one_order(turn: Turn, wish: Wish, likely: Sequence[str]) -> Json:
    """The order in full. The wish and the turn remember it."""
    orders = candidates(turn, wish, likely)
    if len(orders) > 1:
        raise which_order(turn, wish, orders)
    wish.order = turn.order = key_of(orders[0])
    return look_up(turn, **wish.order)


def which_order(turn: Turn, wish: Wish, orders: list[Json]) -> Answer:
    choices = {o["order_id"]: f"{o['order_id']}: {', '.join(o['items'])}" for o in orders}
    return ask(turn, "Which order do you mean?", replace(wish, order=None), choices)


def look_up(turn: Turn, order_id: str, customer_id: str) -> Json:
    # Only the order is used here. The others are for staff: the gate checks the risk itself.
    order, _, _ = turn.call_together(
        ("get_order", {"order_id": order_id}),
        ("get_customer", {"customer_id": customer_id}),
        ("fraud_check", {"order_id": order_id}),
    )
    return result_of(turn, order)


def key_of(order: Json) -> Json:
    return {key: order[key] for key in ("order_id", "customer_id")}


def _among(order: Json, orders: list[Json]) -> bool:
    return any(order["order_id"] == other["order_id"] for other in orders)


def _in_period(turn: Turn, text: str, orders: list[Json]) -> list[Json]:
    if not turn.today or not (days := phrases.days_back(text)):
        return orders
    earliest = (turn.today - timedelta(days=days)).isoformat()
    return [order for order in orders if (order["placed_on"] or "") >= earliest] or orders


def lines_named(turn: Turn, wish: Wish, order: Json) -> list[Json]:
    """The lines that the request names. Empty if it names none, or says "everything"."""
    lines = order["lines"]
    kept = items.named(" . ".join(wish.kept), lines)[0]
    details = " . ".join(wish.details)
    for text in wish.tiers:
        found, alike = items.named(CAME_WITH.sub("", text), lines)
        if phrases.EVERYTHING.search(text) and (not found or text != details):
            return []
        if len(found) > 1 and (wish.intent in ("problem", "lost") or text not in wish.said):
            found = _at_fault(text, found) or found
        if text not in wish.said or len(found) > 1:
            found = [line for line in found if line not in kept]
        # "I bought a lamp and a kettle. I want to return it" does not say which.
        listed = text == details and len(found) > 1 and not SEVERAL.search(wish.said[0])
        if (alike and len(found) > 1 and not items.ALL_UNITS.search(text)) or listed:
            raise which_item(turn, wish, found)
        if found and text == details and items.unknown_things(wish.said[-1], lines):
            break
        if found:
            _put_off_the_rest(turn, wish, text, lines)
            return found
    return []


def _at_fault(text: str, lines: list[Json]) -> list[Json]:
    """Of "the lamp came, but the kettle is missing", only the kettle."""
    reports = filter(phrases.reason_in, CLAUSE_BREAK.split(text))
    return items.named(" . ".join(reports), lines)[0]


def _put_off_the_rest(turn: Turn, wish: Wish, text: str, lines: list[Json]) -> None:
    """Other things that the request lists may be in another order."""
    if text in wish.said and (others := items.also_listed(text, lines)):
        turn.put_off(Wish(wish.intent, [", ".join(others)], wish.faults))


def put_off_other_faults(turn: Turn, wish: Wish, chosen: list[Json], order: Json) -> None:
    """A fault in an item that this request leaves out is a request of its own."""
    others = [line for line in order["lines"] if line not in chosen]
    for text in wish.faults if len(wish.said) == 1 and "wish" not in turn.memory else ():
        if _at_fault(text, others) and not items.named(text, chosen)[0]:
            turn.put_off(Wish("problem", [text], order=wish.order))


def part_is_missing(wish: Wish, order: Json) -> bool:
    """Whether what is missing is no line of the order, as with a cable that belongs in the box."""
    clauses = (clause for clause in CLAUSE_BREAK.split(wish.words) if "missing" in clause.lower())
    return any(items.unknown_things(clause, order["lines"]) for clause in clauses)


def only_line(turn: Turn, wish: Wish, order: Json) -> list[Json]:
    """For a request that names no line. It may be about something that was never bought."""
    lines = order["lines"]
    unknown = items.unknown_things(wish.words, lines)
    if len(lines) == 1 and not (unknown or items.named(" . ".join(wish.kept), lines)[0]):
        return list(lines)
    left = [line for line in lines if line["refundable_quantity"]]
    raise which_item(turn, wish, left or lines)


def which_item(turn: Turn, wish: Wish, lines: list[Json]) -> Answer:
    assert wish.order
    choices = {f"line {line['line_id']}": described(line["name"], line) for line in lines}
    if len(lines) > 1 and wish.intent != "exchange":
        choices["everything"] = "Everything"
    question = f"Which item of order {wish.order['order_id']} do you mean? Reply with its number."
    return ask(turn, question, wish, choices)


def described(name: str, variant: Json) -> str:
    options = ", ".join(variant.get("options", {}).values())
    return f"{name} ({options})" if options else name


def units(turn: Turn, wish: Wish, line: Json) -> int:
    left = int(line["refundable_quantity"])
    if given := wish.units.get(line["line_id"]):
        return given
    # "I bought three mugs" does not say how many come back.
    for text in (BOUGHT.sub("", tier) for tier in (*reversed(wish.said), *wish.faults)):
        if quantity := items.quantity_in(text, line):
            return quantity
        if items.ALL_UNITS.search(text):
            return max(left, 1)
    if left <= 1:
        return 1
    question = ask(turn, f"How many of {line['name']}? You have {left}.", wish)
    question.memory["counting"] = line["line_id"]
    raise question


def reason_for(wish: Wish, chosen: list[Json], order: Json) -> str | None:
    """A fault counts only if it is not said of some other item."""
    others = [line for line in order["lines"] if line not in chosen]

    def is_about_them(text: str) -> bool:
        return bool(items.named(text, chosen)[0]) or not items.named(text, others)[0]

    texts = [*reversed(wish.said), *filter(is_about_them, [*wish.faults, *wish.details])]
    return next(filter(None, map(phrases.reason_in, texts)), None)
