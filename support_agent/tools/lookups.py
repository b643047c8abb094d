"""Tools that only read. Results carry no email: the job does not need it."""

from dataclasses import asdict
from datetime import date, datetime

from django.db.models import QuerySet
from django.utils import timezone

from orders import lookup, money, requests, risk
from orders.importing.order_json import shipment_json
from orders.models import Action, Order, Refund
from orders.refunds import credit
from orders.refunds.balances import balance_of
from orders.refunds.statements import gateway_json, refunds_on, sentence
from orders.shipments import progress_of
from support_agent.agent import ExecutionContext
from support_agent.llm.types import Json
from support_agent.tools.base import CUSTOMER_ID, ORDER_ID, arguments, caller_of, shop_tool, text

RECENT = 5
MAX_ITEM_NAMES = 10


@shop_tool(
    "Read one order: its state, its lines with their line_id and what is still refundable, its "
    "shipping address and shipments, its payments, and its earlier refunds and actions.",
    arguments({"order_id": ORDER_ID}, "order_id"),
    read_only=True,
)
def get_order(order_id: str, context: ExecutionContext) -> Json:
    order = caller_of(context).current_order(order_id)
    balance = balance_of(order)

    def plain(amount: int) -> str:
        return money.plain(amount, order.currency)

    return {
        "id": order.shop_id,
        **_identity(order),
        "delivered_on": _day(progress_of(order).delivered_at),
        "shipping_address": order.shipping_address or None,
        "shipments": [shipment_json(shipment) for shipment in order.shipments.all()],
        **({"test_order": True} if order.test else {}),
        "currency": order.currency,
        "refundable": plain(balance.left),
        "lines": [
            {
                "line_id": line.id,
                "name": line.name,
                "sku": line.sku,
                "options": line.options,
                "category": line.category,
                "final_sale": line.final_sale,
                "quantity": line.quantity,
                "paid": plain(line.paid),
                **({"exchanged_quantity": line.exchanged} if line.exchanged else {}),
                "refundable_quantity": line.quantity_left if balance.left else 0,
                "refundable": plain(min(line.paid_left, balance.left)),
            }
            for line in balance.lines
        ],
        "shipping_refundable": plain(min(balance.shipping_left, balance.left)),
        "payments": [
            {
                "method": payment.method,
                "amount": plain(payment.amount),
                "refunded_elsewhere": plain(payment.refunded_outside),
                "disputed": payment.disputed,
                **gateway_json(payment.gateway),
            }
            for payment in balance.payments
        ],
        "refunds": [_refund_summary(refund) for refund in refunds_on(order.pk)],
        "actions": _action_summaries(order.actions.order_by("created_at", "pk")),
    }


@shop_tool(
    "Read a customer's default address and store credit, and their latest orders and requests.",
    arguments({"customer_id": CUSTOMER_ID}, "customer_id"),
    read_only=True,
)
def get_customer(customer_id: str, context: ExecutionContext) -> Json:
    customer = caller_of(context).customer_named(customer_id)
    orders = customer.orders.prefetch_related("lines").order_by(*lookup.NEWEST_FIRST)
    refunds = Refund.objects.filter(order__customer=customer).select_related("order")
    refunds = refunds.order_by("-created_at", "-pk")
    return {
        "id": customer.shop_id,
        "name": customer.name,
        "tier": customer.tier,
        "customer_since": _day(customer.created_at),
        "address": customer.address or None,
        "store_credit": credit.issued_to(customer),
        "order_count": orders.count(),
        "recent_orders": [_order_summary(order) for order in orders[:RECENT]],
        "recent_refunds": [_refund_summary(refund) for refund in refunds[:RECENT]],
        "recent_actions": _action_summaries(
            customer.actions.order_by("-created_at", "-pk")[:RECENT]
        ),
    }


@shop_tool(
    "Score the refund risk of an order's customer from 0 to 100, with the evidence for each "
    "signal. It is for staff: each refund is checked without it. Never tell the customer of it.",
    arguments({"order_id": ORDER_ID}, "order_id"),
    read_only=True,
)
def fraud_check(order_id: str, context: ExecutionContext) -> Json:
    caller = caller_of(context)
    order = caller.order(order_id)
    if caller.public:
        return {"order_id": order.shop_id, "note": "The shop's code checks each request itself."}
    found = risk.assess(order)
    return {"order_id": order.shop_id, "score": found.score, "level": found.level, **asdict(found)}


@shop_tool(
    "Find orders by number or by the name of an item, newest first. `matched_by` is `recent` when "
    "the words matched nothing and you get the customer's latest orders instead. If several "
    "could be meant, ask.",
    arguments(
        {
            "query": text("An order number, or words such as 'headphones'.", 500),
            "customer_id": text("Look only at this customer, by id or email.", 320),
            "placed_after": {"type": "string", "format": "date", "description": "YYYY-MM-DD"},
            "placed_before": {"type": "string", "format": "date", "description": "YYYY-MM-DD"},
        },
        "query",
    ),
    read_only=True,
)
def find_orders(
    query: str,
    context: ExecutionContext,
    customer_id: str | None = None,
    placed_after: str | None = None,
    placed_before: str | None = None,
) -> Json:
    caller = caller_of(context)
    found = lookup.find_orders(
        query,
        of=caller.customer_named(customer_id) if customer_id else caller.customer,
        after=date.fromisoformat(placed_after) if placed_after else None,
        before=date.fromisoformat(placed_before) if placed_before else None,
    )
    caller.customers_seen.update(order.customer_id for order in found.orders)
    return {
        "matched_by": found.matched_by,
        "customer_id": found.customer.shop_id if found.customer else None,
        "orders": [_order_summary(order) for order in found.orders],
    }


def _day(moment: datetime | None) -> str | None:
    return timezone.localdate(moment).isoformat() if moment else None


def _identity(order: Order) -> Json:
    return {
        "order_id": order.shop_id,
        "customer_id": order.customer.shop_id,
        "status": order.status,
        "placed_on": _day(order.placed_at),
    }


def _order_summary(order: Order) -> Json:
    names = [line.name for line in order.lines.all()]
    return {**_identity(order), "items": names[:MAX_ITEM_NAMES]}


def _refund_summary(refund: Refund) -> Json:
    return {
        "id": refund.pk,
        "amount": money.plain(refund.amount, refund.currency),
        "status": refund.status,
        "to": refund.to,
        "reason": refund.reason,
        "asked_on": _day(refund.created_at),
        "statement": sentence(refund),
    }


def _action_summaries(actions: QuerySet[Action]) -> list[Json]:
    return [
        {
            "id": action.pk,
            "kind": action.kind,
            "status": action.status,
            "asked_on": _day(action.created_at),
            "statement": requests.summary_of(action).sentence,
        }
        for action in actions
    ]
