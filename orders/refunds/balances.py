"""What is left of an order, always worked out afresh from its refunds and exchanges."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from django.db.models import (
    BigIntegerField,
    Case,
    Exists,
    F,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    When,
)
from django.db.models.expressions import Combinable
from django.db.models.functions import Coalesce

from orders import catalogue
from orders.errors import Denied
from orders.models import (
    Action,
    ActionLine,
    Dispute,
    Line,
    Order,
    OutsideRefund,
    Payment,
    Payout,
    Product,
    Refund,
    RefundLine,
)
from orders.refunds.quotes import (
    Balance,
    LineBalance,
    ListedLine,
    PaymentBalance,
    Pricing,
    cut_down,
    price,
    rounding_allowance,
)
from orders.shipments import parcels_packed

REFUNDED_ELSEWHERE = "The order has been refunded elsewhere since this was decided."
SHIPPED_SINCE = "The order has shipped since this was decided."


def pricing_of(order: Order, lines: Iterable[Line]) -> Pricing:
    return price(
        [
            ListedLine(
                line.quantity - line.unpaid_quantity, line.unit_price, line.discount, line.tax
            )
            for line in lines
        ],
        discount=order.discount,
        tax=order.tax,
        shipping=order.shipping,
        taxes_included=order.taxes_included,
    )


@dataclass
class _Taken:
    """What refunds and exchanges have taken from an order's lines, by each line's key."""

    amounts: Counter[int] = field(default_factory=Counter)
    taxes: Counter[int] = field(default_factory=Counter)
    exchanged: Counter[int] = field(default_factory=Counter)
    being_exchanged: int = 0


def _taken_from(order: Order) -> _Taken:
    taken = _Taken()
    for item in RefundLine.objects.filter(line__order=order, refund__status__in=Refund.LIVE):
        taken.amounts[item.new_line_id or item.line_id] += item.amount
        taken.taxes[item.new_line_id or item.line_id] += item.tax
    swaps = ActionLine.objects.filter(line__order=order, action__status__in=Action.LIVE)
    for swap in swaps.select_related("action"):
        taken.amounts[swap.line_id] += swap.amount
        taken.taxes[swap.line_id] += swap.tax
        taken.exchanged[swap.line_id] += swap.quantity
        if swap.action.status in Action.OPEN:
            taken.being_exchanged += swap.amount + (
                swap.difference if swap.action.payment_id else 0
            )
    return taken


def balance_of(order: Order) -> Balance:
    lines = list(Line.objects.filter(order=order, quantity__gt=0))
    bought = [line for line in lines if not line.replaces_id]
    pricing = pricing_of(order, bought)
    taken = _taken_from(order) if any(line.quantity_reserved for line in lines) else _Taken()
    payments = payment_balances(order)
    received = sum(payment.amount for payment in payments if not payment.for_exchange)
    shortfall, allowance = pricing.total - received, rounding_allowance(order.currency)
    if received and shortfall > 0 and (shortfall <= allowance or order.discrepancy):
        refunded = [*(taken.amounts[line.pk] for line in bought), order.shipping_reserved]
        pricing = cut_down(pricing, shortfall, refunded)
    shares = dict(zip(bought, zip(pricing.paid, pricing.tax, strict=True), strict=True))
    products = catalogue.products_of(lines)
    return Balance(
        currency=order.currency,
        unpaid=order.status == "unpaid",
        taxes_included=order.taxes_included,
        lines=[
            _line_balance(line, *shares.get(line, _carried_by(line)), taken, products.get(line.pk))
            for line in lines
        ],
        shipping_left=max(pricing.shipping - order.shipping_reserved, 0),
        payments=payments,
        discrepancy=order.discrepancy,
        underpaid=shortfall > allowance and pricing.total - _listed_as_paid(order) > allowance,
        being_exchanged=taken.being_exchanged,
    )


def _carried_by(line: Line) -> tuple[int, int]:
    """The money and tax of a line that an exchange added, less the units refunded in the shop."""
    units = line.quantity - line.unpaid_quantity
    return line.paid * units // line.quantity, line.tax * units // line.quantity


def _line_balance(
    line: Line, paid: int, tax: int, taken: _Taken, product: Product | None
) -> LineBalance:
    return LineBalance(
        key=line.pk,
        id=line.shop_id,
        name=line.name,
        sku=line.sku,
        product=product.shop_id if product else "",
        options=line.options,
        category=line.category or (product.category if product else ""),
        final_sale=line.final_sale or bool(product and product.final_sale),
        quantity=line.quantity,
        unit_price=line.unit_price,
        paid=paid,
        quantity_left=max(line.quantity - line.unpaid_quantity - line.quantity_reserved, 0),
        paid_left=max(paid - taken.amounts[line.pk], 0),
        tax_left=max(tax - taken.taxes[line.pk], 0),
        unpaid_quantity=line.unpaid_quantity,
        maybe_removed=line.maybe_removed,
        exchanged=taken.exchanged[line.pk],
    )


def require_not_reserved(order: Order) -> None:
    """Raise Denied while an action on the whole order, such as its cancellation, is open."""
    if waiting := order.actions.filter(whole_order=True, status__in=Action.OPEN).first():
        raise Denied(
            "waiting",
            f"The request {waiting.pk} ({waiting.kind.replace('_', ' ')}) covers all of order "
            f"{order.shop_id}. It has to be finished or withdrawn first.",
        )


def _listed_as_paid(order: Order) -> int:
    """What the shop lists as paid. A smaller capture limits refunds, but changes no price."""
    return sum(order.payments.filter(for_exchange=False).values_list("amount", flat=True))


def refunds_made_elsewhere(order: int) -> QuerySet[OutsideRefund]:
    return all_refunds_made_elsewhere().filter(payment__order=order)


def all_refunds_made_elsewhere() -> QuerySet[OutsideRefund]:
    # Matched here and not on import: the shop may list our refund before we learn its id.
    ours = Payout.objects.filter(payment=OuterRef("payment"))
    return OutsideRefund.objects.filter(failed=False).exclude(
        Exists(ours.filter(gateway_id=OuterRef("gateway_id")))
        | Exists(ours.filter(refund_id=OuterRef("gateway_id")))
    )


def _disputed(**open_dispute: bool) -> Q:
    """Matches payments with such a dispute, or that the shop has called disputed since the
    gateway last reported on one."""
    disputes = Dispute.objects.filter(payment=OuterRef("pk"))
    by_shop = Q(disputed=True) & ~Exists(disputes.filter(as_of__gt=OuterRef("disputed_at")))
    return by_shop | Exists(disputes.filter(blocks_refunds=True, **open_dispute))


def disputes_allow_refunds(order: Order) -> bool:
    """Whether the order is disputed, but only in ways that leave an approver free to refund it."""
    payments = Payment.objects.filter(order=order)
    return (
        payments.filter(_disputed()).exists()
        and not payments.filter(_disputed(refundable=False)).exists()
    )


def payment_balances(order: Order) -> list[PaymentBalance]:
    # Typed as a plain QuerySet, since mypy loses annotations on the model's own subclass.
    rows: QuerySet[Payment] = Payment.objects.filter(order=order)
    payments = rows.annotate(
        in_dispute=_disputed(),
        listed=_total(refunds_made_elsewhere(order.pk), "payment", "amount"),
    )
    balances = []
    for payment in payments:
        paid = payment.amount if payment.captured is None else min(payment.captured, payment.amount)
        # A shop that copies the gateway's list counts the uncaptured part as refunded.
        released = min(payment.released, payment.amount - paid)
        outside = max(payment.listed, payment.shop_total_not_ours - released)
        balances.append(
            PaymentBalance(
                key=payment.pk,
                id=payment.shop_id,
                gateway=payment.gateway,
                method=payment.method,
                amount=paid,
                uncaptured=payment.amount - paid,
                for_exchange=payment.for_exchange,
                left=paid - payment.reserved - outside,
                refunded_outside=outside,
                disputed=payment.in_dispute,
                unsettled=payment.shop_total > max(outside, payment.shop_total_explained),
            )
        )
    return balances


def recount(order: Order) -> None:
    """Store what the order's refunds and exchanges use up, under its lock.

    The database's constraints then refuse any excess, whatever the code above believed.
    """
    Line.objects.filter(order=order).update(quantity_reserved=_units_taken())
    Payment.objects.filter(order=order).update(reserved=_money_taken())
    if order.shipping:
        live = Refund.objects.filter(order=order, status__in=Refund.LIVE)
        order.shipping_reserved = sum(live.values_list("shipping", flat=True))
        order.save(update_fields=["shipping_reserved"])


def overdrawing(refunds: QuerySet[Refund]) -> QuerySet[Refund]:
    """The refunds whose order gives back more than was bought or paid, which shows tampering."""
    lines = Line.objects.filter(order=OuterRef("order"), quantity__lt=_units_taken())
    payments = Payment.objects.filter(order=OuterRef("order"), amount__lt=_money_taken())
    return refunds.filter(Exists(lines) | Exists(payments), status__in=Refund.LIVE)


def obstacle(refund: Refund) -> str | None:
    """Why money that was reserved may no longer be paid, if anything has changed."""
    if refund.order.status == "unpaid":
        return "The shop now lists the order as unpaid."
    paid_units = F("line__quantity") - F("line__unpaid_quantity")
    if refund.lines.filter(line__quantity_reserved__gt=paid_units).exists():
        return "The shop now lists one of its items as unpaid or removed."
    used = {payout.payment_id for payout in refund.attempts if not payout.replaced}
    payments = payment_balances(refund.order)
    # Only a person starts a later attempt.
    by_a_person = not refund.automatic or any(payout.attempt > 1 for payout in refund.attempts)
    disputed = any(payment.disputed for payment in payments)
    if disputed and not (by_a_person and disputes_allow_refunds(refund.order)):
        return "The payment is disputed."
    for payment in payments:
        if payment.key in used and payment.left < 0:
            if payment.left + payment.refunded_outside < 0:
                return "The gateway collected less than the order says."
            return "A refund made elsewhere has used up the balance."
    if sum(payment.refunded_outside for payment in payments) > refund.outside_seen:
        return REFUNDED_ELSEWHERE
    if has_shipped_since(refund):
        return SHIPPED_SINCE
    if refund.order.platform and refund.order.risk == "high" and not by_a_person:
        return "The shop now asks for a person to review this order."
    return None


def has_shipped_since(refund: Refund) -> bool:
    return refund.parcels_seen is not None and parcels_packed(refund.order) > refund.parcels_seen


def _total(rows: QuerySet[Any], per: str, amount: Any) -> Coalesce:
    """The sum over those of `rows` that belong to the outer row."""
    own = rows.filter(**{per: OuterRef("pk")}).order_by().values(per)
    return Coalesce(
        Subquery(own.annotate(total=Sum(amount)).values("total")), 0, output_field=BigIntegerField()
    )


def _units_taken() -> Combinable:
    refunded = RefundLine.objects.filter(refund__status__in=Refund.LIVE)
    exchanged = ActionLine.objects.filter(action__status__in=Action.LIVE)
    return _total(refunded, "line", "quantity") + _total(exchanged, "line", "quantity")


def _money_taken() -> Coalesce:
    # A failed part frees its amount, but its fee stays kept.
    used = Case(
        When(status=Payout.Status.FAILED, then=F("fee")),
        default=F("fee") + F("amount"),
        output_field=BigIntegerField(),
    )
    current = Payout.objects.filter(refund__status__in=Refund.LIVE, replaced=False)
    return _total(current, "payment", used)
