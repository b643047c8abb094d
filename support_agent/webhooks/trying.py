"""Sending one test event, at once and with no retry, to a subscriber or to our own endpoint."""

import base64
import hmac
import json
import secrets
from functools import partial

import httpx2
from django.conf import settings
from django.contrib.auth.models import User
from django.urls import reverse
from django.utils import timezone

from audit import log
from orders.errors import Conflict
from support_agent.webhooks import endpoints, outbound
from support_agent.webhooks.models import TEST_EVENT, Endpoint, OutgoingEvent, Subscription


def address_of(endpoint: Endpoint) -> str:
    return f"{settings.PUBLIC_URL}{reverse('webhook', args=[endpoint.name])}"


def send_test(party: Endpoint | Subscription, *, by: User) -> tuple[bool, str]:
    """Whether the event was accepted, and what the answer was."""
    if party.revoked_at:
        raise Conflict("It has been revoked. Give it a new secret first.")
    if isinstance(party, Endpoint) and not party.active:
        raise Conflict("It is switched off, so it takes no events.")
    event_id, now = f"test_{secrets.token_hex(16)}", timezone.now().isoformat()
    body = json.dumps({"id": event_id, "type": TEST_EVENT, "timestamp": now, "data": {}})
    if isinstance(party, Subscription):
        event = OutgoingEvent(subscription=party, event_id=event_id, body=body)
        send = partial(outbound.post, event)
    else:
        send = partial(_post_to_ourselves, party, event_id, body)
    try:
        response = outbound.request(send)
        accepted, result = response.is_success, outbound.describe(response)
    except outbound.NoAnswer as error:
        accepted, result = False, str(error)
    result = f"{result.rstrip('.')}."
    # Another server at our address could say yes as well.
    if accepted and isinstance(party, Endpoint) and not party.deliveries.filter(event_id=event_id):
        accepted, result = False, f"{result} But the event did not arrive here."
    endpoints.record("webhook.tested", log.actor_of(by.pk), name=party.name, result=result)
    return accepted, result


def _post_to_ourselves(
    endpoint: Endpoint, event_id: str, body: str, client: httpx2.Client
) -> httpx2.Response:
    """By the public address, as a sender would, so that the proxy is tried too."""
    headers = {"content-type": "application/json", **_signed(endpoint, event_id, body)}
    with client.stream("POST", address_of(endpoint), content=body, headers=headers) as response:
        return response


def _signed(endpoint: Endpoint, event_id: str, body: str) -> dict[str, str]:
    if endpoint.kind == Endpoint.Kind.SHOPIFY:
        digest = hmac.digest(settings.SHOPIFY_CLIENT_SECRET.encode(), body.encode(), "sha256")
        return {
            "x-shopify-hmac-sha256": base64.b64encode(digest).decode(),
            "x-shopify-shop-domain": settings.SHOPIFY_SHOP,
            "x-shopify-topic": TEST_EVENT,
            "x-shopify-webhook-id": event_id,
        }
    if endpoint.kind == Endpoint.Kind.STRIPE:
        now = int(timezone.now().timestamp())
        digest = hmac.digest(endpoint.secret.encode(), f"{now}.{body}".encode(), "sha256")
        return {"stripe-signature": f"t={now},v1={digest.hex()}"}
    return outbound.signed_headers([endpoint.secret], event_id, body)
