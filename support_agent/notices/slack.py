"""Posting notices to Slack, as stored work, at least once each."""

import logging
from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from audit import log
from orders.work import Queue, thread_quota
from support_agent.mail import hand_offs, notices
from support_agent.mail.models import Topic
from support_agent.mail.outbound import GIVEN_UP_KEPT, WAITS
from support_agent.notices import slack_client
from support_agent.notices.models import SlackPost, SlackTopic

logger = logging.getLogger(__name__)

# Decisions are left out, since each is for one person.
TOPICS = (Topic.APPROVALS, Topic.HAND_OFFS, Topic.FAILURES, Topic.SUMMARY, Topic.ALERTS)


def takes(topic: str) -> bool:
    return bool(settings.SLACK_URL) and SlackTopic.objects.filter(topic=topic).exists()


def queue_posts(entries: Sequence[log.Logged], **signal: object) -> None:
    if not settings.SLACK_URL:
        return
    events = list(notices.events_in(entries))
    if hand_offs.handed_off_in(entries):
        events.append(notices.Event(Topic.HAND_OFFS, {"cause": hand_offs.WAITING}, repeats=True))
    for event in events:
        if takes(event.topic) and not event.is_covered_by(SlackPost.objects.all()):
            SlackPost.objects.create(topic=event.topic, **event.about)


def post_due() -> None:
    """One at a time in each worker, since Slack takes about one message a second."""
    with thread_quota("slack", 1) as allowed:
        if allowed:
            QUEUE.work_through()


def post_alerts() -> None:
    """A periodic job and not only a task, since an alert has to get out while Redis is down."""
    QUEUE.work_through(topic=Topic.ALERTS)


def delete_old() -> None:
    SlackPost.objects.filter(due_at=None, created_at__lt=timezone.now() - GIVEN_UP_KEPT).delete()


def _send(post: SlackPost) -> None:
    message = hand_offs.compose() if post.cause == hand_offs.WAITING else notices.compose(post)
    if message and takes(post.topic):
        if hand_offs.put_off_if_too_soon(post, "slack"):
            return
        try:
            slack_client.post(message)
        except slack_client.NotPosted as error:
            _take_failure(post, error)
            return
    SlackPost.objects.filter(pk=post.pk).delete()


def _take_failure(post: SlackPost, error: slack_client.NotPosted) -> None:
    post.renew(error=str(error))
    if error.final:
        _give_up(post)
        return
    QUEUE.retry(post, at_least=error.wait)
    if error.wait:
        # The wait is asked of every message, and not only of this one.
        until = timezone.now() + timedelta(seconds=error.wait)
        SlackPost.objects.filter(due_at__lt=until, lease=None).update(due_at=until)


def _give_up(post: SlackPost) -> None:
    post.finish()
    logger.error("Slack message %s was given up. The Notices page can send it again.", post.pk)


QUEUE = Queue(SlackPost.objects.all(), _send, give_up=_give_up, waits=WAITS)
