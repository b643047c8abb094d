"""Emailing staff that customers wait for a person. One email names all who are waiting."""

from collections.abc import Sequence
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from audit import log
from support_agent.agent.context import Kind
from support_agent.conversations.limits import Limit
from support_agent.conversations.models import Conversation
from support_agent.mail import transport
from support_agent.mail.choices import audience
from support_agent.mail.models import Email, Notice, Topic
from support_agent.mail.notices import Message, queue

# The cause of such an email.
WAITING = "waiting"
PER_PERSON = Limit("emails about waiting customers", 1, timedelta(minutes=10))
MAX_LISTED = 20


def queue_emails(entries: Sequence[log.Logged], **signal: object) -> None:
    if transport.is_set_up() and (conversation := handed_off_in(entries)):
        people = list(audience(Topic.HAND_OFFS))
        assignee = [user for user in people if user.pk == conversation.assignee_id]
        # An email that is being sent has been written already, and so cannot name this one.
        unwritten = Email.objects.filter(cause=WAITING, due_at__isnull=False, lease=None)
        covered = set(unwritten.values_list("recipient", flat=True))
        uncovered = [user for user in assignee or people if user.pk not in covered]
        queue(uncovered, topic=Topic.HAND_OFFS, cause=WAITING)


def handed_off_in(entries: Sequence[log.Logged]) -> Conversation | None:
    """The conversation of these entries, if they leave a customer waiting for a person."""
    if not any(map(_asks_for_person, entries)):
        return None
    conversation = Conversation.objects.get(pk=entries[0].stream)
    return conversation if conversation.faces_customer else None


def put_off_if_too_soon(notice: Notice, recipient: object) -> bool:
    if notice.cause != WAITING or notice.tries or PER_PERSON.take(recipient):
        return False
    notice.update_if_leased(due_at=timezone.now() + PER_PERSON.per, lease=None)
    return True


def compose(recipient: User | None = None) -> Message | None:
    """None if nobody waits any more. It holds nothing that a customer wrote."""
    with_customers = Conversation.objects.filter(channel__in=Conversation.CUSTOMERS_CHANNELS)
    waiting = with_customers.exclude(needs_person="")
    if recipient:
        reachable = audience(Topic.HAND_OFFS).order_by()
        waiting = waiting.filter(Q(assignee=recipient) | ~Q(assignee__in=reachable))
    if not (count := waiting.count()):
        return None
    lines = [
        f"{each.get_channel_display()}, since {timezone.localtime(each.waiting_since):%d %b %H:%M}:"
        f"\n{settings.PUBLIC_URL}{reverse('conversation', args=[each.pk])}"
        for each in waiting.order_by("-waiting_since")[:MAX_LISTED]
    ]
    lines.append("The inbox has the others:" if count > MAX_LISTED else "The inbox:")
    who = "A customer is" if count == 1 else f"{count} customers are"
    return Message(f"{who} waiting for a person", lines, reverse("inbox"))


def _asks_for_person(entry: log.Logged) -> bool:
    if entry.kind == Kind.TURN_ENDED:
        return entry.content["result"]["status"] == "handed_off" and not entry.content.get("aside")
    # A turn is skipped when a customer writes to a conversation that a person has taken over.
    skipped = entry.kind == Kind.TURN_SKIPPED and not entry.content.get("aside")
    return skipped or entry.kind == "conversation.flagged"
