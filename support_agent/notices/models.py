from django.db import models

from support_agent.mail.models import Notice, Topic


class SlackTopic(models.Model):
    """A topic that an administrator has chosen for Slack."""

    topic = models.CharField(primary_key=True, max_length=20, choices=Topic)


class SlackPost(Notice):
    pass


class Alert(models.Model):
    """One kind of problem: since when it has stood, and when it was last reported."""

    kind = models.CharField(primary_key=True, max_length=20)
    # Empty while all is well.
    since = models.DateTimeField(null=True)
    emailed_at = models.DateTimeField(null=True)
    posted_at = models.DateTimeField(null=True)


class SummarisedDay(models.Model):
    """The worker that adds a day's row is the one that queues its summary."""

    day = models.DateField(primary_key=True)
