"""Turning a real conversation into a scenario, with recognisable personal details replaced."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import count

import tomlkit
from django.db.models import Q, Sum
from django.utils import timezone

from audit import log
from orders import addresses, catalogue, money
from orders.actions.statements import action_json
from orders.addresses import Address
from orders.errors import InvalidRequest
from orders.importing.order_json import order_json, shipment_json
from orders.models import Action, Line, Order, Payment, Payout, PolicyVersion, Product, Refund
from orders.policy.format import parse_policy
from orders.policy.tables import comparable
from orders.refunds.balances import balance_of, refunds_made_elsewhere
from support_agent.agent.context import Kind
from support_agent.agent.evidence import objects_in
from support_agent.conversations.models import Conversation
from support_agent.conversations.summaries import tool_calls
from support_agent.evals.anonymiser import Anonymiser, email_of
from support_agent.evals.scenarios import VERSION
from support_agent.llm.types import Json

MAX_ORDERS = 50
# Only these fields are exported, so that a field added to orders later does not leak.
ORDER_FIELDS = (
    *("currency", "status", "risk", "placed_at", "delivered_at", "lines"),
    *("discount", "tax", "shipping", "taxes_included"),
)
LINE_FIELDS = (
    *("quantity", "unit_price", "discount", "tax", "final_sale"),
    *("unpaid_quantity", "maybe_removed"),
)
SHIPMENT_TIMES = ("shipped_at", "expected_at", "delivered_at")
# A scenario ends with these as they are. In it, anything else is paid or carried out at once.
UNFINISHED = (*Action.HELD, Action.Status.CANCELED)


def scenario_of(conversation: Conversation, name: str) -> str:
    """The text of a scenario file. Raises InvalidRequest if there is nothing to make one from."""
    entries = log.read(conversation.pk)
    said = [e for e in entries if e.kind == Kind.MESSAGE and not e.content.get("aside")]
    runs = conversation.runs
    if any(entry.content.get("call", {}).get("pressed") for entry in said):
        raise InvalidRequest("The customer used the chat's buttons, which a scenario cannot press.")
    # A yes to an offer is run without the planner too, but it is the customer's own word.
    yeses = [entry.content["turn"] for entry in said if "call" in entry.content]
    if not said or runs.filter(aside=False).exclude(planner="").exclude(turn__in=yeses).exists():
        raise InvalidRequest("The conversation holds no message in a customer's own words.")
    if runs.open().exists():
        raise InvalidRequest("The agent is still at work on the conversation.")
    orders = _orders(conversation)
    if conversation.on_our_channel and conversation.customer_id and not orders:
        raise InvalidRequest("The customer has no order, so a scenario cannot be about them.")
    looked_up = conversation.customers.order_by("pk")
    customers = list(dict.fromkeys([*(order.customer for order in orders), *looked_up]))
    actions = list(Action.objects.filter(stream=conversation.pk).order_by("created_at", "pk"))
    places = [*(o.shipping_address for o in orders), *(c.address for c in customers)]
    places += [old for order in orders for old in order.former_addresses]
    places += [old for customer in customers for old in customer.former_addresses]
    places += [action.details.get(key, {}) for action in actions for key in ("was", "address")]
    # A call may have proposed an address that nobody agreed to.
    called = (found for found in objects_in([e.content for e in entries]) if "line1" in found)
    places += [{k: v for k, v in found.items() if isinstance(v, str)} for found in called]
    anonymiser, start = Anonymiser(orders, customers, places), said[0].at
    agents_own = [entry for entry in _without_asides(entries) if not log.user_id_of(entry.actor)]
    endings = [e.content["result"] for e in agents_own if e.kind == Kind.TURN_ENDED]
    policy = PolicyVersion.objects.filter(created_at__lte=start).order_by("number").last()
    bound = conversation.customer_id if orders else None
    statuses = _statuses(agents_own)
    asked_for = [action for action in actions if action.pk in statuses]
    with_photos = [n for n, entry in enumerate(said, 1) if "photos" in entry.content]
    scenario = {
        "name": name,
        **({"customer": anonymiser.customers[bound]} if bound else {}),
        **({"channel": conversation.channel} if conversation.on_our_channel else {}),
        **({"confirm": True} if conversation.confirm else {}),
        **({"supervised": True} if _was_supervised(entries) else {}),
        "messages": [anonymiser.text(entry.content["text"]) for entry in said],
        **({"photos": with_photos} if with_photos else {}),
        "hand_off": any(ending["status"] == "handed_off" for ending in endings),
        "refunds": [
            *_refunds(entries, statuses, anonymiser),
            *_refunds_to_follow(asked_for, statuses, anonymiser),
        ],
        "actions": [_action(action, statuses[action.pk], anonymiser) for action in asked_for],
    }
    document = {
        "version": VERSION,
        "today": timezone.localdate(start),
        "policy": tomlkit.string(policy.source if policy else "", multiline=True),
        "scenarios": [scenario],
        "orders": [_order(order, actions, anonymiser, said[0]) for order in orders],
    }
    lines = list(Line.objects.filter(order__in=orders))
    if products := dict.fromkeys(catalogue.products_of(lines).values()):
        ids = _product_ids(products, policy.source if policy else "")
        document["products"] = [_product(key, each, anonymiser) for key, each in ids]
    return tomlkit.dumps(document)


def _without_asides(entries: Sequence[log.Logged]) -> Iterator[log.Logged]:
    """Leave out the turns in which staff asked the agent, unseen by the customer."""
    asides = {e.content["turn"] for e in entries if e.content.get("aside")}
    in_aside = False
    for entry in entries:
        if entry.kind == Kind.TURN_STARTED:
            in_aside = entry.content["turn"] in asides
        if not in_aside:
            yield entry
        in_aside = in_aside and entry.kind != Kind.TURN_ENDED


def _orders(conversation: Conversation) -> list[Order]:
    """Return the orders that its tools showed, then its customers' other orders."""
    orders = Order.objects.select_related("customer").prefetch_related("payments")
    others = orders.filter(customer__in=conversation.customers.all()).order_by("-pk")
    shown = orders.filter(conversations=conversation).order_by("pk")
    return list(dict.fromkeys([*shown, *others[:MAX_ORDERS]]))


def _was_supervised(entries: Sequence[log.Logged]) -> bool:
    """Whether a live store's supervised mode, or its being a test order, held a request."""
    changes = (e.content for e in entries if e.kind in ("refund.changed", "action.changed"))
    codes = {reason["code"] for change in changes for reason in change["reasons"]}
    return bool(codes & {"supervised", "test_order"})


def _statuses(entries: Sequence[log.Logged]) -> dict[str, str]:
    """By id, how the agent's own calls left each refund and action, before any approval."""
    outcomes = (call["outcome"] or {} for call in tool_calls(entries))
    results = objects_in([outcome.get("result") for outcome in outcomes])
    # A lookup shows a request without its reasons, and may show it after an approval.
    made = (found for found in results if {"id", "status", "reasons"} <= found.keys())
    return {str(m["id"]): m["status"] if m["status"] in UNFINISHED else "succeeded" for m in made}


def _refunds(
    entries: Sequence[log.Logged], statuses: dict[str, str], anonymiser: Anonymiser
) -> Iterator[Json]:
    first_amounts = {
        entry.content["refund"]: entry.content["amount"]
        for entry in reversed(entries)
        if entry.kind == "refund.changed"
    }
    made = Refund.objects.filter(pk__in=first_amounts.keys() & statuses).select_related("order")
    for refund in made.order_by("created_at", "pk"):
        yield {
            "order_id": anonymiser.orders[refund.order.shop_id],
            # A return of which only a part arrived has been paid less since.
            "amount": money.plain(first_amounts[refund.pk], refund.currency),
            "status": statuses[refund.pk],
            **({"to": refund.to} if refund.is_credit else {}),
        }


def _refunds_to_follow(
    actions: Sequence[Action], statuses: dict[str, str], anonymiser: Anonymiser
) -> Iterator[Json]:
    """What goes back for the actions that had to wait for the shop, and in a scenario do not."""
    for action in actions:
        if not action.order or statuses[action.pk] != "succeeded" or action.refund_id in statuses:
            continue
        if action.refund:
            amount, automatic = action.refund.amount, action.refund.automatic
        else:
            whole = balance_of(action.order).left if action.whole_order else 0
            amount, automatic = whole or -(action.difference or 0), True
        if amount > 0:
            yield {
                "order_id": anonymiser.orders[action.order.shop_id],
                "amount": money.plain(amount, action.currency),
                "status": "succeeded" if automatic else "needs_approval",
            }


def _action(action: Action, status: str, anonymiser: Anonymiser) -> Json:
    given: Json = action_json(action)
    expected: Json = {"kind": action.kind, "status": status}
    if action.order:
        expected["order_id"] = anonymiser.orders[action.order.shop_id]
    if given["address"]:
        made_up = anonymiser.address(given["address"])
        expected["address"] = {field: made_up[field] for field in addresses.REQUIRED}
    if given["lines"]:
        expected["lines"] = [
            {"quantity": line["quantity"], **_texts(line, ("sku", "variant_id"), anonymiser)}
            for line in given["lines"]
        ]
    return expected


def _order(
    order: Order, actions: Sequence[Action], anonymiser: Anonymiser, first: log.Logged
) -> Json:
    """The order as it was before any exchange and the conversation's own requests."""
    given, alias = order_json(order), anonymiser.orders[order.shop_id]
    customer = anonymiser.customers[order.customer_id]
    kept = {
        key: value for key in ("tier", "risk", "created_at") if (value := given["customer"][key])
    }
    document = {key: given[key] for key in ORDER_FIELDS if given[key]}
    rows = {line.shop_id: line for line in order.lines.filter(replaces=None)}
    lines = [(line, rows[line["id"]]) for line in given["lines"] if line["id"] in rows]
    document["lines"] = [_line(n, *line, anonymiser) for n, line in enumerate(lines, 1)]
    own = [action for action in actions if action.order_id == order.pk]
    if statuses := [c["before"] for a in own for c in a.changes if c["label"] == "Status"]:
        document["status"] = statuses[0].lower()
    if address := _address_before(own, order.shipping_address):
        document["shipping_address"] = anonymiser.address(address)
    on_customer = [a for a in actions if not a.order_id and a.customer_id == order.customer_id]
    if address := _address_before(on_customer, order.customer.address):
        kept["address"] = anonymiser.address(address)
    if order.shipped_at:
        document["shipped_at"] = order.shipped_at.isoformat()
    if parcels := [shipment_json(parcel) for parcel in order.shipments.all()]:
        document["shipments"] = [
            _days_only(
                {"id": str(n), **{k: parcel[k] for k in ("status", *SHIPMENT_TIMES) if parcel[k]}}
            )
            for n, parcel in enumerate(parcels, 1)
        ]
    person = {"id": customer, "name": "Customer", "email": email_of(customer), **kept}
    return {
        "id": alias,
        "customer": _days_only(person),
        **_days_only(document),
        "payments": list(_payments(order, alias, first)),
    }


def _payments(order: Order, alias: str, first: log.Logged) -> Iterator[Json]:
    """Items that a live store has refunded are off the lines, so their money comes off here."""
    for_items = order.refunded_for_items
    for n, payment in enumerate(order.payments.filter(for_exchange=False), 1):
        refunded = _refunded_before(payment, first)
        gone = min(for_items, refunded)
        for_items -= gone
        if not gone or gone < payment.amount:
            yield {
                "id": f"{alias}-{n}",
                "amount": money.plain(payment.amount - gone, order.currency),
                "refunded": money.plain(refunded - gone, order.currency),
                "disputed": payment.disputed,
            }


def _address_before(actions: Sequence[Action], today: Address) -> Address:
    return next((action.details["was"] for action in actions if "was" in action.details), today)


def _days_only(fields: Json) -> Json:
    """A time to the second would pick the order, or the account, out of the shop's records."""
    return fields | {
        key: f"{timezone.localdate(datetime.fromisoformat(moment))}T00:00:00"
        for key, moment in fields.items()
        if key.endswith("_at")
    }


def _line(number: int, given: Json, line: Line, anonymiser: Anonymiser) -> Json:
    return {
        "id": str(number),
        **_texts(vars(line) | given, ("name", "sku", "variant_id", "category"), anonymiser),
        **_options(line.options, anonymiser),
        **{key: given[key] for key in LINE_FIELDS if key in given},
    }


def _product_ids(products: Iterable[Product], policy: str) -> Iterator[tuple[str, Product]]:
    """A product that a rule names keeps its id, and no other is given such an id."""
    named = {key for rule in parse_policy(policy).rules for key in rule.when.product or ()}
    free = (f"P-{n}" for n in count(1) if comparable(f"P-{n}") not in named)
    for product in products:
        yield product.shop_id if comparable(product.shop_id) in named else next(free), product


def _product(key: str, product: Product, anonymiser: Anonymiser) -> Json:
    return {
        "id": key,
        **_texts(vars(product), ("name", "category"), anonymiser),
        "currency": product.currency,
        "final_sale": product.final_sale,
        "variants": [
            {
                **_texts({"id": variant.shop_id, "sku": variant.sku}, ("id", "sku"), anonymiser),
                **_options(variant.options, anonymiser),
                "price": money.plain(variant.price, product.currency),
                "available": variant.available,
            }
            for variant in product.variants.all()
        ],
    }


def _texts(given: Json, keys: Iterable[str], anonymiser: Anonymiser) -> Json:
    """An engraving or a gift message makes a product's name, its SKU or an option personal."""
    return {key: anonymiser.label(given[key]) for key in keys if given[key]}


def _options(options: Json, anonymiser: Anonymiser) -> Json:
    return {"options": _texts(options, options, anonymiser)} if options else {}


def _refunded_before(payment: Payment, first: log.Logged) -> int:
    live = Q(refund__status__in=Refund.LIVE, refund__created_at__lt=first.at)
    earlier = payment.payouts.filter(live).exclude(status=Payout.Status.FAILED)
    others = refunds_made_elsewhere(payment.order_id).filter(payment=payment)
    totals = [rows.aggregate(sum=Sum("amount", default=0))["sum"] for rows in (earlier, others)]
    return int(min(totals[0] + max(totals[1], payment.shop_total_not_ours), payment.amount))
