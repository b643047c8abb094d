"""What a person can do about a payout that is manual, unknown or failed."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import IntegrityError
from django.db.models import Q, QuerySet
from django.utils import timezone

from audit import log
from orders import approvals, gateways, locks, money, platforms
from orders.card_numbers import mask_cards
from orders.errors import Conflict, NotAllowed, NotFound
from orders.gateways.base import Failure, GatewayError
from orders.models import OutsideRefund, Payment, Payout, Refund
from orders.pseudonyms import pseudonym
from orders.refunds import ledger, settlement
from orders.refunds.balances import balance_of, obstacle, payment_balances, refunds_made_elsewhere
from orders.work import MAX_CRASHES

Status = Payout.Status
MANUAL = Payment.Gateway.MANUAL

# Well past the gateway's timeout, so that no request of ours can still be on its way.
QUIET_PERIOD = timedelta(minutes=5)
# A platform's refund that is pending for longer may have gone out of our sight.
LONG_PENDING = timedelta(days=7)


def needing_a_person() -> QuerySet[Payout]:
    """Payouts that failed, that the gateway has not confirmed, or that have to be paid by hand."""
    stuck = Q(tries__gt=0) | Q(crashes__gt=MAX_CRASHES)
    failed = Q(status=Status.FAILED, replaced=False, dismissed=False)
    unknown = Q(status=Status.UNKNOWN) & stuck
    unsent = Q(status=Status.WAITING, refund__status=Refund.Status.PROCESSING, amount__gt=0)
    # Store credit has a list of its own: `credit.to_issue`.
    by_hand = Q(gateway=MANUAL, refund__to=Refund.To.ORIGINAL)
    old = Q(first_sent_at__lt=timezone.now() - LONG_PENDING)
    unknown |= Q(status=Status.PENDING, gateway__in=platforms.NAMES) & old
    return Payout.objects.filter(failed | unknown | (unsent & (by_hand | stuck)))


def passed_to_staff() -> QuerySet[Payout]:
    """Money that a live platform would not pay back for us, and that has yet to be paid by hand."""
    return Payout.objects.filter(
        gateway=MANUAL,
        status=Status.WAITING,
        payment__gateway__in=platforms.NAMES,
        refund__status=Refund.Status.PROCESSING,
        refund__to=Refund.To.ORIGINAL,
    )


def double_payment_warning(refund: Refund) -> str | None:
    """For someone about to pay by hand, when the shop may already have made this refund.

    An export gives only a total, so it cannot say whether the shop's refund is this one.
    """
    by_hand = any(
        part.status == Status.FAILED or _awaits_manual_payment(refund, part)
        for part in refund.parts
    )
    payments = refund.order.payments.all()
    if not (by_hand and any(p.shop_total or p.outside_refunds.all() for p in payments)):
        return None
    balances = payment_balances(refund.order)
    outside = sum(balance.refunded_outside for balance in balances)
    if outside <= refund.outside_seen and not any(balance.unsettled for balance in balances):
        return None
    in_shop = max(outside, sum(payment.shop_total for payment in payments))
    paid = Payout.objects.filter(payment__order=refund.order_id, status=Status.SUCCEEDED)
    from_here = sum(paid.values_list("amount", flat=True))
    return (
        f"The shop already shows {money.with_code(in_shop, refund.currency)} refunded on this "
        f"order, and {money.with_code(from_here, refund.currency)} is marked as paid here. If the "
        "shop's refund is this one, mark it as paid and do not pay it again."
    )


def look_up(payout_key: int, *, by: User, comment: str = "") -> None:
    if out_of_sight := _ask_gateway(payout_key):
        raise Conflict(f"{out_of_sight} Look there yourself, and mark it as paid or as not paid.")
    with _resolving(payout_key, "look_up", by, comment):
        pass


def mark_paid(payout_key: int, *, by: User, comment: str = "", reference: str = "") -> None:
    """The money went back by hand. `reference` is the id under which the shop will list it."""
    out_of_sight = _ask_gateway(payout_key, required=False)
    with _resolving(payout_key, "mark_paid", by, comment) as (refund, payout):
        if _person_has_looked(payout, out_of_sight, comment):
            payout.status, payout.detail = Status.SUCCEEDED, f"Seen as paid by {by.get_username()}."
            ledger.record_payout(refund, payout, "marked_paid", actor=log.actor_of(by.pk))
            return
        if payout.status == Status.FAILED:
            payout = _next_attempt(refund, payout, MANUAL)
        elif not _awaits_manual_payment(refund, payout):
            # An unknown one may have been paid too. It has to be given up first.
            raise Conflict(f"This payment is {payout.status}, so it cannot be marked as paid.")
        alike = refunds_made_elsewhere(refund.order_id).filter(amount=payout.amount).first()
        if alike and not reference.strip():
            raise Conflict(
                f"The order lists a refund of this amount, {alike.gateway_id}. Give that as the "
                "reference if it is this one, so that it counts once; otherwise give your own."
            )
        payout.status, payout.detail = Status.SUCCEEDED, f"Marked as paid by {by.get_username()}."
        payout.gateway_id = _as_listed(payout, mask_cards(reference.strip()))
        ledger.record_payout(refund, payout, "marked_paid", actor=log.actor_of(by.pk))


def _as_listed(payout: Payout, reference: str) -> str:
    """The reference as the shop's list has it, which is its pseudonym after an erasure."""
    listed = OutsideRefund.objects.filter(
        payment=payout.payment_id, gateway_id=pseudonym(reference)
    )
    return pseudonym(reference) if listed.exists() else reference


def mark_failed(payout_key: int, *, by: User, comment: str = "") -> None:
    out_of_sight = _ask_gateway(payout_key)
    with _resolving(payout_key, "mark_failed", by, comment) as (refund, payout):
        if _person_has_looked(payout, out_of_sight, comment) or payout.status == Status.UNKNOWN:
            if payout.last_sent_at and payout.last_sent_at > timezone.now() - QUIET_PERIOD:
                raise Conflict("It was sent less than five minutes ago, and may still arrive.")
        elif (payout.status, refund.status) != (Status.WAITING, Refund.Status.PROCESSING):
            raise Conflict(f"This payment is {payout.status}, so it cannot be marked as failed.")
        payout.status, payout.detail = Status.FAILED, f"Marked as failed by {by.get_username()}."
        ledger.record_payout(refund, payout, "marked_failed", actor=log.actor_of(by.pk))
        if payout.sends:
            # It was sent, so it may yet turn up.
            settlement.check_later(payout)
            payout.save()


def retry(payout_key: int, *, by: User, comment: str = "") -> None:
    """Start a new attempt, under a new key. `payouts.pay` sends it, now or when it falls due."""
    owed = _find(payout_key).refund
    if too_much := approvals.above_limit(owed.amount, owed.currency, by):
        raise NotAllowed(too_much)
    _ask_gateway(payout_key)
    approvals.recheck(owed.pk)
    with _resolving(payout_key, "retry", by, comment) as (refund, failed):
        gateway = failed.gateway if refund.is_credit else failed.payment.gateway
        gateways.require_configured([gateway])
        payout = _next_attempt(refund, failed, gateway)
        payout.due_at = None if payout.gateway == MANUAL else timezone.now()
        ledger.record_payout(refund, payout, "retried", actor=log.actor_of(by.pk))
        if problem := obstacle(refund):
            raise Conflict(f"{problem} It cannot be tried again.")


def dismiss(payout_key: int, *, by: User, comment: str = "") -> None:
    """Leave a failed payout unpaid, and take it off the list."""
    with _resolving(payout_key, "dismiss", by, comment) as (refund, payout):
        if payout.status != Status.FAILED:
            raise Conflict("Only a failed payment can be dismissed.")
        payout.dismissed = True
        payout.save(update_fields=["dismissed"])
        ledger.record_change(refund, refund.status, "dismissed", actor=log.actor_of(by.pk))


def _awaits_manual_payment(refund: Refund, payout: Payout) -> bool:
    paying = refund.status == Refund.Status.PROCESSING
    return paying and payout.gateway == MANUAL and payout.status == Status.WAITING


def _find(payout_key: int) -> Payout:
    if payout := Payout.objects.select_related("payment").filter(pk=payout_key).first():
        return payout
    raise NotFound("There is no such payment.")


def _ask_gateway(payout_key: int, required: bool = True) -> str:
    """A person acts on what the gateway says now, not on what the page showed.

    Returns why a platform can never be asked about this order, if that is so.
    """
    payout = _find(payout_key)
    try:
        settlement.sync_payout(payout)
    except GatewayError as error:
        if error.failure == Failure.BY_HAND:
            return str(error)
        # A platform that is out of reach is one reason why a payout is left to staff.
        passed_to_staff = payout.gateway == MANUAL and payout.payment.gateway in platforms.NAMES
        if required and not passed_to_staff:
            raise Conflict(f"The gateway could not be asked first. {error}") from None
    return ""


def _person_has_looked(payout: Payout, out_of_sight: str, comment: str) -> bool:
    """Whether their word has to settle a payout that we sent and cannot look up."""
    if not (out_of_sight and payout.status in (Status.UNKNOWN, Status.PENDING)):
        return False
    if not comment.strip():
        raise Conflict(f"{out_of_sight} Look there yourself, and say in the comment what it shows.")
    return True


@contextmanager
def _resolving(
    payout_key: int, act: str, by: User, comment: str
) -> Iterator[tuple[Refund, Payout]]:
    try:
        with locks.locked_refund(_find(payout_key).refund_id) as refund:
            payout = refund.attempt(payout_key)
            if payout.replaced:
                raise Conflict("This attempt has already been replaced by a later one.")
            content = {"key": payout.key, "act": act, "comment": mask_cards(comment.strip())}
            log.record(refund.stream_id, "payout.resolved", content, log.actor_of(by.pk))
            yield refund, payout
    except IntegrityError:
        raise Conflict("A later refund has used these items or this balance.") from None


def _require_saving_unpaid(refund: Refund) -> None:
    """While an exchange's saving stands failed, a refund of the new units includes it."""
    if refund.status not in Refund.LIVE:
        left = {line.key: line.paid_left for line in balance_of(refund.order).lines}
        savings = refund.lines.filter(new_line__isnull=False).values_list("new_line", "amount")
        if any(amount > left.get(line, 0) for line, amount in savings):
            raise Conflict("A later refund or exchange of the new item has included this amount.")


def _next_attempt(refund: Refund, failed: Payout, gateway: str) -> Payout:
    if failed.status != Status.FAILED:
        raise Conflict(f"This payment is {failed.status}. Only a failed one can be tried again.")
    if refund.events.filter(cause="paid_late").exists():
        raise Conflict("The gateway has paid an attempt that was given up. Check its records.")
    since = refund.order.refunds.filter(created_at__gt=refund.created_at, status__in=Refund.LIVE)
    if again := since.filter(likeness=refund.likeness).first():
        raise Conflict(f"A later refund, {again.pk}, is for the same thing.")
    _require_saving_unpaid(refund)
    failed.replaced = True
    failed.save(update_fields=["replaced"])
    payout = Payout(
        refund=refund,
        payment=failed.payment,
        attempt=failed.attempt + 1,
        key=ledger.payout_key(refund, failed.payment_id, failed.attempt + 1),
        gateway=gateway,
        amount=failed.amount,
        fee=failed.fee,
    )
    refund.attempts.append(payout)
    return payout
