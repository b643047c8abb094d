from django.db import models
from django.utils import timezone


class Sample(models.Model):
    """A random sample. Its seed and what was drawn are in the log, in the stream `sample:ID`."""

    # The ids that it was drawn from, sorted. The log has their hash.
    population = models.JSONField()


class RunningVerification(models.Model):
    """How far a worker has come with verifying the log. The row goes when it has finished."""

    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField()
    updated_at = models.DateTimeField(default=timezone.now)
