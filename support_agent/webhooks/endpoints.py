"""Setting up the systems that send us events, and those that get ours. Each change is logged."""

import base64
import binascii
import secrets
from collections.abc import Sequence
from datetime import timedelta
from itertools import chain, count

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from audit import log
from orders.errors import Conflict, NotFound
from support_agent.webhooks import addresses
from support_agent.webhooks.models import Endpoint, EventType, Party, Subscription

PREFIX = "whsec_"
STREAM = "webhooks"
MAX_OVERLAP_HOURS = 24 * 30


def add_endpoint(
    name: str, kind: str, secret: str | None = None, *, by: User | None = None
) -> Endpoint:
    endpoint = Endpoint(name=name, kind=kind)
    _add(endpoint, secret, "webhook.added", by, kind=kind)
    return endpoint


def for_shopify() -> Endpoint:
    """The oldest that is on, or else one that an admin has switched off, or else a new one."""
    existing = Endpoint.objects.filter(kind=Endpoint.Kind.SHOPIFY).order_by("-active", "pk")
    if found := existing.first():
        return found
    with transaction.atomic():
        # Every worker does this when it starts.
        log.lock(log.system_stream(STREAM))
        names = chain(["shopify"], (f"shopify-{n}" for n in count(2)))
        free = next(name for name in names if not _named(name))
        return existing.first() or add_endpoint(free, Endpoint.Kind.SHOPIFY)


def add_subscription(
    name: str,
    url: str,
    *,
    types: Sequence[str] = (),
    allow_private: bool = False,
    secret: str | None = None,
    by: User | None = None,
) -> Subscription:
    try:
        host = addresses.check_url(url.strip(), allow_private=allow_private).host
    except addresses.Refused as refusal:
        raise ValidationError({"url": str(refusal)}) from None
    subscription = Subscription(
        name=name,
        url=url.strip(),
        types=sorted(set(types or EventType.values)),
        allow_private=allow_private,
    )
    # Only the host is logged: a URL's path is often a secret itself.
    facts = {"host": host, "types": subscription.types, "allow_private": allow_private}
    _add(subscription, secret, "subscription.added", by, **facts)
    return subscription


@transaction.atomic
def rotate_secret(
    name: str, overlap: timedelta, secret: str | None = None, *, by: User | None = None
) -> Party:
    """One that was revoked can be switched on again afterwards."""
    log.lock(log.system_stream(STREAM))
    if not (party := _named(name)):
        raise ValidationError(f"There is no webhook or subscription {name!r}.")
    if _is_shopify(party):
        raise ValidationError("Rotate the app's secret in Shopify, and set SHOPIFY_CLIENT_SECRET.")
    if secret is None and not _is_standard(party):
        raise ValidationError(
            {"secret": "Stripe chooses this secret. Roll it there, and give the new one."}
        )
    overlap = timedelta() if party.revoked_at else overlap
    party.old_secret, party.old_secret_until = party.secret, timezone.now() + overlap
    party.secret, party.revoked_at = _secret_for(party, secret), None
    party.full_clean()
    party.save()
    until = party.old_secret_until.isoformat()
    record("webhook.rotated", _actor(by), name=name, old_secret_until=until)
    return party


@transaction.atomic
def revoke(name: str, *, by: User) -> None:
    """Switch it off, and replace its secrets with one that is never shown."""
    party = locked(name)
    if _is_shopify(party):
        raise Conflict("Its secret is the app’s. Switch it off here, and rotate that in Shopify.")
    if not party.revoked_at:
        party.secret, party.old_secret, party.old_secret_until = _secret_for(party, None), "", None
        party.active, party.revoked_at = False, timezone.now()
        party.save()
        record("webhook.revoked", _actor(by), name=name)


@transaction.atomic
def set_active(name: str, active: bool, *, by: User) -> None:
    party = locked(name)
    if active and party.revoked_at:
        raise Conflict("It has been revoked. Give it a new secret first.")
    if party.active != active:
        party.active = active
        party.save(update_fields=["active"])
        record("webhook.changed", _actor(by), name=name, active=active)


@transaction.atomic
def set_types(name: str, types: Sequence[str], *, by: User) -> None:
    subscription, types = locked(name), sorted(set(types))
    if not isinstance(subscription, Subscription):
        raise Conflict("Only a subscription has events to choose.")
    if subscription.types != types:
        subscription.types = types
        subscription.save(update_fields=["types"])
        record("subscription.changed", _actor(by), name=name, types=types)


def get(name: str) -> Endpoint | Subscription:
    if not (party := _named(name)):
        raise NotFound(f"There is no webhook or subscription {name!r}.")
    return party


def locked(name: str) -> Endpoint | Subscription:
    """Nobody else changes it until the transaction ends."""
    log.lock(log.system_stream(STREAM))
    return get(name)


def record(act: str, /, actor: str = log.SYSTEM, **content: object) -> None:
    log.record(log.system_stream(STREAM), act, content, actor)


@transaction.atomic
def _add(party: Party, secret: str | None, act: str, by: User | None, **facts: object) -> None:
    log.lock(log.system_stream(STREAM))
    if _named(party.name):
        taken = f"A webhook or subscription named {party.name!r} already exists."
        raise ValidationError({"name": taken})
    party.secret = _secret_for(party, secret)
    party.full_clean(exclude=["secret"] if _is_shopify(party) else [])
    party.save()
    record(act, _actor(by), name=party.name, **facts)


def _actor(by: User | None) -> str:
    return log.actor_of(by.pk if by else None)


def _named(name: str) -> Endpoint | Subscription | None:
    return (
        Endpoint.objects.filter(name=name).first() or Subscription.objects.filter(name=name).first()
    )


def _is_standard(party: Party) -> bool:
    return not (isinstance(party, Endpoint) and party.kind == Endpoint.Kind.STRIPE)


def _is_shopify(party: Party) -> bool:
    return isinstance(party, Endpoint) and party.kind == Endpoint.Kind.SHOPIFY


def _secret_for(party: Party, given: str | None) -> str:
    if _is_shopify(party):
        # The app's secret also opens the store, so it stays out of the database and its backups.
        secret = settings.SHOPIFY_CLIENT_SECRET
        if not secret or (given or secret).strip() != secret:
            fix = "Set SHOPIFY_CLIENT_SECRET to it, and give no secret here."
            raise ValidationError({"secret": f"Shopify signs with the app's client secret. {fix}"})
        return ""
    if given is None:
        return PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    if _is_standard(party):
        _check_standard_secret(given)
    return given.strip()


def _check_standard_secret(secret: str) -> None:
    encoded = secret.strip().removeprefix(PREFIX).rstrip("=")
    try:
        length = len(base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True))
    except (binascii.Error, ValueError):
        length = 0
    if not 24 <= length <= 64:
        shape = f"A secret is {PREFIX} and then 24 to 64 bytes in base64."
        raise ValidationError({"secret": shape})
