"""The overview's daily totals, kept up by following the log.

A refund never waits for them. Workers catch up every few seconds, and the page does the rest.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from audit.models import Entry, Leaf, Pending, Stream
from audit.sql.pool import release_connection
from support_agent.console import counting
from support_agent.console.models import CountedSoFar, DayCounts, StreamCounts

INTERVAL_SECONDS = 10
# On SQLite every other writer waits for a batch, so it is kept short.
BATCH = 500
LEAVES = 2000
BATCHES_FOR_A_PAGE = 10


def current(first: date, last: date) -> tuple[dict[date, dict[str, int]], bool]:
    """The totals of those days, and whether they are complete."""
    complete = any(_count_batch() for _ in range(BATCHES_FOR_A_PAGE))
    days = DayCounts.objects.filter(day__range=(first, last))
    return dict(days.values_list("day", "counts")), complete


def catch_up() -> None:
    began = time.monotonic()
    while not _count_batch():
        # Counting a whole history shares its process with customers' turns.
        release_connection()
        time.sleep(time.monotonic() - began)
        began = time.monotonic()


@transaction.atomic
def _count_batch() -> bool:
    """Returns whether that was all."""
    so_far = CountedSoFar.objects.select_for_update().get_or_create(pk=1)[0]
    if so_far.time_zone != (zone := timezone.get_default_timezone_name()):
        StreamCounts.objects.all().delete()
        DayCounts.objects.all().delete()
        so_far.time_zone, so_far.leaves = zone, 0
        so_far.save()

    # Entries' ids are handed out before commit, so only leaves can be followed by number. The
    # unsealed are read first, or one that is sealed between the two reads would be in neither.
    unsealed = Entry.objects.filter(pk__in=Pending.objects.values("pk"))
    grown = _grown(Stream.objects.filter(pk__in=unsealed.values("stream")))
    leaves = Leaf.objects.filter(pk__gte=so_far.leaves).order_by("pk")
    sealed = dict(leaves.values_list("pk", "stream")[:LEAVES])
    grown |= _grown(Stream.objects.filter(pk__in=set(sealed.values())))
    if grown:
        _recount(grown)
    if len(grown) >= BATCH:
        return False
    if sealed:
        CountedSoFar.objects.update(leaves=max(sealed) + 1)
    return len(sealed) < LEAVES


def _grown(streams: QuerySet[Stream]) -> dict[UUID, int]:
    """Those with entries that were not there at their last count, and their lengths."""
    stale = streams.filter(name="").exclude(length=Coalesce("counts__length", 0))
    return dict(stale.values_list("pk", "length")[:BATCH])


def _recount(lengths: dict[UUID, int]) -> None:
    """The lengths were read before the rows are, so a change in between is counted again."""
    before = StreamCounts.objects.filter(pk__in=lengths).values_list("counts", flat=True)
    now = counting.count(lengths.keys())
    _move_totals(before, now.values())
    StreamCounts.objects.bulk_create(
        [StreamCounts(stream_id=key, length=lengths[key], counts=now[key]) for key in now],
        update_conflicts=True,
        unique_fields=["stream"],
        update_fields=["length", "counts"],
    )


def _move_totals(before: Iterable[counting.Counts], now: Iterable[counting.Counts]) -> None:
    days: dict[str, Counter[str]] = defaultdict(Counter)
    for change, streams in ((Counter.subtract, before), (Counter.update, now)):
        for counts in streams:
            for day, amounts in counts.items():
                change(days[day], amounts)
    for stored in DayCounts.objects.filter(day__in=days):
        days[stored.day.isoformat()].update(stored.counts)
    DayCounts.objects.bulk_create(
        [DayCounts(day=day, counts=+counts) for day, counts in days.items()],
        update_conflicts=True,
        unique_fields=["day"],
        update_fields=["counts"],
    )
