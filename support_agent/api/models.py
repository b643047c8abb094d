from django.db import models
from django.utils import timezone

from support_agent.access.models import Token


class IdempotencyKey(models.Model):
    """What a POST made. A repeat is answered from that thing, so no response body is kept."""

    token = models.ForeignKey(Token, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=255)
    request_digest = models.CharField(max_length=64)
    reference = models.CharField(max_length=255, blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["token", "key"], name="idempotency_key_once")
        ]
