"""The facts that a reply is checked against: the ledger, and the tools' results."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from support_agent.agent import amounts
from support_agent.agent.context import WITHHELD
from support_agent.llm.types import Json, Message, UserMessage, rounds_in

DECIMAL = re.compile(r"-?[0-9]{1,16}(?:\.[0-9]{1,6})?")
MONEY_KEY = re.compile(
    r"amount|price|total|cost|fee|balance|credit|paid|refund(?!able_q)|shipping|difference"
)
ID = re.compile(r'"(?:order_|customer_)?id": ?"([^"\\]{1,100})"')
ORDER_ID = re.compile(r'"order_id": ?"([^"\\]{1,100})"')
CURRENCY = re.compile(r'"currency": ?"([A-Z]{3})"')
CURRENCY_CODE = re.compile("[A-Z]{3}")
REFUNDED_ELSEWHERE = re.compile(r'"refunded_elsewhere": ?"([0-9.]{1,23})"')
REQUEST_PREFIXES = ("rf_", "ac_")
MONEY_KINDS = ("refund", "store_credit")
# The address that each kind of action changes.
ADDRESSES = {"change_address": "shipping_address", "change_default_address": "default_address"}
ACTION_TOOLS = ("cancel_order", "exchange", *ADDRESSES)
MAX_UNITS = 20
MAX_PRICES = 200


@dataclass(frozen=True)
class Fact:
    """A refund, an action, or a state that a reply may report, such as an address."""

    # "refund", "store_credit", the kind of an action, or the name of a state.
    kind: str
    status: str = "succeeded"
    id: str = ""
    # Empty if it is not about one order, or if the order is not known.
    order_id: str = ""
    # A refund's amount, or an action's difference.
    amount: Decimal | None = None
    currency: str = ""
    # Whether it was asked for in this conversation.
    here: bool = False
    # Whether its goods have come back to the shop.
    returned: bool = False
    # What things are once it has succeeded: the new address, or the new items.
    outcome: str = ""

    @property
    def line(self) -> str:
        what = [] if self.kind == "refund" else [self.kind]
        if self.amount is not None:
            what.append(f"{self.amount} {self.currency}")
        if self.order_id:
            what.append(f"on order {self.order_id}")
        return f"{self.id}: {' '.join(what)}, {self.status}"


# The conversation's refunds and actions as they stand now, and any others that have these ids.
# The oldest comes first.
Ledger = Callable[[Collection[str]], Sequence[Fact]]


def facts(history: Sequence[Message], ledger: Ledger) -> list[Fact]:
    """All that can bear a claim out."""
    requests = ledger({key for key in ids_in(history) if key.startswith(REQUEST_PREFIXES)})
    states = {(fact.kind, fact.order_id, fact.currency): fact for fact in _states_shown(history)}
    found = [*requests, *_paid_elsewhere(history), *_done_by_added_tools(history)]
    for request in requests:
        if request.status == "canceled":
            # Nothing records where it was withdrawn, and any conversation may withdraw it.
            found.append(Fact("withdraw", order_id=request.order_id, here=True, id=request.id))
        if request.returned:
            found.append(Fact("goods_back", order_id=request.order_id, here=True))
        if request.here and request.status == "succeeded" and request.kind in ADDRESSES:
            kind = ADDRESSES[request.kind]
            states[kind, request.order_id, ""] = replace(request, kind=kind, currency="")
    return [*found, *states.values()]


def ids_in(history: Sequence[Message]) -> Iterator[str]:
    for message in history:
        if isinstance(message, UserMessage):
            yield from message.data.get("summary", {}).get("ids", ())
        yield from shown_in([message], ID)


def shown_in(history: Sequence[Message], pattern: re.Pattern[str]) -> Iterator[str]:
    for message in history:
        for done in rounds_in([message]):
            for text in done.texts:
                yield from pattern.findall(text)
        if isinstance(message, UserMessage) and message.notice and "staff_acted" in message.data:
            # This is how the model learns the result of a confirmed offer, or of a call by staff.
            yield from pattern.findall(message.text)


def _paid_elsewhere(history: Sequence[Message]) -> list[Fact]:
    """Refunds that the shop made itself. The ledger has only their total."""
    totals = {Decimal(n) for n in shown_in(history, REFUNDED_ELSEWHERE) if DECIMAL.fullmatch(n)}
    return [Fact("refund", amount=total) for total in totals if total]


def _done_by_added_tools(history: Sequence[Message]) -> Iterator[Fact]:
    """A shop may have its own tool under the name of one of our actions. It keeps no ledger."""
    for call, outcome in (pair for done in rounds_in(history) for pair in done.results):
        result = outcome.get("result")
        ours = isinstance(result, dict) and result.keys() & {"changes", "offer", "statement"}
        if outcome["ok"] and call.name in ACTION_TOOLS and not ours:
            yield Fact(call.name, here=True)


def _objects_shown(history: Sequence[Message]) -> Iterator[Json]:
    """Every JSON object in the tools' results, at any depth."""
    for done in rounds_in(history):
        for _, outcome in done.results:
            yield from objects_in(outcome.get("result"))


def objects_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from objects_in(item)


def _states_shown(history: Sequence[Message]) -> Iterator[Fact]:
    """What the lookups have shown of orders and customers, whoever brought it about."""
    for shown in _objects_shown(history):
        # An action, or a preview of one, shows the address that was asked for.
        if "kind" in shown:
            continue
        order, status = str(shown.get("order_id") or ""), shown.get("status")
        if order and status == "cancelled":
            yield Fact("cancel_order", order_id=order)
        parcels = [parcel.get("status") for parcel in objects_in(shown.get("shipments"))]
        if order and (status == "shipped" or "in_transit" in parcels):
            yield Fact("shipment", order_id=order, outcome=_text_in(shown.get("lines")))
        for key, kind in (("shipping_address", "shipping_address"), ("address", "default_address")):
            if address := _text_in(shown.get(key)):
                yield Fact(kind, order_id=order, outcome=address)
        if isinstance(credit := shown.get("store_credit"), dict):
            for currency, total in credit.items():
                if amount := _number(total):
                    yield Fact("store_credit", amount=amount, currency=currency)


def _text_in(value: Any) -> str:
    values = [value, *(item for shown in objects_in(value) for item in shown.values())]
    return " ".join(item for item in values if isinstance(item, str))


def _number(value: Any) -> Decimal | None:
    """Without its sign: a reply says "10.00 back" for a difference of -10.00."""
    return abs(Decimal(str(value))) if DECIMAL.fullmatch(str(value)) else None


def price_differences(history: Sequence[Message]) -> set[Decimal]:
    """How much more or less each variant costs than a unit that was bought."""
    prices, units = [], []
    for shown in _objects_shown(history):
        if price := _number(shown.get("price")):
            prices.append(price)
        paid, quantity = _number(shown.get("paid")), shown.get("quantity")
        if paid and type(quantity) is int and quantity > 0:
            units.append((paid / quantity).quantize(paid))
    return {abs(price - unit) for price in prices[-MAX_PRICES:] for unit in units[-MAX_UNITS:]}


def amounts_in(history: Sequence[Message]) -> Iterator[Decimal]:
    for message in history:
        for _, outcome in (pair for done in rounds_in([message]) for pair in done.results):
            # Any other error may only be quoting the model's own arguments.
            if outcome["ok"] or outcome["error"]["kind"] == "denied":
                yield from _amounts(outcome, "")
        match message:
            case UserMessage(data={"summary": summary}):
                yield from map(Decimal, summary["amounts"])
            case UserMessage(notice=True, lookups=None) if WITHHELD not in message.data:
                yield from amounts.values_in(message.text)


def _amounts(value: Any, key: str) -> Iterator[Decimal]:
    if isinstance(value, dict):
        for name, item in value.items():
            # Totals by currency, such as {"JPY": "500"}, are named by the key above them.
            yield from _amounts(item, key if CURRENCY_CODE.fullmatch(name) else name.lower())
        yield from _prices_of_units(value.get("paid"), value.get("quantity"))
    elif isinstance(value, list):
        for item in value:
            yield from _amounts(item, key)
    elif DECIMAL.fullmatch(text := str(value)):
        # A bare whole number is as likely an id, a count or a score.
        if "." in text or MONEY_KEY.search(key):
            yield abs(Decimal(text))
    elif isinstance(value, str):
        yield from amounts.values_in(value)


def _prices_of_units(paid: Any, quantity: Any) -> Iterator[Decimal]:
    """Yield the price of 1, 2, 3… of a line's units, which a reply may work out itself."""
    if isinstance(paid, str) and DECIMAL.fullmatch(paid) and type(quantity) is int:
        for units in range(1, min(quantity, MAX_UNITS)):
            yield (Decimal(paid) * units / quantity).quantize(Decimal(paid))
