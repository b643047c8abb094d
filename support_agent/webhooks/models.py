from django.db import models
from django.db.models import Q
from django.utils import timezone

from orders.models import Customer
from orders.work import Work
from support_agent.conversations.models import Conversation

# The type of the event that an administrator sends to try a webhook.
TEST_EVENT = "webhook.test"


class Party(models.Model):
    """Another system, with which we share a signing secret."""

    name = models.SlugField(max_length=50, unique=True)
    secret = models.CharField(max_length=255)
    # After a rotation, both secrets count until the other side has caught up.
    old_secret = models.CharField(max_length=255, blank=True)
    old_secret_until = models.DateTimeField(null=True, blank=True)
    active = models.BooleanField(default=True)
    # While it is set, nobody knows the secret, and the row cannot be switched on.
    revoked_at = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return self.name

    @property
    def secrets(self) -> list[str]:
        overlapping = self.old_secret_until and timezone.now() < self.old_secret_until
        return [self.secret, self.old_secret] if overlapping else [self.secret]


class Endpoint(Party):
    """A system that sends events to us."""

    class Kind(models.TextChoices):
        STANDARD = "standard"
        STRIPE = "stripe"
        # It is checked with the secret in the settings, and stores none.
        SHOPIFY = "shopify"

    kind = models.CharField(max_length=10, choices=Kind)


class Delivery(Work):
    """One signed event, stored before it is acknowledged."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        # It says nothing of how a refund that the event asked for ended.
        DONE = "done", "Processed"
        IGNORED = "ignored"
        HANDED_OFF = "handed_off"

    endpoint = models.ForeignKey(
        Endpoint, models.PROTECT, related_name="deliveries", db_index=False
    )
    event_id = models.CharField(max_length=255)
    type = models.CharField(max_length=100, blank=True)
    # JSON as text, with card numbers masked. Of Shopify's, only the ids are kept.
    body = models.TextField()
    received_at = models.DateTimeField(default=timezone.now, db_index=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    detail = models.TextField(blank=True)
    conversation = models.ForeignKey(
        Conversation, models.PROTECT, null=True, related_name="deliveries"
    )
    # Whose data the body holds.
    customer = models.ForeignKey(Customer, models.PROTECT, null=True, related_name="+")
    # Equal for the messages of one thread, which are handled in the order they were accepted.
    thread = models.UUIDField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        constraints = [models.UniqueConstraint(fields=["endpoint", "event_id"], name="event_once")]
        indexes = [
            models.Index(
                fields=["due_at"], condition=Q(due_at__isnull=False), name="open_deliveries"
            ),
            models.Index(
                fields=["thread", "id"], condition=Q(due_at__isnull=False), name="open_threads"
            ),
        ]

    def __str__(self) -> str:
        return self.event_id


class EventType(models.TextChoices):
    REFUND = "refund.status_changed", "refund.status_changed"
    ACTION = "action.status_changed", "action.status_changed"
    REPLY = "conversation.replied", "conversation.replied"
    HAND_OFF = "conversation.handed_off", "conversation.handed_off"


class Subscriptions(models.QuerySet["Subscription"]):
    def listening_for(self, kind: str) -> list["Subscription"]:
        return [row for row in self.filter(active=True).order_by("pk") if kind in row.types]


class Subscription(Party):
    """A system that we send events to."""

    url = models.CharField("URL", max_length=2000)
    types = models.JSONField()
    allow_private = models.BooleanField("may be a private address", default=False)
    # From its last Retry-After. No event is sent to it before then.
    wait_until = models.DateTimeField(null=True, blank=True)

    objects = Subscriptions.as_manager()


class OutgoingEvent(Work):
    """One event for one subscriber, stored in the transaction of the change that it reports."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        DELIVERED = "delivered"
        FAILED = "failed"

    subscription = models.ForeignKey(Subscription, models.PROTECT, related_name="events")
    event_id = models.CharField(max_length=40)
    type = models.CharField(max_length=50, choices=EventType)
    body = models.TextField()
    conversation = models.ForeignKey(Conversation, models.PROTECT, related_name="outgoing_events")
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    due_at = models.DateTimeField("next try", null=True, default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="open_outbox")
        ]

    def __str__(self) -> str:
        return self.event_id


class Attempt(models.Model):
    """The result of one send. The body of the receiver's answer is never stored."""

    event = models.ForeignKey(OutgoingEvent, models.CASCADE, related_name="attempts")
    at = models.DateTimeField(default=timezone.now)
    result = models.TextField()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return ""
