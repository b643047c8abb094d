"""Exchanging items for another variant, or replacing them with the same one."""

import re

from support_agent.llm.rules import choosing, items, phrases
from support_agent.llm.rules.dialogue import (
    MAX_QUERY,
    Answer,
    ask,
    hand_off,
    propose_action,
    result_of,
)
from support_agent.llm.rules.reading import Wish
from support_agent.llm.rules.turn import Turn
from support_agent.llm.types import Json

SIZES = {"extra small": "xs", "extra large": "xl", "small": "s", "medium": "m", "large": "l"}
SIZE = re.compile(rf"\b(?:{'|'.join(SIZES)})\b")
# "It runs large" says how the item fits, and not which size is wanted.
FIT = re.compile(
    r"\b(?:too|bit|little|runs?|is|was|are|were|feels?|fits?|up|quite|very|so|rather|slightly) "
    r"(?:small|large)\b",
    re.I,
)
# A request with one of these is not for the same thing again.
DIFFERENT = re.compile(
    r"\b(?:sizes?|colou?rs?|bigger|larger|smaller|different|other|instead|version|model)\b", re.I
)
FAULTS = ("damaged", "defective", "not_received", "wrong_item")


def exchange(turn: Turn, wish: Wish) -> Answer:
    order = choosing.one_order(turn, wish, choosing.SHIPPED)
    lines = choosing.lines_named(turn, wish, order) or choosing.only_line(turn, wish, order)
    reason = choosing.reason_for(wish, lines, order)
    if len(lines) > 1 and reason not in FAULTS:
        return hand_off(turn, f"The customer wants several items of {order['order_id']} exchanged.")
    choosing.put_off_other_faults(turn, wish, lines, order)
    swaps = []
    for line in lines:
        variant = _variant(turn, wish, line, reason)
        name = {"sku": variant["sku"]} if variant["sku"] else {"variant_id": variant["id"]}
        quantity = choosing.units(turn, wish, line)
        swaps.append({"line_id": line["line_id"], "quantity": quantity, **name})
    arguments = {"order_id": order["order_id"], "reason": reason or "changed_mind", "lines": swaps}
    return propose_action(turn, "exchange", arguments, wish)


def _variant(turn: Turn, wish: Wish, line: Json, reason: str | None) -> Json:
    product, bought = _product(turn, line)
    variants: list[Json] = product["variants"]
    for text in wish.tiers:
        if found := _variants_named(FIT.sub("", text), variants, bought):
            if len(found) > 1 and line["refundable_quantity"] > 1:
                raise hand_off(turn, f"The customer may want {line['name']} in several variants.")
            if len(found) == 1:
                return found[0]
            variants = found
            break
    else:
        again = reason in FAULTS or phrases.REPLACEMENT.search(wish.words)
        asked = " ".join(wish.said)
        if bought and again and not DIFFERENT.search(asked) and reason != "changed_mind":
            return bought
    others = [variant for variant in variants if variant["available"] and variant is not bought]
    if not others:
        raise hand_off(turn, f"The customer wants {line['name']} exchanged, and none is in stock.")
    choices = {
        f"variant {each['sku'] or each['id']}": (
            f"{choosing.described(product['name'], each)}, {each['price']} {product['currency']}"
        )
        for each in others
    }
    question = f"What would you like in place of {line['name']}?"
    if any(value.isdecimal() for each in others for value in each["options"].values()):
        # In a numbered list, "8" could be the eighth choice or the size.
        listed = "\n".join(f"- {label}" for label in choices.values())
        raise ask(turn, f"{question}\n\n{listed}", wish)
    raise ask(turn, question, wish, choices)


def _product(turn: Turn, line: Json) -> tuple[Json, Json | None]:
    """The line's product, and the variant that was bought if that can be told."""
    query = f"{line['sku'] or ''} {line['name']}".strip()[:MAX_QUERY]
    products = result_of(turn, turn.call("find_products", {"query": query}))["products"]
    for product in products:
        for variant in product["variants"]:
            if line["sku"] and variant["sku"] == line["sku"]:
                return product, variant
    for product in products:
        if items.stems(product["name"]) <= items.stems(line["name"]):
            same = (each for each in product["variants"] if each["options"] == line["options"])
            return product, next(same, None)
    raise hand_off(
        turn, f"The customer wants {line['name']} exchanged. It is not in the catalogue."
    )


def _variants_named(text: str, variants: list[Json], bought: Json | None) -> list[Json]:
    """Those with the options that the text asks for. Other options stay the same if they can."""
    if picked := [each for each in variants if text == f"variant {each['sku'] or each['id']}"]:
        return picked
    had: Json = bought["options"] if bought else {}
    options = {pair for variant in variants for pair in variant["options"].items()}
    new = {(name, value) for name, value in options if had.get(name) != value}
    said = [pair for pair in new if _mentions(text, pair[1])]
    # "Navy blue" is meant rather than "Blue".
    said = [(n, v) for n, v in said if not any(v != o and _mentions(o, v) for _, o in said)]
    wanted = {name: {value for each, value in said if each == name} for name, _ in said}
    found = [
        variant
        for variant in variants
        if wanted and all(variant["options"].get(name) in wanted[name] for name in wanted)
    ]
    unchanged = {name: value for name, value in had.items() if name not in wanted}
    return [each for each in found if unchanged.items() <= each["options"].items()] or found


def _mentions(text: str, value: str) -> bool:
    text, value = (SIZE.sub(lambda size: SIZES[size[0]], x.casefold()) for x in (text, value))
    # The number of "exchange 2 shirts" and the "m" of "I'm" are no sizes.
    before = r"(?<!not )(?<![\w'#.-])"
    if value.isdecimal():
        before = r"(?:^|\b(?:size|an?|for|to|in|the|need|uk|us|eu) )"
    return bool(re.search(rf"{before}{re.escape(value)}(?![\w'-]|\.\d)", text))
