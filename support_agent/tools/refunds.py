"""Quoting and refunding. The model says what comes back; the shop's code says how much."""

from typing import Any

from orders import money
from orders.models import Order, Refund
from orders.refunds.assessment import Assessment, preview
from orders.refunds.gate import request_refund
from orders.refunds.quotes import REASONS, RefundRequest
from orders.refunds.statements import refund_json
from support_agent.agent import ExecutionContext
from support_agent.llm.types import Json
from support_agent.tools.base import (
    ORDER_ID,
    arguments,
    caller_of,
    shop_tool,
    text,
)

WHAT_TO_REFUND = (
    "Say what to refund in exactly one way, and leave the others out. For items, give `lines`, as "
    'in [{"line_id": "1", "quantity": 1}], and/or `shipping: true`. For the whole order, give '
    "`everything: true`. For goodwill, give `amount` with `currency`."
)
_DECIMAL = {"type": "string", "pattern": r"^[0-9]{1,15}(\.[0-9]{1,6})?$", "maxLength": 22}


def _is_true(field: str) -> Json:
    return {"required": [field], "properties": {field: {"const": True}}}


_ITEMS = {"anyOf": [{"required": ["lines"]}, _is_true("shipping")]}
_GOODWILL = {"required": ["amount"]}
_EVERYTHING = _is_true("everything")

REASON = {"enum": list(REASONS), "description": "The customer's own reason."}


def lines_schema(about: str, more: Json, **of_each: Any) -> Json:
    """A list of units of an order's lines. Each may have the properties in `more` too."""
    return {
        "type": "array",
        "minItems": 1,
        "maxItems": 1000,
        "description": about,
        "items": {
            "type": "object",
            "properties": {
                "line_id": text("As get_order gives it, in quotes."),
                "quantity": {"type": "integer", "minimum": 1, "maximum": 1_000_000},
                **more,
            },
            "required": ["line_id", "quantity"],
            "additionalProperties": False,
            **of_each,
        },
    }


SCHEMA = arguments(
    {
        "order_id": ORDER_ID,
        "reason": REASON,
        "lines": lines_schema("The items that come back.", {}),
        "shipping": {"type": "boolean", "description": "Refund the shipping charge."},
        "amount": {**_DECIMAL, "description": 'For goodwill only: a decimal string like "5.00".'},
        "currency": {
            "type": "string",
            "pattern": "^[A-Za-z]{3}$",
            "maxLength": 3,
            "description": "The amount's currency code, such as USD.",
        },
        "everything": {"type": "boolean", "description": "Refund all that remains of the order."},
        "to": {
            "enum": Refund.To.values,
            "description": "`store_credit` only if the customer asks for it. Default: `original`.",
        },
        "note": {"type": "string", "maxLength": 2000, "description": "A note for the staff."},
        "expected_amount": {
            **_DECIMAL,
            "description": "The amount that was quoted. If it has changed, nothing is refunded.",
        },
    },
    "order_id",
    "reason",
    description=WHAT_TO_REFUND,
    oneOf=[_ITEMS, _GOODWILL, _EVERYTHING],
    allOf=[{"dependentRequired": {"amount": ["currency"]}}],
)


@shop_tool(
    "Refund part or all of an order. This moves money, so call it only when a refund was asked "
    f"for. {WHAT_TO_REFUND} The shop works out the amount and applies its policy. Only the status "
    "`succeeded` means paid; with `needs_approval`, `awaiting_return` or `processing` there is "
    "nothing more for you to do. The error `denied` is final.",
    SCHEMA,
    repeatable=True,
)
def refund(context: ExecutionContext, **values: Any) -> Json:
    caller = caller_of(context)
    order = caller.order(values["order_id"])
    with caller.gateway_quota(order):
        made = request_refund(order, RefundRequest.from_arguments(values), caller.requester)
    return refund_json(made)


@shop_tool(
    "See what `refund` would do with the same arguments: the amount, and the decision `allow`, "
    f"`hold` (a person must approve) or `deny`. It changes nothing. {WHAT_TO_REFUND}",
    SCHEMA,
    read_only=True,
)
def quote_refund(context: ExecutionContext, **values: Any) -> Json:
    caller = caller_of(context)
    order, request = caller.order(values["order_id"]), RefundRequest.from_arguments(values)
    assessment = preview(order, request, caller.requester.photo_for(order.pk))
    return {**quote_json(order, assessment), "to": request.to}


def quote_json(order: Order, assessment: Assessment) -> Json:
    decision = assessment.decision

    def plain(amount: int) -> str:
        return money.plain(amount, order.currency)

    return {
        "order_id": order.shop_id,
        "amount": plain(decision.amount),
        "currency": order.currency,
        "decision": decision.outcome,
        "return_first": decision.return_first,
        "reasons": decision.explanation,
        "policy_version": assessment.policy_version,
        "rules": decision.rules,
        "lines": [
            {
                "line_id": item.line.id,
                "name": item.line.name,
                "quantity": item.quantity,
                "amount": plain(item.amount),
            }
            for item in assessment.quote.lines
        ],
        "shipping": plain(decision.shipping),
        "fee": plain(decision.fee),
    }
