from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from orders.models import Action, Refund
from orders.work import Work
from support_agent.conversations.models import Conversation, Reply


class Topic(models.TextChoices):
    APPROVALS = "approvals", "Approvals"
    HAND_OFFS = "hand_offs", "Hand-offs"
    FAILURES = "failures", "Failures"
    DECISIONS = "decisions", "Decisions"
    SUMMARY = "summary", "Daily summary"
    # Nobody chooses these: administrators always get them.
    ALERTS = "alerts", "Alerts"


class Choice(models.Model):
    """Whether someone wants email on a topic. Without a row, the topic's default holds."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    topic = models.CharField(max_length=20, choices=Topic)
    wanted = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "topic"], name="one_choice_a_topic")]


class Notice(Work):
    """One message for staff. Deleted once it is sent, and kept if it is given up.

    A message about a customer is written when it is sent, so a row holds no customer's data.
    """

    created_at = models.DateTimeField(default=timezone.now)
    topic = models.CharField(max_length=20, choices=Topic, blank=True, default="")
    # What it is about: a refund's or an action's new status and the cause of that. With only a
    # cause, it is about the customers who wait for a person.
    action = models.ForeignKey(Action, models.PROTECT, null=True, related_name="+")
    refund = models.ForeignKey(Refund, models.PROTECT, null=True, related_name="+")
    status = models.CharField(max_length=20, blank=True)
    cause = models.CharField(max_length=30, blank=True)
    # Otherwise it is an alert or a summary, and these are its subject, text and page. With no
    # subject, it is about the audit log.
    subject = models.TextField(blank=True, default="")
    alarm = models.TextField(blank=True)
    page = models.TextField(blank=True, default="")
    error = models.TextField("last error", blank=True)

    class Meta:
        abstract = True


class Email(Notice):
    recipient = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        verbose_name = "unsent email"


class Received(Work):
    """An email that came in. As stored work, it waits to be read into a conversation."""

    class Status(models.TextChoices):
        WAITING = "waiting"
        READ = "read"
        # An auto-reply, a bounce, a list's or our own.
        SCREENED = "screened"
        # Handed to a person, since the agent could not use it.
        UNREADABLE = "unreadable"
        ERASED = "erased"

    # It outlives an erasure, so that a message which is fetched again is still dropped.
    digest = models.CharField(max_length=64, unique=True)
    received_at = models.DateTimeField(default=timezone.now)
    # Of the whole message, even if only its start was kept.
    size = models.PositiveBigIntegerField()
    status = models.CharField(max_length=10, choices=Status, default=Status.WAITING)
    # Why it was screened, or why it cannot be read.
    reason = models.TextField(blank=True)
    # The address in From, in lower case.
    sender = models.CharField(max_length=254, blank=True, db_index=True)
    subject = models.TextField(blank=True)
    message_id = models.CharField(max_length=250, blank=True, db_index=True)
    # Its addresses and all its words, decoded, so that an erasure can search them.
    text = models.TextField(blank=True)
    cards_masked = models.BooleanField(default=False)
    conversation = models.ForeignKey(Conversation, models.PROTECT, null=True, related_name="+")
    # Who said that a screened message is a customer's after all.
    accepted_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )

    class Meta:
        verbose_name = "received email"
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="unread_mail"),
            models.Index(fields=["status", "id"], name="mail_by_status"),
        ]


class Raw(models.Model):
    """A message's bytes. They have their own row so that renewing a lease does not rewrite them."""

    received = models.OneToOneField(Received, models.CASCADE, primary_key=True, related_name="raw")
    content = models.BinaryField()


class Sent(models.Model):
    """What identifies the email of a reply. It is stored before the first try to send it."""

    reply = models.OneToOneField(Reply, models.CASCADE, primary_key=True, related_name="+")
    # Whoever has it has read mail that went to the conversation's address.
    token = models.CharField(max_length=30, unique=True)
    # A provider's own id for the message, which its reports of bounces give.
    provider_id = models.CharField(max_length=250, blank=True, db_index=True)


class Mailbox(Work):
    """How far an IMAP folder has been read. Its lease keeps a second reader out."""

    # A hash of the server, the user and the folder.
    key = models.CharField(primary_key=True, max_length=64)
    # Empty until the first sign-in. A UID has meaning only together with it.
    uid_validity = models.PositiveBigIntegerField(null=True)
    last_uid = models.PositiveBigIntegerField(default=0)
    connected_at = models.DateTimeField(null=True)
    read_at = models.DateTimeField(null=True)
    # How often in a row the server has failed to hand over the next message.
    failed_fetches = models.PositiveSmallIntegerField(default=0)
    error = models.TextField(blank=True)


class RefreshToken(models.Model):
    """The newest OAuth refresh token, encrypted with the one in the settings, which it replaces."""

    key = models.CharField(primary_key=True, max_length=64)
    encrypted = models.TextField()
