from django.conf import settings
from django.db import models
from django.utils import timezone

from orders.models import Customer
from support_agent.conversations.models import Conversation


class LegalHold(models.Model):
    """While it stands, nothing of this customer is erased, on request or by age."""

    customer = models.OneToOneField(
        Customer, models.PROTECT, primary_key=True, related_name="legal_hold"
    )
    reason = models.TextField()
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    since = models.DateTimeField(default=timezone.now)


class Erased(models.Model):
    """How far a conversation has been erased. It may have gone on since."""

    conversation = models.OneToOneField(
        Conversation, models.PROTECT, primary_key=True, related_name="erased"
    )
    length = models.PositiveIntegerField()


class FollowUp(models.Model):
    """An erasure during which turns were running. One may have read the record just before."""

    customer = models.ForeignKey(Customer, models.PROTECT, related_name="+")
    started_at = models.DateTimeField()
    ended_at = models.DateTimeField()


class WordFilter(models.Model):
    """Which words a block of rows may hold. See word_index.py. Deleting one only costs time."""

    source = models.CharField(max_length=20)
    block = models.PositiveBigIntegerField()
    bits = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "block"], name="one_word_filter")]
