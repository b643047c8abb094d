"""What a request is worth, from what was really paid. Pure: no database, clock or policy."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

from orders import money
from orders.errors import Denied, InvalidRequest

REASONS = (
    "changed_mind",
    "defective",
    "damaged",
    "wrong_item",
    "not_received",
    "cancelled",
    "goodwill",
    "other",
)


class Difference(NamedTuple):
    """What goes back because a line's units were exchanged for the cheaper ones of a new line."""

    line: int
    new_line: int
    amount: int
    tax: int


@dataclass(frozen=True)
class RefundRequest:
    reason: str
    lines: tuple[tuple[str, int], ...] = ()
    shipping: bool = False
    everything: bool = False
    amount: str | None = None
    currency: str | None = None
    note: str = ""
    expected_amount: str | None = None
    to: str = "original"
    # Only an action that has been carried out sets these three. No tool's schema has them.
    after_action: bool = False
    differences: tuple[Difference, ...] = ()
    # The key of the payment that should be used first.
    payment: int | None = None

    @property
    def is_credit(self) -> bool:
        return self.to == "store_credit"

    def as_json(self) -> dict[str, Any]:
        """Newer fields appear only if set, so that a request keeps its key across an upgrade."""
        unset = {"to": "original", "after_action": False, "differences": (), "payment": None}
        return {
            name: value for name, value in asdict(self).items() if unset.get(name, ...) != value
        }

    @classmethod
    def from_arguments(cls, arguments: dict[str, Any]) -> Self:
        """From the `refund` tool's arguments, once they have passed its schema."""
        quantities: Counter[str] = Counter()
        for line in arguments.get("lines", ()):
            quantities[line["line_id"]] += int(line["quantity"])
        fields = {key: value for key, value in arguments.items() if key != "order_id"}
        return cls(**{**fields, "lines": tuple(sorted(quantities.items()))})


@dataclass(frozen=True)
class ListedLine:
    quantity: int
    unit_price: int
    discount: int
    tax: int


@dataclass(frozen=True)
class Pricing:
    paid: list[int]
    tax: list[int]
    shipping: int

    @property
    def total(self) -> int:
        return sum(self.paid) + self.shipping


def rounding_allowance(currency: str) -> int:
    """The most by which rounding can set an order's parts apart from its payments."""
    # Shops and gateways round currencies of three decimals to two.
    return 50 if money.digits(currency) == 3 else 5


def price(
    lines: Sequence[ListedLine], *, discount: int, tax: int, shipping: int, taxes_included: bool
) -> Pricing:
    """Share an order's own discount and tax over its lines, by value."""
    values = [line.quantity * line.unit_price - line.discount for line in lines]
    on_goods = min(discount, sum(values))
    nets = [value - off for value, off in zip(values, money.share(on_goods, values), strict=True)]
    weights = values if any(values) else [line.quantity or 1 for line in lines]
    taxes = [line.tax + part for line, part in zip(lines, money.share(tax, weights), strict=True)]
    paid = nets if taxes_included else [net + part for net, part in zip(nets, taxes, strict=True)]
    # A discount larger than the goods was taken off the shipping.
    return Pricing(paid, taxes, shipping - (discount - on_goods))


def cut_down(pricing: Pricing, shortfall: int, refunded: Sequence[int]) -> Pricing:
    """Take what was never paid off the lines and the shipping, in proportion.

    `refunded` is what each line, and then the shipping, has had back. That cannot be cut any more.
    """
    parts = [*pricing.paid, pricing.shipping]
    room = [max(part - gone, 0) for part, gone in zip(parts, refunded, strict=True)]
    cuts = money.share(shortfall, parts)
    if shortfall <= sum(room) and any(cut > most for cut, most in zip(cuts, room, strict=True)):
        cuts = money.share(shortfall, room)
    *paid, shipping = (part - cut for part, cut in zip(parts, cuts, strict=True))
    return Pricing(paid, list(map(min, pricing.tax, paid)), shipping)


@dataclass(frozen=True)
class LineBalance:
    key: int
    id: str
    name: str
    category: str
    final_sale: bool
    quantity: int
    unit_price: int
    paid: int
    quantity_left: int
    paid_left: int
    tax_left: int
    unpaid_quantity: int = 0
    maybe_removed: bool = False
    sku: str = ""
    # The id of its product, if the catalogue has it.
    product: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    # Units that exchanges have taken, or are waiting to take.
    exchanged: int = 0


@dataclass(frozen=True)
class PaymentBalance:
    key: int
    id: str
    gateway: str
    method: str
    amount: int
    # Below zero when a refund made elsewhere took money that we had reserved.
    left: int
    refunded_outside: int
    disputed: bool
    # The shop's running total rose, and may or may not include a refund of ours.
    unsettled: bool
    # The part of the shop's figure that the gateway never collected. `amount` leaves it out.
    uncaptured: int = 0
    for_exchange: bool = False


@dataclass(frozen=True)
class Balance:
    currency: str
    unpaid: bool
    taxes_included: bool
    lines: list[LineBalance]
    shipping_left: int
    payments: list[PaymentBalance]
    # What does not add up in the shop's export, if anything.
    discrepancy: str = ""
    # The lines and shipping come to more than the payments, so some of them were not paid in full.
    underpaid: bool = False
    # What was paid for units that are waiting to be exchanged, and for the exchanges themselves.
    being_exchanged: int = 0

    @property
    def left(self) -> int:
        in_payments = sum(max(payment.left, 0) for payment in self.payments)
        return 0 if self.unpaid else max(in_payments - self.being_exchanged, 0)

    @property
    def refunded_outside(self) -> int:
        return sum(payment.refunded_outside for payment in self.payments)

    @property
    def disputed(self) -> bool:
        return any(payment.disputed for payment in self.payments)

    @property
    def unsettled(self) -> bool:
        return any(payment.unsettled for payment in self.payments)


@dataclass(frozen=True)
class QuotedLine:
    line: LineBalance
    quantity: int
    discount: int
    tax: int
    amount: int
    refunded_before: int = 0
    # For an exchange's difference, the key of the new line.
    new_line: int | None = None


@dataclass(frozen=True)
class Quote:
    lines: Sequence[QuotedLine] = ()
    shipping: int = 0
    # Money that names no line.
    goodwill: int = 0

    @property
    def total(self) -> int:
        return sum(line.amount for line in self.lines) + self.shipping + self.goodwill


def quote(balance: Balance, request: RefundRequest) -> Quote:
    if request.currency and request.currency.upper() != balance.currency:
        raise Denied(
            "currency",
            f"The order was charged in {balance.currency}, "
            f"so it cannot be refunded in {request.currency.upper()}.",
        )
    if balance.unpaid or not balance.payments:
        raise Denied("unpaid", "The order has not been paid, so there is nothing to refund.")
    if not balance.left:
        raise Denied(
            "nothing_left",
            "Nothing is left to refund on this order: it has been refunded, "
            f"or {'an exchange' if balance.being_exchanged else 'a refund'} is already under way.",
        )
    result = _everything(balance) if request.everything else _itemised(balance, request)
    if result.total > balance.left and _is_all_of_a_partial_capture(balance, result):
        whole = _everything(balance)
        result = Quote(whole.lines, whole.shipping if request.shipping else 0)
    if result.total > balance.left:
        raise Denied(
            "too_much",
            f"That comes to {money.with_code(result.total, balance.currency)}, but only "
            f"{money.with_code(balance.left, balance.currency)} is left to refund on this order.",
        )
    if not result.total:
        raise Denied("free", "Nothing was paid for that, so there is nothing to refund.")
    return result


def _is_all_of_a_partial_capture(balance: Balance, asked: Quote) -> bool:
    """Whether it names every unit left, and exceeds the balance only by what was not captured."""
    units = sum(line.quantity_left for line in balance.lines)
    uncaptured = sum(payment.uncaptured for payment in balance.payments)
    every_unit = 0 < units == sum(item.quantity for item in asked.lines)
    return every_unit and asked.total - uncaptured <= balance.left


def parse_amount(field: str, text: str, currency: str) -> int:
    try:
        return money.parse(text, currency)
    except ValueError as error:
        raise InvalidRequest(f"$.{field}: {error}.") from None


def _itemised(balance: Balance, request: RefundRequest) -> Quote:
    if request.differences:
        by_key = {line.key: line for line in balance.lines}
        return Quote(
            [
                QuotedLine(by_key[key], 0, 0, tax, amount, new_line=new_line)
                for key, new_line, amount, tax in request.differences
            ]
        )
    if request.amount is not None:
        if not (goodwill := parse_amount("amount", request.amount, balance.currency)):
            raise InvalidRequest("$.amount: must be more than zero.")
        return Quote(goodwill=goodwill)
    if request.shipping and not balance.shipping_left:
        raise Denied("no_shipping", "No shipping charge is left to refund on this order.")
    left = {line.id: line for line in balance.lines}
    taken = {key: take_units(balance, left, key, quantity) for key, quantity in request.lines}
    lines = [taken[line.id] for line in balance.lines if line.id in taken]
    return Quote(lines, balance.shipping_left if request.shipping else 0)


def take_units(
    balance: Balance,
    left: dict[str, LineBalance],
    line_id: str,
    quantity: int,
    verb: str = "refunded",
) -> QuotedLine:
    """Price some of a line's units, and take them out of `left`, which has the lines by id."""
    if line_id not in left:
        raise InvalidRequest(
            f"$.lines: the order has no line {line_id!r}. "
            f"Use a line_id from get_order: {', '.join(list(left)[:20])}."
        )
    if (line := left[line_id]).unpaid_quantity == line.quantity:
        raise Denied(
            "unpaid",
            f"{line.name} was not paid for, or was taken off the order, so it cannot be {verb}.",
        )
    if quantity > line.quantity_left:
        text = f"Only {line.quantity_left} of {line.name} can still be {verb}, not {quantity}."
        if line.exchanged:
            text += " Units that have been exchanged are on a line of their own."
        raise Denied("too_many", text)
    units = _units(balance, line, quantity)
    left[line_id] = replace(
        line,
        quantity_left=line.quantity_left - quantity,
        paid_left=line.paid_left - units.amount,
        tax_left=line.tax_left - units.tax,
    )
    return units


def price_difference(balance: Balance, units: QuotedLine, new_price: int) -> int:
    """What it costs to exchange these units for ones at another price. Below zero, what goes back.

    A saving shrinks with the order's discount, so that no more goes back than was paid. An extra
    cost gets no discount, or a free gift could be exchanged for anything, but it does bear tax.
    """
    old, new = units.line.unit_price * units.quantity, new_price * units.quantity
    if new < old:
        return -(units.amount * (old - new) // old)
    net = units.amount - units.tax
    tax = (new - old) * units.tax // net if net > 0 and not balance.taxes_included else 0
    return new - old + tax


def _units(balance: Balance, line: LineBalance, quantity: int) -> QuotedLine:
    # A share of what is left, so the last unit takes the odd cent and the parts add up.
    amount = line.paid_left * quantity // line.quantity_left
    tax = line.tax_left * quantity // line.quantity_left
    listed = line.unit_price * quantity + (0 if balance.taxes_included else tax)
    return QuotedLine(line, quantity, max(listed - amount, 0), tax, amount)


def _everything(balance: Balance) -> Quote:
    lines = [
        _units(balance, line, line.quantity_left) for line in balance.lines if line.quantity_left
    ]
    parts = [*(line.amount for line in lines), balance.shipping_left]
    if sum(parts) <= balance.left:
        return Quote(lines, balance.shipping_left, balance.left - sum(parts))
    # Earlier refunds that named no line come off every part alike.
    *amounts, shipping = money.share(balance.left, parts)
    shrunk = [
        replace(line, amount=amount, refunded_before=line.amount - amount)
        for line, amount in zip(lines, amounts, strict=True)
    ]
    return Quote(shrunk, shipping)


def split_over_payments(
    balance: Balance, amount: int, fee: int, preferred: int | None = None
) -> list[tuple[PaymentBalance, int, int]]:
    """Each payment's part of the amount and of the fee, in proportion to what it has left.

    Payments for exchanges are used last, since they can only go back by hand.
    """
    left = [max(payment.left, 0) for payment in balance.payments]
    early = [p.key == preferred if preferred else not p.for_exchange for p in balance.payments]
    first = [part if is_early else 0 for part, is_early in zip(left, early, strict=True)]
    last = [0 if is_early else part for part, is_early in zip(left, early, strict=True)]
    over = max(amount + fee - sum(first), 0) if any(last) else 0
    shares = zip(money.share(amount + fee - over, first), money.share(over, last), strict=True)
    used = [sum(pair) for pair in shares]
    return [
        (payment, part - kept, kept)
        for payment, part, kept in zip(balance.payments, used, money.share(fee, used), strict=True)
        if part
    ]
