"""Shopify's webhooks. Each is only a hint to fetch, so late and repeated ones do no harm.

Shopify signs the body alone. The topic and the store in the headers could have been changed on a
copy of another webhook, so nothing is believed on their word.
"""

import base64
import hmac
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from orders import locks
from orders.errors import InvalidRequest, NotAllowed
from orders.models import Customer, Order, Store
from orders.platforms import NeedsPerson, PlatformError
from orders.shopify import connection, fetching, sync
from orders.shopify.client import Json, connect, gid
from orders.shopify.reading import NAME

DATA_REQUEST, ERASE_CUSTOMER, ERASE_SHOP = PRIVACY_TOPICS = (
    "customers/data_request",
    "customers/redact",
    "shop/redact",
)
UNINSTALLED, SCOPES_CHANGED = "app/uninstalled", "app/scopes_update"
# The fields that tell the body of one privacy topic from the others'.
PRIVACY_FIELDS = {
    DATA_REQUEST: {"shop_domain", "customer", "orders_requested"},
    ERASE_CUSTOMER: {"shop_domain", "customer", "orders_to_redact"},
    ERASE_SHOP: {"shop_domain"},
}
# By the first word of a topic, the kind of record that the `id` in its body belongs to.
SUBJECTS = {"orders": "order_id", "customers": "customer_id", "products": "product_id"}
LEGACY_ID = re.compile(r"[0-9]{1,20}")
# About the points that fetching one order asks for.
FETCH_COST = 300
DELETED = "Shopify has reported this order as deleted, and no longer shows it."


class Uninstalled(PlatformError):
    """Shopify has said that the app was removed, and refuses our requests."""


@dataclass(frozen=True)
class Hint:
    webhook_id: str
    topic: str
    # All that is kept of the body, since the rest is personal data.
    ids: Json


def read(headers: Mapping[str, str], body: bytes) -> Hint:
    """Raises NotAllowed if it is not from our store, and InvalidRequest if it makes no sense."""
    secret = settings.SHOPIFY_CLIENT_SECRET.encode()
    expected = base64.b64encode(hmac.digest(secret, body, "sha256"))
    given = headers.get("X-Shopify-Hmac-Sha256", "").encode(errors="replace")
    if not (secret and hmac.compare_digest(expected, given)):
        raise NotAllowed("The signature is missing or wrong.")
    _require_our_store(headers.get("X-Shopify-Shop-Domain"))
    try:
        payload = json.loads(body)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise InvalidRequest("The body is not a JSON object.")
    for field in payload.keys() & {"shop_domain", "myshopify_domain"}:
        _require_our_store(payload[field])
    if not re.fullmatch(r"[\w/.-]{1,100}", topic := headers.get("X-Shopify-Topic", ""), re.ASCII):
        raise InvalidRequest("The header X-Shopify-Topic is missing or wrong.")
    ids = _privacy_ids(topic, payload) if topic in PRIVACY_TOPICS else _ids(topic, payload)
    return Hint(headers.get("X-Shopify-Webhook-Id", ""), topic, ids)


def _require_our_store(domain: object) -> None:
    if not settings.SHOPIFY_SHOP or str(domain).lower() != settings.SHOPIFY_SHOP:
        raise NotAllowed("It is from another store than SHOPIFY_SHOP.")


def _legacy_id(value: Any) -> str:
    return str(value) if LEGACY_ID.fullmatch(str(value)) else ""


def _ids(topic: str, payload: Json) -> Json:
    # A refund, a fulfilment, a transaction, a dispute and an edit each have an `id` of their own.
    edit = payload.get("order_edit")
    if order := _legacy_id((edit if isinstance(edit, dict) else payload).get("order_id")):
        return {"order_id": order}
    subject, own = SUBJECTS.get(topic.partition("/")[0]), _legacy_id(payload.get("id"))
    return {subject: own} if subject and own else {}


def _privacy_ids(topic: str, payload: Json) -> Json:
    """These are acted on without asking Shopify, so the signed body has to fit the topic."""
    telling = payload.keys() & set().union(*PRIVACY_FIELDS.values())
    person = payload.get("customer", {})
    orders = payload.get("orders_to_redact") or payload.get("orders_requested") or []
    if telling != PRIVACY_FIELDS[topic] or (type(person), type(orders)) != (dict, list):
        raise InvalidRequest(f"The body is not that of {topic}.")
    if topic == ERASE_SHOP:
        return {}
    return {
        "person": _legacy_id(person.get("id")),
        "orders": [*filter(None, map(_legacy_id, orders))],
    }


def note_arrival() -> None:
    Store.objects.filter(pk=NAME).update(last_webhook_at=timezone.now())


def follow(topic: str, ids: Json, received_at: datetime) -> str:
    """Fetch what the webhook is about, and say what came of it. Raises PlatformError."""
    if topic in (UNINSTALLED, SCOPES_CHANGED):
        return _check_app(topic)
    if not ids:
        raise NeedsPerson("It names no order, customer or product.")
    connect().leave_reserve(FETCH_COST)
    if "order_id" in ids:
        return _follow_order(topic, ids["order_id"], received_at)
    if "product_id" in ids:
        fetching.fetch_product(ids["product_id"])
        return "The product is up to date. One that is deleted stays here, as unavailable."
    if fetching.fetch_customer(ids["customer_id"]):
        return "The customer was fetched."
    return "Shopify no longer has this customer. Their record stays here until it is erased."


def _follow_order(topic: str, legacy_id: str, received_at: datetime) -> str:
    # The exclusion lets the database use the constraint's index.
    ours = Order.objects.exclude(shopify_id="").filter(shopify_id=legacy_id)
    deleted = topic == "orders/delete"
    # One change in Shopify sends several webhooks, and one fetch after them answers them all.
    if not deleted and ours.filter(fetched_at__gt=received_at).exists():
        return "The order had been fetched since this arrived."
    if fetching.fetch_order(gid("Order", legacy_id)):
        return "The order was fetched."
    if not (deleted and (order := ours.first())):
        raise NeedsPerson(fetching.OUT_OF_SIGHT)
    with transaction.atomic():
        locks.lock_order(order.pk)
        ours.update(discrepancy=DELETED)
    return DELETED


def _check_app(topic: str) -> str:
    worked = not connection.store().error
    try:
        connection.check()
    except PlatformError as error:
        if topic != UNINSTALLED:
            raise
        text = f"Shopify has reported that the app was uninstalled. {error}"
        Store.objects.filter(pk=NAME).update(error=text)
        # Staff are told once, however often the webhook is repeated.
        raise (Uninstalled if worked else NeedsPerson)(text) from None
    sync.request_sync()
    return "The app is installed. Its scopes were read again, and a sync was started."


def customers_named(ids: Json) -> list[Customer]:
    """Our records of the person in a privacy request.

    A guest or a buyer in an imported file has no id of Shopify's, and is found by their orders.
    """
    orders = Order.objects.exclude(shopify_id="").filter(shopify_id__in=ids["orders"])
    buyers = Q(pk__in=orders.values("customer")) & ~Q(shop_id__regex=r"^[0-9]+$")
    return list(Customer.objects.filter(Q(shop_id=ids["person"]) | buyers).order_by("pk"))


def why_none(store: Store) -> str:
    """For staff, if Shopify is not asked to send webhooks."""
    if store.webhook_url:
        return ""
    why = obstacle() or "The endpoint is switched off under Setup, or no worker has started yet."
    return f"No webhooks are asked for, so changes wait for the next sync. {why}"


def obstacle() -> str:
    """Why Shopify cannot be asked to send webhooks here, if the settings stand in the way."""
    if not settings.SHOPIFY_CLIENT_SECRET:
        return "Webhooks are checked with the app's secret. Set SHOPIFY_CLIENT_SECRET."
    if not (settings.PUBLIC_URL.startswith("https://") or settings.SHOPIFY_API_BASE):
        return (
            "Shopify sends webhooks only to a public https address. Set SUPPORT_AGENT_URL to one."
        )
    return ""
