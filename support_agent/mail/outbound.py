"""Sending stored emails, at least once each."""

import logging
from datetime import timedelta

from django.utils import timezone

from orders.work import Queue
from support_agent.access.roles import Ability, people_who_can
from support_agent.mail import hand_offs, notices, transport
from support_agent.mail.choices import audience
from support_agent.mail.models import Email, Topic

logger = logging.getLogger(__name__)

# Ten tries over about nine hours.
WAITS = tuple(60 * 2**n for n in range(9))
GIVEN_UP_KEPT = timedelta(days=30)


def _compose(email: Email) -> notices.Message | None:
    # Its recipient may have lost their role, or changed their mind, while it waited.
    people = audience(Topic(email.topic)) if email.topic else people_who_can(Ability.READ)
    if not people.filter(pk=email.recipient_id).exists():
        return None
    if email.cause == hand_offs.WAITING:
        return hand_offs.compose(email.recipient)
    return notices.compose(email)


def _send(email: Email) -> None:
    try:
        if message := _compose(email):
            if hand_offs.put_off_if_too_soon(email, email.recipient_id):
                return
            transport.send(notices.as_email(message, email.recipient))
    except transport.ERRORS as error:
        email.renew(error=transport.describe(error))
        QUEUE.retry(email)
    else:
        Email.objects.filter(pk=email.pk).delete()


def _give_up(email: Email) -> None:
    email.finish()
    logger.error("Email %s was given up. The admin lists it under Unsent emails.", email.pk)


QUEUE = Queue(Email.objects.select_related("recipient"), _send, give_up=_give_up, waits=WAITS)


def send_audit_alarms() -> None:
    """A periodic job and not only a task, since an alarm has to get out while Redis is down."""
    QUEUE.work_through(refund=None, action=None, cause="")


def delete_old() -> None:
    Email.objects.filter(due_at=None, created_at__lt=timezone.now() - GIVEN_UP_KEPT).delete()
