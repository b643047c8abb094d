"""JSON Schemas of what the API answers, and of the order format."""

from collections.abc import Iterable
from typing import Any

from orders import addresses, platforms
from orders.actions import kinds
from orders.importing.documents import MAX_QUANTITY
from orders.models import Action, Payment, Payout, Refund, Shipment
from orders.models.shop import ID_LENGTH
from orders.policy.format import ORDER_STATUSES, RISK_LEVELS
from orders.refunds.quotes import REASONS
from support_agent.conversations import summaries
from support_agent.conversations.models import Conversation
from support_agent.llm.types import Json

TEXT = {"type": "string"}
FLAG = {"type": "boolean"}
COUNT = {"type": "integer"}
MOMENT = {"type": "string", "format": "date-time"}
UUID = {"type": "string", "format": "uuid"}
MONEY = {"type": "string", "pattern": r"^[0-9]+(\.[0-9]+)?$", "examples": ["79.00"]}
SIGNED_MONEY = {"type": "string", "pattern": r"^-?[0-9]+(\.[0-9]+)?$", "examples": ["-16.63"]}
ID = {"type": "string", "minLength": 1, "maxLength": ID_LENGTH}
QUANTITY = {"type": "integer", "minimum": 1, "maximum": MAX_QUANTITY}
ANY_ARGUMENTS = {"description": "Any JSON is logged. What the tool cannot take is `invalid_input`."}


def ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def page_of(name: str) -> Json:
    return _object({"results": _list(ref(name)), "next": _or_null(TEXT)})


def _object(required: Json, **optional: Json) -> Json:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}


def _or_null(schema: Json) -> Json:
    return {"anyOf": [schema, {"type": "null"}]}


def _one_of(values: Iterable[str]) -> Json:
    return {"type": "string", "enum": list(values)}


def _with_nullable(required: Json, **optional: Json) -> Json:
    return _object(required, **{name: _or_null(schema) for name, schema in optional.items()})


def _or_left_out(schema: Json) -> Json:
    """For the details whose faults cost an order only that detail."""
    return {"anyOf": [schema, {"description": "Anything else is left out, with a warning."}]}


_GATEWAY = _one_of(Payment.Gateway.values)
_PLATFORM = _one_of(platforms.NAMES)
_ERROR_KINDS = "invalid_input unknown_tool not_found forbidden denied timeout tool_error"

_ADDRESS = _with_nullable(
    {
        **dict.fromkeys(addresses.REQUIRED, TEXT),
        "country": {**TEXT, "description": "A two-letter code.", "examples": ["US"]},
    },
    **{name: TEXT for name in addresses.FIELDS if name not in addresses.REQUIRED},
)

_SHIPMENT = _with_nullable(
    {},
    id=ID,
    carrier=TEXT,
    tracking_number=TEXT,
    tracking_url=TEXT,
    status=_one_of(Shipment.Status.values),
    shipped_at=MOMENT,
    expected_at=MOMENT,
    delivered_at=MOMENT,
)

_ORDER = _with_nullable(
    {
        "id": ID,
        "currency": {**TEXT, "pattern": "^[A-Za-z]{3}$", "examples": ["USD"]},
        "status": _one_of(ORDER_STATUSES),
        "customer": _with_nullable(
            {"id": ID},
            name=TEXT,
            email=TEXT,
            tier=TEXT,
            risk=_one_of(RISK_LEVELS),
            created_at=MOMENT,
            address=_or_left_out(ref("Address")),
        ),
        "lines": _list(
            _with_nullable(
                {"id": ID, "name": TEXT, "quantity": QUANTITY, "unit_price": MONEY},
                sku=TEXT,
                variant_id=_or_left_out(TEXT),
                options=_or_left_out({"type": "object", "additionalProperties": TEXT}),
                category=TEXT,
                discount=MONEY,
                tax=MONEY,
                final_sale=FLAG,
                unpaid_quantity=COUNT,
                maybe_removed=FLAG,
                replaces={"description": "On a line that an exchange added, the old line's id."},
            )
        ),
    },
    payments=_list(
        _with_nullable(
            {"id": ID, "amount": MONEY},
            gateway=_GATEWAY,
            method=TEXT,
            refunds=_list(_object({"id": TEXT, "amount": MONEY})),
            refunded=MONEY,
            disputed=FLAG,
            for_exchange={"description": "True on a payment recorded for an exchange."},
        )
    ),
    risk=_one_of(RISK_LEVELS),
    shipping_address=_or_left_out(ref("Address")),
    shipments=_or_left_out(_list(ref("Shipment"))),
    placed_at=MOMENT,
    shipped_at=_or_left_out(MOMENT),
    delivered_at=MOMENT,
    updated_at=MOMENT,
    discount=MONEY,
    tax=MONEY,
    shipping=MONEY,
    taxes_included=FLAG,
    shopify_id=TEXT,
)

_STORED = _object(
    {"refundable": MONEY},
    platform={**_PLATFORM, "description": "The live store that it is read from, if any."},
    tags={**_list(TEXT), "description": "Its tags in the live store."},
    test={**FLAG, "description": "Present on a live store's test order."},
)

_WRITTEN_SINCE = {
    **_list(_object({"text": TEXT, "at": MOMENT, "conversation_id": UUID, "by_customer": FLAG})),
    "description": "While it needs approval: the later messages, which may take it back.",
}

_REFUND = _object(
    {
        "id": TEXT,
        "order_id": TEXT,
        "amount": MONEY,
        "currency": TEXT,
        "status": _one_of(Refund.Status.values),
        "to": {**_one_of(Refund.To.values), "description": "Store credit moves no money."},
        "reason": _one_of(REASONS),
        "reasons": _list(TEXT),
        "policy_version": _or_null(COUNT),
        "rules": _list(TEXT),
        "lines": _list(_object({"line_id": TEXT, "quantity": COUNT, "amount": MONEY})),
        "shipping": MONEY,
        "fee": MONEY,
        "payments": _list(
            _object(
                {
                    "payment_id": TEXT,
                    "amount": MONEY,
                    "status": _one_of(Payout.Status.values),
                    "gateway": _GATEWAY,
                }
            )
        ),
        "created_at": MOMENT,
        "statement": TEXT,
    },
    conversation_id=UUID,
    note=TEXT,
    action_id={**_or_null(TEXT), "description": "The action that it follows from."},
    written_since=_WRITTEN_SINCE,
)

_ACTION = _object(
    {
        "id": TEXT,
        "kind": _one_of(kinds.NAMES),
        "order_id": {**_or_null(TEXT), "description": "Null if it changes only the customer."},
        "customer_id": TEXT,
        "status": {
            **_one_of(Action.Status.values),
            "description": "`processing` is to be done in the shop: by `platform`, or else by you.",
        },
        "reason": _or_null(_one_of(REASONS)),
        "reasons": _list(TEXT),
        "policy_version": _or_null(COUNT),
        "changes": _list(_object({"label": TEXT, "before": TEXT, "after": TEXT})),
        "address": {**_or_null(ref("Address")), "description": "The new address."},
        "lines": {
            **_list(
                _object(
                    {
                        "line_id": TEXT,
                        "quantity": COUNT,
                        "sku": _or_null(TEXT),
                        "variant_id": _or_null(TEXT),
                        "difference": SIGNED_MONEY,
                    }
                )
            ),
            "description": "The units that are exchanged, each with the variant wanted.",
        },
        "difference": {**_or_null(SIGNED_MONEY), "description": "An exchange's new less old."},
        "currency": _or_null(TEXT),
        "refund": {**_or_null(ref("Refund")), "description": "What went back because of it."},
        "sandbox": {**FLAG, "description": "It changes sample data, and no real shop."},
        "created_at": MOMENT,
        "statement": TEXT,
    },
    platform={**_PLATFORM, "description": "The live store that carries it out, if one does."},
    conversation_id=UUID,
    written_since=_WRITTEN_SINCE,
)

_CALLS = _list(_object({"name": TEXT, "input": {}, "outcome": _or_null(ref("ToolOutcome"))}))

_CONVERSATION = _object(
    {
        "id": UUID,
        "status": _one_of(list(summaries.STATUSES)),
        "channel": _one_of(Conversation.Channel.values),
        "customer_id": _or_null(TEXT),
        "created_at": MOMENT,
        "needs_person": {**_or_null(TEXT), "description": "Why, for staff."},
        "reply": {**_or_null(TEXT), "description": "Null until the latest message has one."},
        "rounds": COUNT,
        "tool_calls": _CALLS,
        "refunds": _list(ref("Refund")),
        "actions": _list(ref("Action")),
        "confirm": {**FLAG, "description": "Whether refunds and actions wait for a yes."},
        "offer": {**_or_null(ref("Offer")), "description": "What a yes would now confirm."},
    },
    speaker={
        **_one_of(Conversation.Speaker.values),
        "description": "Who writes to the agent. A visitor has not proved who they are.",
    },
    waiting_since={**_or_null(MOMENT), "description": "Set while it waits for staff."},
    helped={**_or_null(FLAG), "description": "The customer's own word, if they have given it."},
    lookups={**_CALLS, "description": "The calls that code made ahead of the model."},
    findings={**_list(TEXT), "description": "What the agent had found when it had to stop."},
    written_by_ai={**FLAG, "description": "Whether a language model wrote `reply`."},
)

COMPONENTS: dict[str, Any] = {
    "Action": _ACTION,
    "Address": _ADDRESS,
    "Conversation": _CONVERSATION,
    "Offer": _object({"id": TEXT, "text": TEXT, "expires_at": MOMENT}),
    "Order": _ORDER,
    "StoredOrder": {"allOf": [ref("Order"), _STORED]},
    "SavedOrder": {
        "allOf": [ref("StoredOrder"), _object({"outcome": TEXT, "warnings": _list(TEXT)})]
    },
    "Problem": _object({"type": TEXT, "title": TEXT, "status": COUNT, "detail": TEXT}),
    "Refund": _REFUND,
    "Shipment": _SHIPMENT,
    "ToolOutcome": _object(
        {"ok": FLAG},
        result={},
        error=_object({"kind": _one_of(_ERROR_KINDS.split()), "message": TEXT}),
        conversation_id=UUID,
    ),
}
