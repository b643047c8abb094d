"""What people do on the Notices page. Each is logged."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse

from audit import log
from orders.errors import Conflict
from orders.work import due_now
from support_agent.conversations.limits import Limit
from support_agent.mail.choices import choices_of
from support_agent.mail.models import Choice
from support_agent.mail.notices import Message
from support_agent.notices import slack_client
from support_agent.notices.models import SlackPost, SlackTopic

STREAM = "notices"
TESTS = Limit("tests of Slack", 5, timedelta(minutes=1))


def choose(user: User, topics: Collection[str]) -> None:
    """Topics beyond their role are left alone, so that a later role starts with its defaults."""
    with _logged("notices.chosen", user, topics=sorted(topics)):
        for topic in choices_of(user):
            wanted = {"wanted": topic in topics}
            Choice.objects.update_or_create(user=user, topic=topic, defaults=wanted)


def choose_for_slack(topics: Collection[str], *, by: User) -> None:
    with _logged("slack.chosen", by, topics=sorted(topics)):
        SlackTopic.objects.all().delete()
        SlackTopic.objects.bulk_create(SlackTopic(topic=topic) for topic in set(topics))


def send_test(*, by: User) -> None:
    """Raises Conflict with the reason if it is not posted."""
    if not TESTS.take():
        raise Conflict(f"At most {TESTS.most} tests can be sent in a minute.")
    log.record(log.system_stream(STREAM), "slack.tested", {}, log.actor_of(by.pk))
    lines = ["The notices that are chosen for Slack will appear here."]
    try:
        slack_client.post(Message("A test from support-agent", lines, reverse("notices")))
    except slack_client.NotPosted as error:
        raise Conflict(f"The test was not posted. {error}") from None


def send_again(*, by: User) -> int:
    """Queue the messages that have failed or were given up. Returns how many."""
    failed = SlackPost.objects.filter(lease=None).exclude(due_at__isnull=False, error="")
    with _logged("slack.retried", by, count=failed.count()):
        return failed.update(**due_now(), error="")


@contextmanager
def _logged(kind: str, by: User, **content: object) -> Iterator[None]:
    """The entry comes first, since its stream's lock makes two changes take turns."""
    stream = log.system_stream(STREAM)
    with transaction.atomic():
        log.record(stream, kind, content, log.actor_of(by.pk))
        yield
