"""Who may work on a run. A lease is taken by a conditional UPDATE and checked at every commit."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import F, QuerySet
from django.utils import timezone

from audit.sql import prepared
from support_agent.agent.tool import Interrupted
from support_agent.conversations.models import Run

logger = logging.getLogger(__name__)

# A request that kills its worker every time must not take the workers down for ever.
MAX_CRASHES = 3

_held: dict[int, uuid.UUID] = {}


class LeaseLost(Interrupted):
    """Another worker has the run now, or a person stopped it."""


class LastTry(Exception):
    """The run is due, but may only be claimed `alone`."""


def claim(conversation_id: uuid.UUID, *, alone: bool = False) -> Run | None:
    """The conversation's oldest open run, if it is due and nobody else takes it first."""
    if not (run := prepared.first(_oldest_open(conversation_id))):
        return None
    run.crashes += bool(run.lease)
    if run.crashes == MAX_CRASHES and not alone and run.due_at and run.due_at <= timezone.now():
        raise LastTry
    run.lease, was_due_at = uuid.uuid4(), run.due_at
    # Every change to an open run moves its due time, so an equal one shows that it is as read.
    taken = _take(run.pk, was_due_at, timezone.now(), run.lease, _expiry(), run.crashes)
    return run if taken else None


def fence(run: Run, input_tokens: int = 0, output_tokens: int = 0, *, over: bool = False) -> None:
    """Call it in each transaction that the run commits. The UPDATE holds off any other claim."""
    lease, due_at = (None, None) if over else (run.lease, _expiry())
    if not _carry_on(run.pk, run.lease, lease, due_at, input_tokens, output_tokens):
        raise LeaseLost


def postpone(run: Run, seconds: float) -> None:
    if not _carry_on(run.pk, run.lease, None, timezone.now() + timedelta(seconds=seconds), 0, 0):
        raise LeaseLost


@contextmanager
def renewing(run: Run) -> Iterator[None]:
    """Keep the lease while a model or a gateway takes its time."""
    assert run.lease
    _start_keeper()
    _held[run.pk] = run.lease
    try:
        yield
    finally:
        if _held.get(run.pk) == run.lease:
            del _held[run.pk]


@prepared.query
def _oldest_open(conversation_id: uuid.UUID) -> QuerySet[Run]:
    open_runs = Run.objects.open().filter(conversation=conversation_id)
    return open_runs.select_related("conversation__prompt", "conversation__customer")[:1]


@prepared.counted_update
def _take(
    key: int, was_due_at: Any, now: datetime, lease: uuid.UUID, until: datetime, crashes: int
) -> tuple[QuerySet[Run], dict[str, Any]]:
    due = Run.objects.filter(pk=key, due_at=was_due_at, due_at__lte=now)
    return due, {"lease": lease, "due_at": until, "crashes": crashes}


@prepared.counted_update
def _carry_on(
    key: int, held: Any, lease: Any, due_at: Any, input_tokens: int, output_tokens: int
) -> tuple[QuerySet[Run], dict[str, Any]]:
    return Run.objects.filter(pk=key, lease=held), {
        "started": True,
        "lease": lease,
        "due_at": due_at,
        "input_tokens": F("input_tokens") + input_tokens,
        "output_tokens": F("output_tokens") + output_tokens,
    }


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)


@cache
def _start_keeper() -> None:
    threading.Thread(target=_keep, name="leases", daemon=True).start()


def _keep() -> None:
    renewed = time.monotonic()
    while True:
        time.sleep(0.1)
        held = _held.copy()
        if held and time.monotonic() - renewed < settings.LEASE_SECONDS / 3:
            continue
        renewed = time.monotonic()
        if not held:
            continue
        try:
            Run.objects.filter(pk__in=held, lease__in=held.values()).update(due_at=_expiry())
        except DatabaseError:
            logger.exception("Leases could not be renewed")
        finally:
            connection.close()
