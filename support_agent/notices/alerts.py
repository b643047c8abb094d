"""The problems that administrators always hear of, and how often they hear of them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q
from django.urls import reverse
from django.utils import timezone

from audit.health import alarm_of
from audit.models import Seal
from orders.models import Store
from support_agent.mail import mailbox, notices, transport
from support_agent.mail.choices import audience
from support_agent.mail.models import Topic
from support_agent.notices import slack
from support_agent.notices.models import Alert, SlackPost
from support_agent.notices.waiting import waiting_lines
from support_agent.operations.metrics import queue_ages

PEOPLE_TAKE = timedelta(hours=24)
WORKERS_TAKE = timedelta(minutes=15)
SYNC_TAKES = timedelta(hours=1)
# A dropped connection or a restart mends itself sooner than this.
PASSING = timedelta(minutes=10)
REMIND_AFTER = timedelta(hours=24)
# The least time between two alerts about a problem that comes and goes.
QUIET = timedelta(hours=1)


@dataclass(frozen=True)
class Check:
    kind: str
    subject: str
    # The name of the page that shows more.
    page: str
    # Says what is wrong, or nothing. Its words are stored, so they never come from a customer.
    problem: Callable[[], str]
    # How long the problem has to last.
    after: timedelta = timedelta()
    by_email: bool = True


def _log_problem() -> str:
    seal = Seal.objects.first()
    return alarm_of(seal) if seal else ""


def _mailbox_problem() -> str:
    row = mailbox.current()
    return f"{row.error} Customers’ emails wait in the mailbox." if row and row.error else ""


def _shop_problem() -> str:
    if not (settings.SHOPIFY_SHOP and (store := Store.objects.first())):
        return ""
    # A first sync may rightly take hours.
    overdue = store.synced_at and store.synced_at < timezone.now() - SYNC_TAKES
    if store.error or overdue or (not store.synced_at and store.report.get("errors")):
        return "Syncing with Shopify fails. Orders may be out of date, and changes may wait."
    return ""


def _people_problem() -> str:
    return "\n".join(waiting_lines(timezone.now() - PEOPLE_TAKE))


def _workers_problem() -> str:
    late = [name for name, age in queue_ages().items() if age > WORKERS_TAKE.total_seconds()]
    names = ", ".join(late).replace("_", " ")
    return f"Work has been due for over 15 minutes in these queues: {names}." if late else ""


CHECKS = (
    # The jobs that seal and verify the log email its alarm themselves, to auditors too.
    Check("log", notices.AUDIT_SUBJECT, "admin:audit_status", _log_problem, by_email=False),
    Check("mailbox", "The mailbox cannot be read", "screened_mail", _mailbox_problem, PASSING),
    Check("shop", "The connection to Shopify is not working", "store", _shop_problem, PASSING),
    Check("people", "Work has waited for over 24 hours", "inbox", _people_problem),
    Check("workers", "The workers are not keeping up", "inbox", _workers_problem, PASSING),
)


def standing() -> list[tuple[Check, datetime]]:
    """The problems that the last check found, each with the time since which it has stood."""
    since = dict(Alert.objects.values_list("kind", "since"))
    return [(each, at) for each in CHECKS if (at := since.get(each.kind))]


def check() -> None:
    for each in CHECKS:
        if problem := each.problem():
            Alert.objects.get_or_create(kind=each.kind)
            Alert.objects.filter(kind=each.kind, since=None).update(since=timezone.now())
            _report(each, problem)
        else:
            Alert.objects.filter(kind=each.kind, since__isnull=False).update(since=None)


@transaction.atomic
def _report(failed: Check, problem: str) -> None:
    about = {"subject": failed.subject, "alarm": problem, "page": reverse(failed.page)}
    # While nobody can be emailed it does not count as reported, so it goes once someone can be.
    people = list(audience(Topic.ALERTS)) if failed.by_email and transport.is_set_up() else []
    if people and _take_turn(failed, "emailed_at"):
        notices.queue(people, topic=Topic.ALERTS, **about)
    if slack.takes(Topic.ALERTS) and _take_turn(failed, "posted_at"):
        SlackPost.objects.create(topic=Topic.ALERTS, **about)


def _take_turn(failed: Check, told_at: str) -> bool:
    """Whether it is time to report it. If several workers ask at once, one gets True."""
    now = timezone.now()
    anew = Q(**{f"{told_at}__lt": F("since")}) & Q(**{f"{told_at}__lte": now - QUIET})
    due = Q(**{told_at: None}) | Q(**{f"{told_at}__lte": now - REMIND_AFTER}) | anew
    lasting = Alert.objects.filter(due, kind=failed.kind, since__lte=now - failed.after)
    return bool(lasting.update(**{told_at: now}))
