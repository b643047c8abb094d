"""Recording what a gateway says of refunds and disputes. Its answers may repeat or be late."""

from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from uuid import UUID

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from audit import log
from orders import gateways, locks, platforms
from orders.database import release_connection
from orders.gateways.base import (
    Failure,
    GatewayDispute,
    GatewayError,
    GatewayPayment,
    GatewayRefund,
)
from orders.models import Dispute, Order, OutsideRefund, Payment, Payout, Refund
from orders.refunds import ledger

Status = Payout.Status

# Seconds between look-ups of a payout that is not settled: from 2, doubling up to an hour.
CHECK_WAITS = (*(2**n for n in range(1, 12)), 3600)
LOOK_UP_SECONDS = 20
# A gateway's answers can arrive out of order, so a payout only moves forward in this list. FAILED
# is last because a bank can still return a refund that had succeeded.
PROGRESS: list[str] = [
    Status.WAITING,
    Status.UNKNOWN,
    Status.PENDING,
    Status.SUCCEEDED,
    Status.FAILED,
]
# The alarm for a paid refund that the customer's bank has sent back.
CAME_BACK = "came_back"
OTHER_CURRENCY = "other_currency"


def check_later(payout: Payout, at_least: float = 0) -> None:
    """Book the payout's next look-up. The caller saves it."""
    payout.put_off(max(payout.next_wait(CHECK_WAITS), at_least))


def catch_up(order: Order) -> None:
    """Before deciding, learn what has happened in the shop and at Stripe that we were not told.

    If they do not answer, the decision rests on what we know.
    """
    platforms.refresh(order)
    for payment in order.payments.filter(gateway=Payment.Gateway.STRIPE):
        with suppress(GatewayError):
            sync_payment(payment)
            if payment.disputed:
                # The shop's flag does not say which dispute, or whether it is over.
                asked_at = timezone.now()
                release_connection()
                for found in gateways.stripe().disputes_of(payment):
                    take_dispute(payment, found, asked_at)
            for dispute in list(payment.disputes.filter(blocks_refunds=True)):
                sync_dispute(payment, dispute.gateway_id, dispute.as_of)


def sync_payout(payout: Payout) -> None:
    """Ask whoever could have paid it. Raises GatewayError."""
    payment = payout.payment
    if live := {payout.gateway, payment.gateway}.intersection(platforms.NAMES):
        try:
            platforms.named(live.pop()).refresh(payment.order, LOOK_UP_SECONDS)
        except platforms.PlatformError as error:
            for_good = isinstance(error, platforms.NeedsPerson)
            raise GatewayError(
                Failure.BY_HAND if for_good else Failure.NO_ANSWER, str(error)
            ) from None
    elif payment.gateway != Payment.Gateway.MANUAL:
        sync_payment(payment)


def sync_payment(payment: Payment) -> None:
    """Read a payment, and every refund of it, from its gateway. Raises GatewayError."""
    gateway, total = gateways.get(payment.gateway), payment.shop_total
    currency = payment.order.currency
    sent = payment.payouts.filter(gateway=payment.gateway)
    paid = set(sent.filter(status=Status.SUCCEEDED).values_list("gateway_id", flat=True))
    release_connection()
    listed = gateway.look_up(payment, currency)
    _take_capture(payment, listed)
    for found in listed.refunds:
        # A paid refund may go back to pending only if it was already paid when we asked.
        # Otherwise this answer could be the older one.
        if found.id not in paid or found.status != Status.SUCCEEDED:
            take_refund(payment, found, may_go_back=found.id in paid)
    if listed.other_currency:
        _warn_of_currency(sent.filter(status__in=(Status.PENDING, Status.SUCCEEDED)))
    if payment.gateway == Payment.Gateway.STRIPE and total != payment.shop_total_explained:
        Payment.objects.filter(pk=payment.pk).update(shop_total_explained=total)


def _warn_of_currency(payouts: QuerySet[Payout]) -> None:
    """The first release did not check the charge's currency, and may have sent these in another."""
    for refund_id in list(payouts.values_list("refund", flat=True)):
        with locks.locked_refund(refund_id) as refund:
            if not refund.events.filter(cause=OTHER_CURRENCY).exists():
                ledger.record_alarm(refund, refund.status, OTHER_CURRENCY)


def _take_capture(payment: Payment, listed: GatewayPayment) -> None:
    """Store what the gateway collected, if that is less than the shop's record of the payment."""
    captured, release = listed.captured, listed.release
    if captured is not None and captured >= payment.amount:
        captured = None
    values = {"captured": captured, "released": release.amount if release else 0}
    if all(getattr(payment, name) == value for name, value in values.items()):
        return
    stream = _order_stream(payment)
    with transaction.atomic():
        log.lock(stream)
        locks.lock_order(payment.order_id)
        # An import may have given the row to another charge while we asked.
        if not Payment.objects.filter(pk=payment.pk, shop_id=payment.shop_id).update(**values):
            return
        if release:
            _store_outside_refund(payment.pk, replace(release, status=Status.FAILED))
        log.record(stream, "gateway.captured", {"payment": payment.pk, **values})
    if release:
        stop_counting(payment.order_id, release.amount)


def stop_counting(order_key: int, released: int) -> None:
    """A refund decided while this sum counted as refunded would overlook a later real refund."""
    unpaid = Refund.objects.filter(order=order_key, outside_seen__gte=released).filter(
        status__in=(*Refund.HELD, Refund.Status.PROCESSING, Refund.Status.FAILED)
    )
    for refund_id in list(unpaid.values_list("pk", flat=True)):
        with locks.locked_refund(refund_id) as refund:
            refund.outside_seen = max(refund.outside_seen - released, 0)
            ledger.record_change(refund, refund.status, "gateway")


def take_refund(payment: Payment, found: GatewayRefund, *, may_go_back: bool = False) -> None:
    ours = payment.payouts.filter(key=found.key).first() if found.key else None
    ours = ours or payment.payouts.filter(gateway_id=found.id).first()
    if ours is None:
        _take_outside_refund(payment, found)
    elif (ours.gateway_id, ours.status) != (found.id, found.status):
        settle(ours, found, may_go_back=may_go_back)
    elif ours.detail != found.detail:
        payment.payouts.filter(pk=ours.pk, status=Status.PENDING).update(detail=found.detail)


def take_unconfirmed_refund(payment: Payment, found: GatewayRefund) -> None:
    """Take an event's copy of a refund, which may be old, while the gateway cannot be asked."""
    came_back = payment.payouts.filter(gateway_id=found.id, refund__events__cause=CAME_BACK)
    if found.status != Status.SUCCEEDED or not came_back.exists():
        take_refund(payment, found)


def settle(sent: Payout, found: GatewayRefund, *, may_go_back: bool = False) -> None:
    with locks.locked_refund(sent.refund_id) as refund:
        payout = refund.attempt(sent.pk)
        if payout.gateway_id == found.id:
            goes_back = may_go_back and _goes_back(payout, found)
            if not goes_back and PROGRESS.index(found.status) <= PROGRESS.index(payout.status):
                return
        elif _store_outside_refund(payout.payment_id, found, only_if_listed=True):
            return
        content = {"key": payout.key, **vars(found)}
        log.record(refund.stream_id, "gateway.answered", content)
        given_up = payout.status == Status.FAILED or payout.gateway_id not in ("", found.id)
        if not _apply_answer(refund, payout, found):
            # The money has left all the same, so it counts against the balance.
            _store_outside_refund(payout.payment_id, found)
        if given_up and found.status != Status.FAILED:
            refund.refresh_from_db()
            ledger.record_alarm(refund, refund.status, "paid_late")


def _goes_back(payout: Payout, found: GatewayRefund) -> bool:
    """A bank has returned the money, and the gateway is trying to pay the customer again."""
    return payout.status == Status.SUCCEEDED and found.status == Status.PENDING


def _apply_answer(refund: Refund, payout: Payout, found: GatewayRefund) -> bool:
    """Apply the answer to the payout. False if a later attempt or refund has taken its place."""
    if payout.replaced or payout.gateway_id not in ("", found.id):
        return False
    came_back = _goes_back(payout, found)
    payout.status, payout.gateway_id, payout.detail = found.status, found.id, found.detail
    check_later(payout)
    try:
        with transaction.atomic():
            ledger.record_payout(refund, payout, "gateway")
            if came_back:
                ledger.record_alarm(refund, refund.status, CAME_BACK)
    except IntegrityError:
        return False
    return True


def sync_dispute(payment: Payment, dispute_id: str, known_at: datetime) -> None:
    """Read a dispute from Stripe. `known_at` may be ahead of our clock, as it came from theirs."""
    as_of = max(timezone.now(), known_at)
    release_connection()
    take_dispute(payment, gateways.stripe().dispute(dispute_id), as_of)


def take_dispute(payment: Payment, found: GatewayDispute, as_of: datetime) -> None:
    stream = _order_stream(payment)
    with transaction.atomic():
        log.lock(stream)
        locks.lock_order(payment.order_id)
        known = payment.disputes.filter(gateway_id=found.id).first()
        # Events carry whole seconds. Within one second, closing comes after opening.
        if known and (as_of, not found.blocks_refunds) < (known.as_of, not known.blocks_refunds):
            return
        Dispute.objects.update_or_create(
            payment=payment,
            gateway_id=found.id,
            defaults={
                "status": found.status,
                "blocks_refunds": found.blocks_refunds,
                "refundable": found.refundable,
                "as_of": as_of,
            },
        )
        if not known or (known.status, known.refundable) != (found.status, found.refundable):
            log.record(stream, "gateway.disputed", {"payment": payment.pk, **vars(found)})


def _take_outside_refund(payment: Payment, found: GatewayRefund) -> None:
    known = payment.outside_refunds.filter(gateway_id=found.id, from_gateway=True).first()
    if known and (known.failed or found.status != Status.FAILED):
        if found.created and not known.made_at:
            payment.outside_refunds.filter(pk=known.pk).update(made_at=_made_at(found))
        return
    stream = _order_stream(payment)
    with transaction.atomic():
        log.lock(stream)
        locks.lock_order(payment.order_id)
        _store_outside_refund(payment.pk, found)
        log.record(stream, "gateway.refunded", {"payment": payment.pk, **vars(found)})


def _store_outside_refund(
    payment_key: int, found: GatewayRefund, only_if_listed: bool = False
) -> bool:
    listed = OutsideRefund.objects.filter(payment=payment_key, gateway_id=found.id).first()
    if only_if_listed and not (listed and listed.from_gateway):
        return False
    listed = listed or OutsideRefund(payment_id=payment_key, gateway_id=found.id)
    listed.amount, listed.from_gateway = found.amount, True
    listed.failed = listed.failed or found.status == Status.FAILED
    listed.made_at = _made_at(found) or listed.made_at
    listed.save()
    return True


def _made_at(found: GatewayRefund) -> datetime | None:
    return datetime.fromtimestamp(found.created, UTC) if found.created else None


def _order_stream(payment: Payment) -> UUID:
    """The stream for disputes and outside refunds, which belong to no conversation."""
    return log.system_stream(f"order:{payment.order_id}")
