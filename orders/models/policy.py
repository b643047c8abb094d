from django.conf import settings
from django.db import models
from django.utils import timezone


class PolicyVersion(models.Model):
    """The highest number is active. A trigger refuses any change to a row."""

    number = models.PositiveIntegerField(primary_key=True)
    source = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    created_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+"
    )


class Pause(models.Model):
    """Automatic refunds are paused while this table has a row."""

    since = models.DateTimeField(default=timezone.now)
    by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
