"""Refunds, and what became of each."""

import secrets
from typing import Any

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from audit.models import Stream
from orders.models.shop import Line, Order, Payment
from orders.work import Work


def new_refund_id() -> str:
    return f"rf_{secrets.token_hex(8)}"


class Refund(models.Model):
    class Status(models.TextChoices):
        NEEDS_APPROVAL = "needs_approval", "Needs approval"
        AWAITING_RETURN = "awaiting_return", "Awaiting return"
        PROCESSING = "processing", "Processing"
        SUCCEEDED = "succeeded", "Refunded"
        PARTIALLY_FAILED = "partially_failed", "Partly failed"
        FAILED = "failed", "Failed"
        REJECTED = "rejected", "Rejected"
        CANCELED = "canceled", "Cancelled"

    class To(models.TextChoices):
        ORIGINAL = "original", "Original payment"
        STORE_CREDIT = "store_credit", "Store credit"

    HELD = (Status.NEEDS_APPROVAL, Status.AWAITING_RETURN)
    # Statuses in which a refund uses up its lines and its share of each payment.
    LIVE = (*HELD, Status.PROCESSING, Status.SUCCEEDED, Status.PARTIALLY_FAILED)

    id = models.CharField(primary_key=True, max_length=30, default=new_refund_id)
    # The request's idempotency key, so that repeating the request finds this refund.
    call_key = models.CharField(max_length=100, unique=True)
    # A hash of what is refunded, by which a duplicate request on the order is recognised.
    likeness = models.CharField(max_length=64)
    order = models.ForeignKey(Order, models.PROTECT, related_name="refunds")
    stream = models.ForeignKey(Stream, models.PROTECT, related_name="refunds")
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    # The ids of everyone who had a hand in asking. None of them may approve.
    askers = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    status = models.CharField(max_length=20, choices=Status)
    reason = models.CharField(max_length=20)
    note = models.TextField(blank=True)
    # Store credit uses up the payments' balance as money does, but never goes to their gateway.
    to = models.CharField(max_length=20, choices=To, default=To.ORIGINAL)

    currency = models.CharField(max_length=3)
    # What the customer gets: lines, shipping and goodwill, less the fee.
    amount = models.PositiveBigIntegerField()
    shipping = models.PositiveBigIntegerField(default=0)
    goodwill = models.PositiveBigIntegerField(default=0)
    fee = models.PositiveBigIntegerField(default=0)

    policy_version = models.PositiveIntegerField(null=True)
    reasons = models.JSONField(default=list)
    rules = models.JSONField(default=list)
    # Allowed by the policy alone, with no approver.
    automatic = models.BooleanField(default=False)
    approvers_needed = models.PositiveSmallIntegerField(default=1)
    return_first = models.BooleanField(default=False)
    returned_at = models.DateTimeField(null=True)
    # The total of the order's refunds made elsewhere, when this one was last decided.
    outside_seen = models.PositiveBigIntegerField(default=0)
    # How many parcels its live order had when it was decided, if more were to come.
    parcels_seen = models.PositiveIntegerField(null=True)
    expires_at = models.DateTimeField(null=True, db_index=True)
    decided_at = models.DateTimeField(null=True)

    # Set inside `locks.locked_refund`, so that all code there changes the same Payout objects.
    locked_payouts: list["Payout"] | None = None
    # Also set there: the refund's fields when it was read or last logged.
    last_state: dict[str, Any]

    class Meta:
        constraints = [models.CheckConstraint(condition=Q(amount__gt=0), name="refund_has_amount")]
        indexes = [
            models.Index(fields=["status", "created_at"]),
            models.Index(
                fields=["created_at"], condition=Q(decided_at__isnull=False), name="decided_refunds"
            ),
        ]

    def __str__(self) -> str:
        return self.id

    @property
    def attempts(self) -> list["Payout"]:
        """Its payouts, oldest first."""
        if self.locked_payouts is not None:
            return self.locked_payouts
        return list(self.payouts.all())

    def attempt(self, payout_key: int) -> "Payout":
        return next(payout for payout in self.attempts if payout.pk == payout_key)

    @property
    def parts(self) -> list["Payout"]:
        """The latest attempt for each payment that gets money."""
        current = (payout for payout in self.attempts if payout.amount and not payout.replaced)
        return sorted(current, key=lambda payout: payout.payment_id)

    @property
    def is_credit(self) -> bool:
        return self.to == self.To.STORE_CREDIT

    @property
    def sandbox(self) -> bool:
        return any(part.gateway == Payment.Gateway.SANDBOX for part in self.parts)


class RefundLine(models.Model):
    refund = models.ForeignKey(Refund, models.PROTECT, related_name="lines")
    line = models.ForeignKey(Line, models.PROTECT, related_name="refund_lines")
    quantity = models.PositiveIntegerField()
    # As quoted, whatever a later import does to the line.
    price = models.PositiveBigIntegerField()
    discount = models.PositiveBigIntegerField()
    tax = models.PositiveBigIntegerField()
    amount = models.PositiveBigIntegerField()
    # This line's share of earlier refunds that named no line.
    refunded_before = models.PositiveBigIntegerField(default=0)
    # For an exchange's difference, which takes no units: the new line, whose value it lowers.
    new_line = models.ForeignKey(Line, models.PROTECT, null=True, related_name="+")

    class Meta:
        ordering = ["id"]


class Payout(Work):
    """One attempt to return one payment's share of a refund."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        PENDING = "pending"
        UNKNOWN = "unknown"
        SUCCEEDED = "succeeded"
        FAILED = "failed"

    refund = models.ForeignKey(Refund, models.PROTECT, related_name="payouts", db_index=False)
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="payouts")
    attempt = models.PositiveSmallIntegerField(default=1)
    # The idempotency key. It is stored before the first send and is the same for every resend.
    key = models.CharField(max_length=100, unique=True)
    # The payment's, unless it is store credit or a failed attempt was made good by hand.
    gateway = models.CharField(max_length=20, choices=Payment.Gateway)
    amount = models.PositiveBigIntegerField()
    # Kept by the shop. It uses up the payment's balance all the same.
    fee = models.PositiveBigIntegerField(default=0)
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    gateway_id = models.CharField(max_length=255, blank=True)
    detail = models.TextField(blank=True)
    # A later attempt took its place.
    replaced = models.BooleanField(default=False)
    # A person chose to leave it failed.
    dismissed = models.BooleanField(default=False)

    sends = models.PositiveIntegerField(default=0)
    first_sent_at = models.DateTimeField(null=True)
    last_sent_at = models.DateTimeField(null=True)
    # When to send it or look it up next. It is not due until its refund is approved.
    due_at = models.DateTimeField(null=True, db_index=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["refund", "payment", "attempt"], name="payout_attempt_once"
            ),
            models.UniqueConstraint(
                fields=["refund", "payment"], condition=Q(replaced=False), name="one_open_attempt"
            ),
            models.CheckConstraint(
                condition=Q(replaced=False) | Q(status="failed"), name="retry_only_after_failure"
            ),
        ]
        indexes = [models.Index(fields=["status"]), models.Index(fields=["gateway_id"])]

    @property
    def is_unsettled_on_platform(self) -> bool:
        sent = self.status in (self.Status.UNKNOWN, self.Status.PENDING)
        return sent and self.gateway == Payment.Gateway.SHOPIFY


class Posting(models.Model):
    """A payout that was paid or, with every amount negated, one that came back afterwards.

    It never changes, so that a month's report stays as it was when the month was closed.
    """

    payout = models.ForeignKey(Payout, models.CASCADE, related_name="postings")
    at = models.DateTimeField(default=timezone.now, db_index=True)
    # The payout's share of its refund. `amount` is the first four, less the fee.
    items = models.BigIntegerField()
    tax = models.BigIntegerField()
    shipping = models.BigIntegerField()
    goodwill = models.BigIntegerField()
    fee = models.BigIntegerField()
    amount = models.BigIntegerField()


class Verdict(models.Model):
    refund = models.ForeignKey(Refund, models.PROTECT, related_name="verdicts")
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    approved = models.BooleanField()
    comment = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)
    # The refund went back on hold afterwards, so this no longer counts.
    lapsed = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["refund", "by", "approved"],
                condition=Q(lapsed=False),
                name="one_verdict_each",
            )
        ]


class Denial(models.Model):
    """A request that the policy refused, kept so that an approver can override it."""

    order = models.ForeignKey(Order, models.PROTECT, related_name="denials")
    stream = models.ForeignKey(Stream, models.PROTECT, related_name="denials")
    call_key = models.CharField(max_length=100, unique=True)
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    askers = models.JSONField(default=list)
    request = models.JSONField()
    reason = models.CharField(max_length=20)
    amount = models.PositiveBigIntegerField()
    reasons = models.JSONField()
    rules = models.JSONField()
    policy_version = models.PositiveIntegerField(null=True)
    override = models.OneToOneField(Refund, models.PROTECT, null=True, related_name="overrides")


class DailyTotal(models.Model):
    """What was allowed automatically on one day. Locking this row enforces the daily cap."""

    day = models.DateField()
    currency = models.CharField(max_length=3)
    amount = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["day", "currency"], name="one_total_a_day")]


class RefundEvent(models.Model):
    """One step in a refund's history, as its page shows it."""

    refund = models.ForeignKey(Refund, models.PROTECT, related_name="events")
    status = models.CharField(max_length=20, choices=Refund.Status)
    cause = models.CharField(max_length=30)
    at = models.DateTimeField(default=timezone.now)
