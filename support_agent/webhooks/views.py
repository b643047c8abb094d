"""Verify the raw bytes, store the event, answer. The work happens in Celery."""

import json
from typing import Any
from uuid import NAMESPACE_URL, UUID, uuid5

import standardwebhooks
from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from orders.card_numbers import mask_cards, mask_json
from orders.errors import InvalidRequest, NotAllowed
from orders.shopify import webhooks as shopify
from support_agent.lib.json_input import parse_json
from support_agent.lib.limits import seconds_over_rate
from support_agent.lib.problems import problem, too_fast, too_large
from support_agent.webhooks import tasks
from support_agent.webhooks.models import TEST_EVENT, Delivery, Endpoint

STRIPE_TOLERANCE_SECONDS = 300
MAX_EVENT_ID = 255
# Not masked, since the shop's own data can look like a card: a product's name may hold an ISBN.
SHOP_FIELDS = (
    *("id", "order_id", "customer_id", "line_id", "refund_id", "thread_id", "sku", "name", "email"),
    *("category", "amount", "expected_amount", "unit_price", "charge", "payment_intent"),
    *("shopify_id", "action_id", "variant_id", "tracking_number", "tracking_url"),
)


@csrf_exempt
@require_POST
def receive(request: HttpRequest, name: str) -> HttpResponse:
    if not (endpoint := Endpoint.objects.filter(name=name, active=True).first()):
        return problem(404, "There is no such webhook.")
    try:
        from_shopify = endpoint.kind == Endpoint.Kind.SHOPIFY
        hint = shopify.read(request.headers, request.body) if from_shopify else None
        if not (hint or _is_signed(endpoint, request)):
            return problem(401, "The signature is missing, wrong, or over five minutes old.")
    except RequestDataTooBig:
        return too_large(settings.MAX_BODY_BYTES)
    except NotAllowed as refusal:
        return problem(401, str(refusal))
    except InvalidRequest as error:
        return problem(400, str(error))
    # Only signed events count, or a stranger could use the sender's allowance up.
    if wait := seconds_over_rate(f"webhook:{name}", settings.WEBHOOK_EVENTS_PER_MINUTE):
        return too_fast(wait)
    if hint:
        # A test comes from us, so it must not pass for news from Shopify.
        if hint.topic != TEST_EVENT:
            shopify.note_arrival()
        return _store(endpoint, hint.webhook_id, hint.topic, json.dumps({"data": hint.ids}))
    try:
        event = parse_json(request.body)
        body = json.dumps(mask_json(event, spare=SHOP_FIELDS))
    except ValueError:
        # Signed, so it is the sender's mistake. Staff will be shown it.
        event, body = None, mask_cards(request.body.decode("utf-8", "replace")).replace("\x00", "")
    event_id = request.headers.get("webhook-id")
    if endpoint.kind == Endpoint.Kind.STRIPE:
        event_id = _field(event, "id")
    kind = _field(event, "type")[:100]
    thread = _thread_of(endpoint, event) if kind == "message.received" else None
    return _store(endpoint, event_id, kind, body, thread)


def _store(
    endpoint: Endpoint, event_id: str | None, kind: str, body: str, thread: UUID | None = None
) -> HttpResponse:
    if not event_id or len(event_id) > MAX_EVENT_ID or not event_id.isprintable():
        return problem(400, f"The event needs an id of 1 to {MAX_EVENT_ID} printable characters.")
    with transaction.atomic():
        delivery, created = Delivery.objects.get_or_create(
            endpoint=endpoint,
            event_id=event_id,
            defaults={"type": kind, "body": body, "thread": thread},
        )
        if created:
            tasks.wake_for(delivery)
    return JsonResponse({"id": event_id, "duplicate": not created}, status=202 if created else 200)


def _thread_of(endpoint: Endpoint, event: Any) -> UUID | None:
    """The customer is left out of the key, since a sender may name one by id and then by email."""
    data = event.get("data")
    if not isinstance(data, dict) or data.get("thread_id") is None:
        return None
    return uuid5(NAMESPACE_URL, json.dumps([endpoint.pk, str(data["thread_id"])]))


def _field(event: Any, name: str) -> str:
    value = event.get(name) if isinstance(event, dict) else None
    return value if isinstance(value, str) and value.isprintable() else ""


def _is_signed(endpoint: Endpoint, request: HttpRequest) -> bool:
    check = (
        _is_signed_by_stripe if endpoint.kind == Endpoint.Kind.STRIPE else _is_signed_as_standard
    )
    return any(check(secret, request) for secret in endpoint.secrets)


def _is_signed_as_standard(secret: str, request: HttpRequest) -> bool:
    try:
        verifier = standardwebhooks.Webhook(secret)
        verifier.verify(request.body, dict(request.headers), json_parse=False)
    except standardwebhooks.WebhookVerificationError:
        return False
    return True


def _is_signed_by_stripe(secret: str, request: HttpRequest) -> bool:
    # The SDK is slow to import, and many shops never need it.
    import stripe

    header = request.headers.get("Stripe-Signature", "")
    try:
        # With no tolerance given, the SDK would accept a replay of any age.
        stripe.WebhookSignature.verify_header(
            request.body, header, secret, tolerance=STRIPE_TOLERANCE_SECONDS
        )
    except (stripe.SignatureVerificationError, UnicodeError, TypeError):
        return False
    return True
