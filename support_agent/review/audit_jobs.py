"""Sealing and verifying on a schedule.

These run on threads of their own and not as Celery tasks, so that a dead broker cannot hold a
checkpoint up, and a long verification cannot delay a shutdown.
"""

import logging
import time
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet, Subquery
from django.utils import timezone

from audit import sealing, thinning
from audit.health import alarm_of
from audit.models import Entry, Leaf, Pending, Seal
from audit.publishing import Alarm
from audit.verification import Verification
from orders.database import release_connection
from support_agent.access import access_log
from support_agent.mail.notices import queue_audit_alarm
from support_agent.review.models import RunningVerification

logger = logging.getLogger(__name__)

VERIFY_LEASE = timedelta(minutes=10)
# A verification shares its process with customers' turns, so it rests between batches.
REST_FOR_WORK = 3
ALERT_AGAIN = timedelta(hours=6)
# Another worker's clock may be this far ahead. A later date means that the row was edited.
CLOCK_MARGIN = timedelta(minutes=10)


class Progress(NamedTuple):
    # None until a worker has taken the verification up.
    percent: int | None


def seal_and_alert() -> None:
    # The sealer has stored its alarm, and logged it.
    with suppress(Alarm):
        sealing.seal()
    alert()


def _due_to_verify() -> QuerySet[Seal]:
    """A date further off than we ever set counts as due, so that an edit cannot put it off."""
    now = timezone.now()
    furthest = now + timedelta(hours=settings.AUDIT_VERIFY_HOURS) + 2 * VERIFY_LEASE
    return Seal.objects.filter(Q(verify_at__lte=now) | Q(verify_at__gt=furthest))


def progress() -> Progress | None:
    """None unless a verification is due or running. One query, so that it misses neither."""
    alive = RunningVerification.objects.filter(updated_at__gt=timezone.now() - VERIFY_LEASE)
    percent = Subquery(alive.order_by("-pk").values(percent=F("done") * 100 / F("total"))[:1])
    for verify_at, running in Seal.objects.values_list("verify_at", percent):
        if running is not None:
            return Progress(min(running, 99))
        if verify_at <= timezone.now():
            return Progress(None)
    return None


def request_verification(user_id: int | None) -> bool:
    """Make a verification due now. Returns False if one is running already."""
    if (now := progress()) and now.percent is not None:
        return False
    access_log.record(user_id, "verification_requested")
    Seal.objects.update_or_create(pk=1, defaults={"verify_at": timezone.now()})
    return True


def verify_if_due() -> None:
    # Read first, since on SQLite even an update that matches nothing waits for other writers.
    if not _due_to_verify().exists():
        return
    total = Entry.objects.count() + Leaf.objects.count()
    with transaction.atomic():
        if not _due_to_verify().update(verify_at=timezone.now() + VERIFY_LEASE):
            return
        RunningVerification.objects.all().delete()
        running = RunningVerification.objects.create(total=max(total, 1))
    row = RunningVerification.objects.filter(pk=running.pk)
    try:
        # Before the pass, which may clear a failure that nobody has been told of yet.
        alert()
        check = _verify(row)
    finally:
        row.delete()
    if check.fault_count:
        logger.error("Audit log alarm: it does not verify. %s", check.first_faults[0])
    alert()
    thinning.thin_out(check)


def _verify(row: QuerySet[RunningVerification]) -> Verification:
    resumed = renewed = time.monotonic()

    def rest(steps: int) -> None:
        nonlocal resumed, renewed
        if time.monotonic() - renewed > VERIFY_LEASE.total_seconds() / 4:
            Seal.objects.update(verify_at=timezone.now() + VERIFY_LEASE)
            renewed = time.monotonic()
        row.update(done=F("done") + steps, updated_at=timezone.now())
        release_connection()
        time.sleep(min((time.monotonic() - resumed) * REST_FOR_WORK, 5))
        resumed = time.monotonic()

    check = Verification(rest)
    check.run()
    check.save_result()
    return check


def alert() -> None:
    """Queue an email about a standing alarm, from one worker and not too often."""
    if not (seal := Seal.objects.first()) or not (alarm := alarm_of(seal)):
        return
    now = timezone.now()
    due = Seal.objects.exclude(alerted_at__gt=now - ALERT_AGAIN, alerted_at__lte=now + CLOCK_MARGIN)
    with transaction.atomic():
        if due.update(alerted_at=now):
            queue_audit_alarm(alarm)


def seal_if_pending() -> None:
    if Pending.objects.exists():
        seal_and_alert()
