"""Deleting most old checkpoints from a local folder. A later one proves all that they proved."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, timedelta
from itertools import islice, pairwise, takewhile
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from audit import checkpoints, log, missing_checkpoints, publishing, sealing
from audit.health import alarm_of
from audit.models import Leaf, Seal
from audit.publishing import Alarm, Listed
from audit.verification import Verification

logger = logging.getLogger(__name__)

THINNED = "log.checkpoints_thinned"
# However old they are. A backup that lost no entries may expect one from just before the newest.
NEWEST_KEPT = 100
BATCH = 500


def thin_out(check: Verification) -> int:
    """Keep the last checkpoint of each old day. Returns how many files were deleted.

    It takes a finished verification, because a checkpoint that contradicts the log is evidence.
    """
    seal, deleted = Seal.objects.first(), 0
    if check.fault_count or not seal or alarm_of(seal):
        return 0
    try:
        if not (folder := publishing.local_folder()):
            return 0
        for path in _spare(folder, check.checkpoint):
            path.unlink()
            deleted += 1
            # This fails unless the folder is now empty.
            with suppress(OSError):
                path.parent.rmdir()
    except (OSError, Alarm) as error:
        logger.warning("Old checkpoints could not be thinned out: %s", error)
    if deleted:
        content = {"files": deleted, "store": settings.AUDIT_CHECKPOINTS}
        log.record(log.system_stream(sealing.STREAM), THINNED, content)
    return deleted


def _spare(folder: Path, verified: checkpoints.Checkpoint) -> Iterator[Path]:
    """Each old file that is followed by another old one of the same day."""
    cutoff = (timezone.now() - timedelta(days=settings.AUDIT_CHECKPOINT_DAYS)).timestamp()
    listed = takewhile(lambda each: each.size <= verified.size, publishing.listed(verified.era))
    expected = _expected_paths()
    for (this, day), (following, next_day) in pairwise(_with_days(_without_newest(listed))):
        if day and day == next_day and this.path not in expected:
            written = ((folder / each.path).stat().st_mtime for each in (this, following))
            if max(written) < cutoff:
                yield folder / this.path


def _expected_paths() -> set[str]:
    """The file that the database looks for, and those that a backup taken in an alarm would."""
    alarms = log.scan(missing_checkpoints.MISSING)
    notes = [missing_checkpoints.expected().note, *(e.content["checkpoint"] for e in alarms)]
    return {publishing.path_of(checkpoints.parse_unverified(note)) for note in notes if note}


def _without_newest(listed: Iterable[Listed]) -> Iterator[Listed]:
    newest: deque[Listed] = deque()
    for each in listed:
        newest.append(each)
        if len(newest) > NEWEST_KEPT:
            yield newest.popleft()


def _with_days(listed: Iterator[Listed]) -> Iterator[tuple[Listed, date | None]]:
    """The day of the last entry covered, since copying a folder changes its files' times."""
    while batch := list(islice(listed, BATCH)):
        leaves = Leaf.objects.filter(index__in=[each.size - 1 for each in batch])
        days = {
            index + 1: at and at.date() for index, at in leaves.values_list("index", "entry__at")
        }
        yield from ((each, days.get(each.size)) for each in batch)
