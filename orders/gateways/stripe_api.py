"""Stripe, through its SDK."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeVar

import requests
import stripe
from django.conf import settings

from orders import money
from orders.database import release_connection
from orders.gateways.base import (
    Failure,
    GatewayDispute,
    GatewayError,
    GatewayPayment,
    GatewayRefund,
)
from orders.models import Payment, Payout
from orders.work import call_within

Answer = TypeVar("Answer")

TIMEOUT_SECONDS = 30
KEY_FIELD = "support_agent_key"

STATUSES = {
    "succeeded": Payout.Status.SUCCEEDED,
    "failed": Payout.Status.FAILED,
    "canceled": Payout.Status.FAILED,
}
# In every other state the dispute is open, or the customer already has the money back.
DISPUTES_THAT_FREE_THE_CHARGE = ("won", "warning_closed", "prevented")
# These payment methods take no money back. Stripe emails the customer for bank details instead.
REFUNDED_BY_BANK_TRANSFER = ("konbini", "promptpay", "boleto", "customer_balance")
NEEDS_BANK_DETAILS = "Stripe is waiting for the customer's bank details."
# Stripe counts the krona in hundredths, although it has none.
SCALES = {"ISK": 100}
SERVICES = {"refund": "refunds", "dispute": "disputes", "charge": "charges"}


@cache
def _client(api_key: str, base: str) -> stripe.StripeClient:
    # No retries here: `payouts.pay` resends, and only after a lookup.
    return stripe.StripeClient(
        api_key,
        base_addresses={"api": base} if base else {},
        max_network_retries=0,
        # One session, since each request runs on a new thread and the SDK keeps one a thread.
        http_client=stripe.RequestsClient(timeout=TIMEOUT_SECONDS, session=requests.Session()),
    )


@dataclass(frozen=True)
class Charge:
    """A charge, or a payment intent with its latest charge. Amounts are in Stripe's units."""

    currency: str
    amount: int
    captured: int
    # Stripe will collect no more of it.
    complete: bool
    method: str


class Stripe:
    def __init__(self) -> None:
        self.api = _client(settings.STRIPE_API_KEY, settings.STRIPE_API_BASE).v1

    def send(self, payout: Payout) -> GatewayRefund:
        payment, order = payout.payment, payout.payment.order
        charge = self._charge_to_refund(payout)
        scale = _scale(payment, charge)
        if payout.amount * scale > charge.captured:
            captured = money.with_code(charge.captured // scale, order.currency)
            raise GatewayError(Failure.REFUSED, f"Not sent. Stripe has collected {captured}.")
        parameters: Any = {
            **_target(payment),
            "amount": payout.amount * scale,
            # Never `fraudulent`, which would blocklist the customer.
            "reason": "requested_by_customer",
            "metadata": {KEY_FIELD: payout.key, "support_agent_refund": payout.refund_id},
        }
        if charge.method in REFUNDED_BY_BANK_TRANSFER and order.customer.email_key:
            parameters["instructions_email"] = order.customer.email
        release_connection()
        create = partial(self.api.refunds.create, parameters, {"idempotency_key": payout.key})
        return _request(lambda: _refund(create().to_dict(), scale))

    def _charge_to_refund(self, payout: Payout) -> Charge:
        try:
            charge = self._charge(payout.payment)
        except GatewayError as error:
            # This was only a read, so no money can have moved.
            failure = Failure.BUSY if error.failure == Failure.NO_ANSWER else error.failure
            raise GatewayError(failure, str(error)) from None
        # Stripe reads a refund's amount in the charge's currency, so 79.00 USD would be 7,900 JPY.
        if charge.currency != (currency := payout.payment.order.currency):
            raise GatewayError(
                Failure.REFUSED,
                f"Not sent. Stripe charged this payment in {charge.currency}, "
                f"but the order is in {currency}. Check its refunds there before paying by hand.",
            )
        return charge

    def look_up(self, payment: Payment, currency: str) -> GatewayPayment:
        charge = self._charge(payment)
        parameters: Any = {**_target(payment), "limit": 100}

        def read_all_pages() -> GatewayPayment:
            listed = [row.to_dict() for row in self.api.refunds.list(parameters).auto_paging_iter()]
            if charge.currency != currency:
                # Its amounts mean nothing in the order's currency. We still need the status of
                # any refund that we sent.
                ours = [found for row in listed if (found := _refund(row, 1)).key]
                return GatewayPayment(ours, other_currency=True)
            scale = _scale(payment, charge)
            # The list is newest first, and a capture comes before any real refund.
            release = listed.pop() if listed and _is_release(listed[-1], charge) else None
            return GatewayPayment(
                refunds=[_refund(row, scale) for row in listed],
                captured=charge.captured // scale if charge.complete else None,
                release=_refund(release, scale) if release else None,
            )

        return _request(read_all_pages)

    def check_key(self) -> None:
        """List each kind of record that we read. Raises GatewayError."""
        for name in ("charges", "payment_intents", "refunds", "disputes"):
            try:
                _request(partial(getattr(self.api, name).list, {"limit": 1}))
            except GatewayError as error:
                if not isinstance(error.__cause__, stripe.PermissionError):
                    raise
                # Stripe's own message quotes part of the key.
                refusal = f"STRIPE_API_KEY may not read {name.replace('_', ' ')}."
                raise GatewayError(Failure.REFUSED, refusal) from None

    def fetch(self, kind: str, object_id: str) -> dict[str, Any]:
        """A refund, dispute or charge as it is now."""
        service = getattr(self.api, SERVICES[kind])
        return _request(lambda: dict(service.retrieve(object_id).to_dict()))

    def dispute(self, dispute_id: str) -> GatewayDispute:
        return _request(lambda: self.read_dispute(self.api.disputes.retrieve(dispute_id).to_dict()))

    def disputes_of(self, payment: Payment) -> list[GatewayDispute]:
        parameters: Any = {**_target(payment), "limit": 100}
        listed = partial(self.api.disputes.list, parameters)
        return _request(lambda: [self.read_dispute(row.to_dict()) for row in listed().data])

    def read_dispute(self, dispute: dict[str, Any]) -> GatewayDispute:
        status = dispute["status"]
        card = (dispute.get("payment_method_details") or {}).get("card") or {}
        inquiry = status.startswith("warning_") or card.get("case_type") == "inquiry"
        # The card network prevented it by refunding the customer, so they may have their money.
        repaid = status == "prevented" and card.get("case_type") == "resolution"
        blocks = repaid or status not in DISPUTES_THAT_FREE_THE_CHARGE
        no_chargeback = repaid or (inquiry and status != "lost")
        refundable = no_chargeback and bool(dispute.get("is_charge_refundable"))
        return GatewayDispute(dispute["id"], status, blocks, refundable)

    def read_refund(self, refund: dict[str, Any], currency: str) -> GatewayRefund | None:
        """An event's copy of a refund. None if its amount cannot be read without the charge."""
        if currency == "UGX" or refund["currency"].upper() != currency:
            return None
        return _refund(refund, SCALES.get(currency, 1))

    def _charge(self, payment: Payment) -> Charge:
        def read_intent() -> Charge:
            service = self.api.payment_intents
            intent = service.retrieve(payment.shop_id, {"expand": ["latest_charge"]}).to_dict()
            latest = intent.get("latest_charge")
            return Charge(
                currency=intent["currency"].upper(),
                amount=intent["amount"],
                captured=intent["amount_received"],
                complete=intent["status"] == "succeeded",
                method=_method(latest) if isinstance(latest, dict) else payment.method,
            )

        def read_charge() -> Charge:
            charge = self.api.charges.retrieve(payment.shop_id).to_dict()
            return Charge(
                currency=charge["currency"].upper(),
                amount=charge["amount"],
                captured=charge["amount_captured"],
                complete=charge["captured"] and charge["status"] == "succeeded",
                method=_method(charge),
            )

        return _request(read_charge if "charge" in _target(payment) else read_intent)


def _method(charge: dict[str, Any]) -> str:
    return str((charge.get("payment_method_details") or {}).get("type"))


def _scale(payment: Payment, charge: Charge) -> int:
    """Stripe's units for one minor unit of ours."""
    if charge.currency != "UGX":
        return SCALES.get(charge.currency, 1)
    # Stripe lists UGX both with and without decimals, so the original charge decides.
    for scale in (1, 100):
        if payment.amount * scale in (charge.amount, charge.captured):
            return scale
    raise GatewayError(Failure.REFUSED, "Stripe's UGX charge differs from the order's.")


def _is_release(refund: dict[str, Any], charge: Charge) -> bool:
    """Before API version 2025-03-31, Stripe made a refund of the part that was not captured."""
    by_stripe = refund.get("reason") in (None, "expired_uncaptured_charge")
    card = (refund.get("destination_details") or {}).get("card") or {}
    # A release reverses the authorisation, where a real refund is a new credit to the card.
    if not by_stripe or refund.get("metadata") or card.get("type") == "refund":
        return False
    return bool(refund["amount"] == charge.amount - charge.captured)


def _refund(refund: dict[str, Any], scale: int) -> GatewayRefund:
    status = refund["status"]
    cause = refund.get("failure_reason") or refund.get("pending_reason")
    detail = f"Stripe says {status}" + (f": {cause}." if cause else ".")
    return GatewayRefund(
        id=refund["id"],
        status=STATUSES.get(status, Payout.Status.PENDING),
        amount=refund["amount"] // scale,
        key=(refund.get("metadata") or {}).get(KEY_FIELD, ""),
        detail=NEEDS_BANK_DETAILS if status == "requires_action" else detail,
        created=refund.get("created"),
    )


def _target(payment: Payment) -> dict[str, str]:
    return {"payment_intent" if payment.shop_id.startswith("pi_") else "charge": payment.shop_id}


def _request(call: Callable[[], Answer]) -> Answer:
    """Call Stripe with a total deadline. Any failure is raised as a GatewayError."""
    try:
        return call_within(TIMEOUT_SECONDS, call)
    except TimeoutError as error:
        raise GatewayError(Failure.NO_ANSWER, "Stripe gave no answer in time.") from error
    except stripe.StripeError as error:
        raise _classify(error) from error
    except (KeyError, TypeError, AttributeError) as error:
        raise GatewayError(Failure.NO_ANSWER, "Stripe's answer could not be read.") from error


def _classify(error: stripe.StripeError) -> GatewayError:
    status = error.http_status or 0
    code = error.error.code if error.error else None
    if isinstance(error, stripe.RateLimitError):
        return GatewayError(Failure.BUSY, "Stripe is limiting requests.")
    if status == 401:
        # Stripe's own message quotes part of the key.
        return GatewayError(Failure.REFUSED, "Stripe refused the key. Check STRIPE_API_KEY.")
    if status in (400, 402, 403, 404) and error.error and error.error.type != "idempotency_error":
        headers = {name.lower(): value for name, value in (error.headers or {}).items()}
        replayed = headers.get("idempotent-replayed") == "true"
        message = f"Stripe refused ({code or status}): {error.user_message}"
        return GatewayError(Failure.REPLAYED if replayed else Failure.REFUSED, message)
    # A timeout, a 500, a key in use or a key used differently: the refund may exist.
    cause = code or status or "no connection"
    return GatewayError(Failure.NO_ANSWER, f"Stripe gave no clear answer ({cause}).")
