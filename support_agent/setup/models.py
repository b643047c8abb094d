from django.conf import settings
from django.db import models
from django.utils import timezone


class CheckResult(models.Model):
    """What the last check of an outside service found."""

    name = models.CharField(primary_key=True, max_length=20)
    ok = models.BooleanField()
    detail = models.TextField()
    at = models.DateTimeField(default=timezone.now)
    # A keyed hash of the variables that were checked. Once they change, the result is void.
    fingerprint = models.CharField(max_length=64)


class SkippedStep(models.Model):
    """A step that the shop does without."""

    name = models.CharField(primary_key=True, max_length=20)


class DismissedBanner(models.Model):
    user = models.OneToOneField(
        settings.AUTH_USER_MODEL, models.CASCADE, primary_key=True, related_name="+"
    )
