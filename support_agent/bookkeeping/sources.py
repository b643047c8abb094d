"""The queries behind the report. Each has the same columns, so that they list and add up alike."""

from datetime import datetime
from typing import Any

from django.db.models import (
    BigIntegerField,
    Case,
    DateTimeField,
    F,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
    TextField,
    Value,
    When,
)
from django.db.models.functions import Cast, Coalesce, Greatest, Least

from orders.models import OutsideRefund, Payment, Posting, Refund
from orders.refunds.balances import all_refunds_made_elsewhere

Rows = QuerySet[Any, dict[str, Any]]

# An annotation may not have the name of a model's field.
PREFIX = "row_"
UNKNOWN = Cast(Value(None), BigIntegerField())
NO_DATE = Cast(Value(None), DateTimeField())


def dated(start: datetime, end: datetime) -> list[Rows]:
    """What was paid from `start` until just before `end`."""
    elsewhere = all_refunds_made_elsewhere().filter(made_at__gte=start, made_at__lt=end)
    ours = Posting.objects.filter(at__gte=start, at__lt=end)
    return [_ours(ours), _listed(elsewhere, credit=False), _listed(elsewhere, credit=True)]


def undated(start: datetime | None, end: datetime) -> list[Rows]:
    """Undated refunds of the orders placed in that time. With no `start`, of all until then."""

    def placed(order: str) -> Q:
        before = Q(**{f"{order}__placed_at__lt": end})
        if start:
            return before & Q(**{f"{order}__placed_at__gte": start})
        return before | Q(**{f"{order}__placed_at": None})

    listed = all_refunds_made_elsewhere().filter(placed("payment__order"), made_at=None)
    return [_listed(listed, credit=False), _unlisted(Payment.objects.filter(placed("order")))]


def _ours(postings: QuerySet[Posting]) -> Rows:
    return _columns(
        postings,
        source="ours",
        payment="payout__payment__",
        gateway="payout__gateway",
        at=F("at"),
        refund=F("payout__refund"),
        gateway_id=F("payout__gateway_id"),
        credit=_is(Q(payout__refund__to=Refund.To.STORE_CREDIT)),
        items=F("items"),
        tax=F("tax"),
        shipping=F("shipping"),
        other=F("goodwill"),
        fee=F("fee"),
        amount=F("amount"),
    )


def _listed(refunds: QuerySet[OutsideRefund], *, credit: bool) -> Rows:
    """The money, or else the store credit, of refunds that a shop or a gateway lists."""
    amount = F("credit") if credit else F("amount") - F("credit")
    itemised = Coalesce(F("items") + F("tax") + F("shipping"), 0, output_field=BigIntegerField())
    return _columns(
        refunds.filter(Q(credit__gt=0) if credit else Q(amount__gt=F("credit"))),
        source="listed_credit" if credit else "listed",
        payment="payment__",
        gateway="payment__gateway",
        at=F("made_at"),
        gateway_id=F("gateway_id"),
        credit=Value(credit),
        items=F("items"),
        tax=F("tax"),
        shipping=F("shipping"),
        other=_integer(_integer(amount) - itemised),
        amount=_integer(amount),
    )


def _unlisted(payments: QuerySet[Payment]) -> Rows:
    """What an import's running total has beyond the refunds that are listed, or are our own.

    This is the sum that `balances.payment_balances` takes off a payment.
    """
    listed = all_refunds_made_elsewhere().filter(payment=OuterRef("pk")).order_by()
    total = Subquery(listed.values("payment").annotate(total=Sum("amount")).values("total"))
    uncaptured = Greatest(
        F("amount") - Coalesce("captured", "amount"), 0, output_field=BigIntegerField()
    )
    released = Least("released", uncaptured, output_field=BigIntegerField())
    rest = _integer(_integer(F("shop_total_not_ours")) - released - Coalesce(_integer(total), 0))
    with_rest = payments.filter(shop_total_not_ours__gt=0).alias(rest=rest).filter(rest__gt=0)
    return _columns(
        with_rest, source="unlisted", payment="", gateway="gateway", other=rest, amount=rest
    )


def _columns(rows: QuerySet[Any], *, source: str, payment: str, gateway: str, **given: Any) -> Rows:
    """The fields of `report.Row`. `payment` and `gateway` are paths from the queried model."""
    order = f"{payment}order"
    no_money = Q(**{gateway: Payment.Gateway.SANDBOX}) | Q(**{f"{order}__test": True})
    columns = {
        "source": Value(source, TextField()),
        "key": F("pk"),
        "at": NO_DATE,
        "order_key": F(order),
        "order": F(f"{order}__shop_id"),
        "ordered_at": F(f"{order}__placed_at"),
        "currency": F(f"{order}__currency"),
        "payment": F(f"{payment}shop_id"),
        "gateway": F(gateway),
        "gateway_id": Value("", TextField()),
        "refund": Value("", TextField()),
        "sandbox": _is(no_money),
        "credit": Value(False),
        **dict.fromkeys(("items", "tax", "shipping", "other", "fee", "amount"), UNKNOWN),
    }
    return rows.order_by().values(**{PREFIX + name: e for name, e in (columns | given).items()})


def _is(condition: Q) -> Case:
    return Case(When(condition, then=True), default=False)


def _integer(expression: Any) -> Cast:
    return Cast(expression, BigIntegerField())
