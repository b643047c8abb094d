"""Changing where an order goes, or the customer's default address."""

import re
from dataclasses import replace
from functools import cache

from babel import Locale

from support_agent.llm.rules import choosing, phrases
from support_agent.llm.rules.dialogue import Answer, ask, propose_action, refusal, result_of
from support_agent.llm.rules.reading import Wish
from support_agent.llm.rules.turn import Turn
from support_agent.llm.types import Json

ASK = (
    "What is the new address? Please write it like this: street and number, city, postal code, "
    "country."
)
DEFAULT = re.compile(
    r"\b(?:(?:default|saved|account|profile) (?:\w+ )?address|on file|future|from now on|"
    r"(?:address (?:on|in|for)|and(?: on| in)?) my (?:account|profile))\b",
    re.I,
)
AN_ORDER = re.compile(r"(?<!future )(?<!next )\b(?:order|parcel|package|purchase)\b", re.I)
# An address starts the message or a line, or follows one of these words.
BEFORE = re.compile(r"\b(?:to|is|at|be|use)\b:? +|: *|\n", re.I)
AFTER = re.compile(
    r"[!?;]|\n\n|(?<!\bSt)(?<!\bAve)(?<!\bRd)(?<!\bApt)(?<!\bDr)(?<!\bBlvd)(?<!\b[A-Z])\.(?:\s|$)|"
    r"[,\s](?:please|thanks|thank you|instead|because|since|not|but|for|as|and)\b",
    re.I,
)
STREET = re.compile(
    r"(?:\d{1,6}[a-z]?(?:[-/]\d+)? [\w .'#-]*[^\W\d]{2}[\w .'#-]*|"
    r"(?:(?!order)[^\W\d][\w.'-]* ){1,4}\d{1,5}[a-z]?)",
    re.I,
)
NOT_A_STREET = re.compile(r"\b(?:to|is|my|the order|address|change)\b", re.I)
SENT_TO = re.compile(r"\b(?:to|use|new (?:\w+ )?(?:address|one) is)\b[:\s]*$", re.I)
UNIT = re.compile(r"\b(?:apt|apartment|flat|suite|unit|floor)\W{0,3}(?:\d\w{0,4}|[A-Z])\b", re.I)
POSTAL_CODE = re.compile(
    r"\b(?:\d{4} ?[A-Z]{2}|\d{4,6}(?:-\d{3,4})?|(?i:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|"
    r"[A-Z]\d[A-Z] ?\d[A-Z]\d))\b"
)
REGION = re.compile(r"(?:^| )([A-Z]{2,3})$")
# Where an address names a state or province after the city.
WITH_REGIONS = ("US", "CA", "AU")
MAX_PART = 100


def change_address(turn: Turn, wish: Wish) -> Answer:
    asked = " . ".join(map(_without_address, wish.said))
    about_order = AN_ORDER.search(asked) or phrases.ORDER_NUMBER.search(asked)
    if DEFAULT.search(asked) and not about_order:
        return change_default_address(turn, wish)
    # A house number must not be taken for an order's.
    bare = Wish("address", [*filter(None, map(_without_address, wish.said))], order=wish.order)
    try:
        order = choosing.one_order(turn, bare, choosing.NOT_SHIPPED)
    except Answer as question:
        if "wish" in question.memory:
            question.memory["wish"] = {**vars(wish), "order": None}
        raise
    wish.order = bare.order
    if order["status"] not in choosing.NOT_SHIPPED:
        if not about_order and order["status"] != "shipped":
            return change_default_address(turn, wish)
        why = f"Order {order['order_id']} is already {order['status']}, so its address stays."
        return refusal("change_address", why)
    customer = _customer(turn, order["customer_id"])
    address = _wanted(turn, wish, order["shipping_address"] or customer["address"])
    if DEFAULT.search(asked):
        turn.put_off(replace(wish, intent="default_address"))
    arguments = {"order_id": order["order_id"], "address": address}
    return propose_action(turn, "change_address", arguments, wish)


def change_default_address(turn: Turn, wish: Wish) -> Answer:
    found = wish.order or choosing.search(turn, Wish("", list(map(_without_address, wish.said))))
    if not (customer_id := found["customer_id"]):
        return ask(turn, "Whose address is it? Please give the customer's email.", wish)
    address = _wanted(turn, wish, _customer(turn, customer_id)["address"])
    arguments = {"customer_id": customer_id, "address": address}
    return propose_action(turn, "change_default_address", arguments, wish)


def _customer(turn: Turn, customer_id: str) -> Json:
    return result_of(turn, turn.call("get_customer", {"customer_id": customer_id}))


def _wanted(turn: Turn, wish: Wish, old: Json | None) -> Json:
    """The latest message with an address counts, even if the address in it cannot be used."""
    text = next(filter(written_in, reversed(wish.said)), "")
    if not (address := new_address(text, old or {})):
        raise ask(turn, ASK, wish)
    return address


def new_address(text: str, old: Json) -> Json:
    """Empty if there is any doubt. The country stays the same unless another is named."""
    found = written_in(text)
    if len(found) > 1:
        # The others may be the old address, or part of a signature.
        found = [each for each in found if phrases.wants(SENT_TO, text[: text.index(each)][-40:])]
    if len(found) != 1:
        return {}
    address = _fields(found[0], old.get("country", ""))
    if unit := "line2" not in address and UNIT.search(text.replace(found[0], "")):
        address["line2"] = unit[0]
    named, code = _fields(found[0], "").get("country"), address.get("postal_code", "")
    usual = old.get("postal_code") or ("00000" if old.get("country") == "US" else code)
    # A postal code of another form shows that the customer has left out a new country.
    fits = _form(code) == _form(usual) or not (code or old.get("postal_code"))
    return address if named or (address.get("country") and fits) else {}


def _form(postal_code: str) -> int:
    """How many digits it starts with."""
    return len(postal_code) - len(postal_code.lstrip("0123456789")) if postal_code else -1


def _without_address(text: str) -> str:
    for written in written_in(text):
        text = text.replace(written, " ")
    return phrases.tidy(text) or "address"


def written_in(text: str) -> list[str]:
    """Each address in the text, as it is written there."""
    found, end = [], 0
    for start in (0, *(match.end() for match in BEFORE.finditer(text))):
        if start >= end:
            written = AFTER.split(text[start : start + 5 * MAX_PART], 1)[0]
            if _fields(written, ""):
                found.append(written)
                end = start + len(written)
    return found


def _fields(written: str, country: str) -> Json:
    parts = [part for part in map(phrases.tidy, re.split(r"[,\n]", written)) if part]
    address: Json = {}
    if parts and UNIT.fullmatch(parts[0]):
        address["line2"] = parts.pop(0)
    if len(parts) < 2 or any(len(part) > MAX_PART for part in parts):
        return {}
    street, *rest = parts
    if not STREET.fullmatch(street) or NOT_A_STREET.search(street):
        return {}
    if UNIT.fullmatch(rest[0]):
        address["line2"] = rest.pop(0)
    if len(rest) > 1 and (named := _countries().get(rest[-1].casefold())):
        country, rest = named, rest[:-1]
    place = _place(rest, country)
    return {"line1": street, **address, **place, "country": country} if place else {}


def _place(parts: list[str], country: str) -> Json:
    """The city, with its region and postal code. Empty if anything else is there."""
    place: Json = {}
    text = ", ".join(parts)
    if code := POSTAL_CODE.search(text):
        place["postal_code"], text = code[0].upper(), text.replace(code[0], "")
    names = [name.strip() for name in text.split(",") if name.strip()]
    if names and (region := REGION.search(names[-1])):
        place["region"] = region[1]
        names = list(filter(None, [*names[:-1], names[-1][: region.start()]]))
    elif len(names) == 2 and country in (*WITH_REGIONS, ""):
        place["region"] = names.pop()
    if len(names) != 1 or re.search(r"\d", names[0]) or len(names[0].split()) > 4:
        return {}
    return {"city": names[0], **place}


@cache
def _countries() -> dict[str, str]:
    """By name. Few codes are here, since CA and DE are also states."""
    names = {name.casefold(): code for code, name in Locale("en").territories.items()}
    # In an address, Georgia is far more often the state.
    del names["georgia"]
    return names | {"us": "US", "usa": "US", "uk": "GB", "gb": "GB", "england": "GB"}
