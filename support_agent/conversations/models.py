"""Where each conversation stands. What was said is in its audit log."""

import uuid

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from audit.models import Stream
from orders.models import Action, Customer, Order, Refund
from orders.work import Work


class Prompt(models.Model):
    """Instructions and tool definitions. A provider refuses a history if they change midway."""

    digest = models.CharField(primary_key=True, max_length=64)
    # JSON as text, since the order of its keys must survive.
    content = models.TextField()


class Conversation(models.Model):
    class Channel(models.TextChoices):
        CONSOLE = "console"
        API = "api", "API"
        WEBHOOK = "webhook"
        TERMINAL = "terminal"
        TOOL = "tool", "Direct call"
        EMAIL = "email"
        CHAT = "chat"

    class Speaker(models.TextChoices):
        """Who writes to the agent, which decides its tools."""

        STAFF = "staff"
        CUSTOMER = "customer"
        # Has proved nothing, and gets no tool that knows of orders.
        VISITOR = "visitor"

    class Topic(models.TextChoices):
        TRACKING = "tracking", "Where an order is"
        CANCELLING = "cancelling", "Cancelling an order"
        ADDRESS = "address", "Changing an address"
        RETURN = "return", "Returns and refunds"
        EXCHANGE = "exchange", "Exchanges"
        REFUND_STATUS = "refund_status", "Where a refund is"
        LOST = "lost", "Lost parcels"
        BILLING = "billing", "Charges and invoices"
        QUESTION = "question", "Questions"
        OTHER = "other", "Something else"

    OUR_CHANNELS = (Channel.EMAIL, Channel.CHAT)
    CUSTOMERS_CHANNELS = (*OUR_CHANNELS, Channel.API, Channel.WEBHOOK)

    stream = models.OneToOneField(
        Stream, models.PROTECT, primary_key=True, related_name="conversation"
    )
    channel = models.CharField(max_length=10, choices=Channel)
    speaker = models.CharField(max_length=10, choices=Speaker, default=Speaker.VISITOR)
    # The latest message came by email, so its sender is unproved and replies go by email.
    by_email = models.BooleanField(default=False)
    # Where a visitor's replies go. A customer's go only to the address on file.
    visitor_email = models.TextField(blank=True, default="")
    # Names an outside thread, whose later messages come to this conversation.
    thread_key = models.CharField(max_length=64, blank=True)
    # Binds the conversation: its tools see and touch nobody else.
    customer = models.ForeignKey(Customer, models.PROTECT, null=True, related_name="+")
    prompt = models.ForeignKey(Prompt, models.PROTECT, related_name="+", db_index=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    updated_at = models.DateTimeField(default=timezone.now, db_index=True)

    title = models.TextField()
    search_text = models.TextField(blank=True)
    # The order that a tool showed last, and all the orders and customers that tools have shown.
    # No tool shows a visitor any, so there `customers` has only the one whom they signed in as.
    order = models.ForeignKey(Order, models.PROTECT, null=True, related_name="+")
    orders = models.ManyToManyField(Order, related_name="conversations")
    customers = models.ManyToManyField(Customer, related_name="conversations")
    # Each refund's and action's status as the last reply stated it.
    stated = models.JSONField(default=dict)

    # Refunds and actions become offers, and run only after the customer's yes.
    confirm = models.BooleanField(default=False)
    # The offer that is waiting for an answer, if any. Its words and its call are in the log.
    offer_id = models.CharField(max_length=30, blank=True, default="")

    # How the last turn ended.
    handed_off = models.BooleanField(default=False)
    # Why a person is needed. It stays until someone closes the case, takes it over or retries.
    needs_person = models.TextField(blank=True)
    ever_needed_person = models.BooleanField(default=False)
    # Set while the conversation is on the waiting list: it needs a person, or a draft waits.
    waiting_since = models.DateTimeField(null=True)
    # The customer's own word on whether it helped.
    helped = models.BooleanField(null=True)
    # What the first request that could be placed was about.
    topic = models.CharField(max_length=20, choices=Topic, default=Topic.OTHER)
    # When the agent did or answered what was last asked. Empty while a request is unmet.
    served_at = models.DateTimeField(null=True)
    # After being served, the customer wrote here again on a later visit, and within three days.
    came_back = models.BooleanField(default=False)
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    taken_over_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["thread_key"], condition=~Q(thread_key=""), name="one_conversation_a_thread"
            )
        ]
        indexes = [
            models.Index(fields=["updated_at"], condition=~Q(needs_person=""), name="needs_person"),
            models.Index(
                fields=["waiting_since"], condition=Q(waiting_since__isnull=False), name="waiting"
            ),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def is_visitors(self) -> bool:
        return self.speaker not in (self.Speaker.STAFF, self.Speaker.CUSTOMER)

    @property
    def on_our_channel(self) -> bool:
        """Whether the public writes to it directly, and we deliver its replies."""
        return self.channel in self.OUR_CHANNELS

    @property
    def faces_customer(self) -> bool:
        return self.channel in self.CUSTOMERS_CHANNELS

    @property
    def reply_address(self) -> str:
        customer = self.customers.first() if self.is_visitors else self.customer
        return customer.email if customer else self.visitor_email

    def flag_for_person(self, reason: str) -> None:
        self.needs_person, self.ever_needed_person = reason, True
        self.start_waiting()

    def start_waiting(self) -> None:
        self.waiting_since, self.closed_at = self.waiting_since or timezone.now(), None

    def stop_waiting_if_answered(self) -> None:
        """Call it when a reply has set off."""
        if self.waiting_since and not self.needs_person:
            drafts = self.replies.filter(status=Reply.Status.DRAFT)
            self.waiting_since = self.waiting_since if drafts.exists() else None


class Runs(models.QuerySet["Run"]):
    def open(self) -> "Runs":
        return self.filter(due_at__isnull=False)


class Run(Work):
    """The work of one turn: a message to answer, or a person's own tool call."""

    conversation = models.ForeignKey(Conversation, models.PROTECT, related_name="runs")
    # Names the turn in the log, where the loop calls it the execution id.
    turn = models.UUIDField(default=uuid.uuid4, unique=True)
    requested_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    # `requested_by` only passed on what the customer wrote, as a helpdesk's API user does.
    relayed = models.BooleanField(default=False)
    # For a retry, the turn that it repeats. A refund that the first try made is then found again.
    retry_of = models.UUIDField(null=True)
    # "rules" for a structured request. Empty means the model that is configured when it runs.
    planner = models.CharField(max_length=20, blank=True)
    # A person's own tool call, with no planner at all.
    direct = models.BooleanField(default=False)
    # Staff asked it in a customer's conversation. The customer sees neither it nor its answer.
    aside = models.BooleanField(default=False)
    # Someone is waiting for it in the console.
    in_person = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    started = models.BooleanField(default=False)
    input_tokens = models.PositiveBigIntegerField(default=0)
    output_tokens = models.PositiveBigIntegerField(default=0)

    objects = Runs.as_manager()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(
                fields=["conversation"],
                condition=Q(started=True, due_at__isnull=False),
                name="one_run_at_a_time",
            )
        ]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="open_runs")
        ]

    @property
    def author_id(self) -> int | None:
        """The user whose own request this is, or None if it is the customer's."""
        return None if self.relayed else self.requested_by_id

    @property
    def is_public(self) -> bool:
        """Whether it answers someone who wrote by email or chat, and not staff."""
        return self.conversation.on_our_channel and not self.aside


class Reply(Work):
    """A reply that has to reach a customer. As stored work, it is the email that carries it."""

    class Status(models.TextChoices):
        DRAFT = "draft"
        DISCARDED = "discarded"
        WAITING = "waiting"
        SENT = "sent"
        # In the chat.
        SEEN = "seen"
        BOUNCED = "bounced"
        FAILED = "failed", "Not sent"

    DELIVERABLE = (Status.WAITING, Status.SENT, Status.SEEN)
    UNDELIVERED = (Status.BOUNCED, Status.FAILED)

    conversation = models.ForeignKey(
        Conversation, models.PROTECT, related_name="replies", db_index=False
    )
    # The number of the log entry that holds its words.
    seq = models.PositiveBigIntegerField()
    # Empty if the agent or the ledger worded it.
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )
    # The offer that it asks a yes to, if any.
    offer_id = models.CharField(max_length=30, blank=True)
    status = models.CharField(max_length=10, choices=Status)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["conversation", "seq"], name="reply_once")]
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="due_replies")
        ]


class Photo(models.Model):
    """A picture that came with a message, whose log entry has its id and hash."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    conversation = models.ForeignKey(Conversation, models.PROTECT, related_name="photos")
    file = models.FileField(upload_to="photos")
    sha256 = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)


class Usage(models.Model):
    """How much of one of `limits.Limit` has been used in one period."""

    key = models.CharField(primary_key=True, max_length=64)
    count = models.PositiveIntegerField(default=0)
    ends_at = models.DateTimeField(db_index=True)


class LedgerUpdate(models.Model):
    """A change to a refund or an action. It is deleted once its conversation has been told."""

    refund = models.ForeignKey(Refund, models.PROTECT, null=True, related_name="+")
    action = models.ForeignKey(Action, models.PROTECT, null=True, related_name="+")
    status = models.CharField(max_length=20)
    cause = models.CharField(max_length=30)


class Heartbeat(models.Model):
    worker = models.UUIDField(primary_key=True)
    seen_at = models.DateTimeField()
