"""Checking the log against the keys and the checkpoints, which are kept outside the database.

It uses short queries and takes no lock, so it can run while the product does.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import filterfalse, groupby, takewhile
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q
from django.utils import timezone
from django.utils.module_loading import import_string

from audit import failures, format, keys, merkle, missing_checkpoints, publishing, sealing, tree
from audit.chains import PUT_BACK, Chain, Fault, parse_object
from audit.checkpoints import Checkpoint
from audit.models import Body, Entry, Leaf, Seal, Stream
from audit.publishing import Alarm, Listed
from audit.rows import Forged, Row, alarm_if_unreadable, genuine_header, paged_rows

STREAMS_AT_ONCE = 100
LEAVES_AT_ONCE = 2000
COLUMNS = ("body__salt", "body__content", "leaf__index", "pending")
FAULTS_KEPT = 1000
DELETED = "the entry was sealed and has been deleted"


class Verification:
    """One pass over the whole log. The counts are final once `faults` is exhausted."""

    def __init__(
        self, progress: Callable[[int], None] = lambda steps: None, held: Checkpoint | None = None
    ) -> None:
        """`progress` is called with the number of entries or leaves in each batch checked.

        `held` is a copy of a checkpoint that was kept elsewhere, which the log must also match.
        """
        self.progress, self.held = progress, held
        self.entries = self.streams = self.unsealed = 0
        self.checkpoint = tree.NOTHING_SEALED
        self.fault_count = 0
        self.first_faults: list[str] = []
        # The time of the failure that stood when this pass began, which it may clear.
        self._failed_at: datetime | None = None

    def run(self, report: Callable[[Fault], None] = lambda fault: None) -> None:
        """Pass each fault to `report`, count them, and keep the text of the first ones."""
        self._failed_at = Seal.objects.values_list("failed_at", flat=True).first()
        for fault in self.faults():
            if not self.fault_count:
                # At once, since a pass can take minutes and may be stopped.
                failures.remember(str(fault), verify_soon=False)
            report(fault)
            self.fault_count += 1
            if self.fault_count <= FAULTS_KEPT:
                self.first_faults.append(str(fault))

    def save_result(self) -> None:
        """Store what `run` found for the status page, and set the time of the next pass."""
        now = timezone.now()
        Seal.objects.get_or_create(pk=1)
        result = {
            "verified_at": now,
            "verified_entries": self.entries,
            "fault_count": self.fault_count,
            "first_faults": self.first_faults,
            "verify_at": now + timedelta(hours=settings.AUDIT_VERIFY_HOURS),
        }
        if self.fault_count:
            Seal.objects.update(**result)
            return
        unchanged = Seal.objects.filter(failed_at=self._failed_at)
        if not unchanged.update(**result, failed_at=None, failure=None):
            # Another check failed while this pass ran. An entry may have been altered after this
            # pass read it, so the failure stays and a new pass is due now.
            Seal.objects.update(verify_at=now)

    def faults(self) -> Iterator[Fault]:
        yield from _or_alarm(self._streams())
        yield from _or_alarm(self._tree())

    def _streams(self) -> Iterator[Fault]:
        for streams, span in _stream_batches():
            before = self.entries
            yield from self.chains(streams, span)
            yield from _other_tables(span)
            self.progress(self.entries - before)

    def chains(self, streams: Iterable[Stream], span: Q) -> Iterator[Fault]:
        """Check the chains that `span` selects. They may have grown since `streams` was read."""
        unseen, mac_keys = {stream.id: stream for stream in streams}, keys.mac_keys()
        self.streams += len(unseen)
        entries = paged_rows(Entry.objects.filter(span), *COLUMNS)
        for key, group in groupby(entries, lambda pair: pair[0].stream_id):
            if key not in unseen and not Stream.objects.filter(id=key).exists():
                yield Fault(key, None, "its stream was deleted")
            stream = unseen.pop(key) if key in unseen else Stream(id=key)
            yield from self._chain(stream, group, mac_keys)
        for stream in unseen.values():
            yield from self._chain(stream, (), mac_keys)

    def _chain(
        self, stream: Stream, entries: Iterable[tuple[Row, Any]], mac_keys: dict[str, bytes]
    ) -> Iterator[Fault]:
        chain, previous_is_genuine = Chain(stream.id), True
        for row, (salt, content, index, pending) in entries:
            self.entries += 1
            self.unsealed += index is None
            try:
                fields = genuine_header(row, mac_keys)
            except Forged as error:
                yield Fault(stream.id, row.seq, str(error))
                chain.skip(row.seq, str(row.header))
                previous_is_genuine = False
                continue
            if not previous_is_genuine:
                # The previous entry was reported as forged. Do not report its broken link too.
                chain.head, previous_is_genuine = fields["prev"], True
            body = (None, None) if content is None else (tree.as_bytes(salt), str(content))
            yield from filterfalse(_erased_meanwhile, chain.follow(row.header, fields, *body))
            if index is None and pending is None:
                yield Fault(stream.id, row.seq, "it is neither sealed nor waiting to be")
            if row.seq == stream.length and chain.head != stream.head:
                yield Fault(stream.id, row.seq, "it is not the entry that the chain ended with")
        yield from chain.end()
        if chain.seq < stream.length:
            yield Fault(stream.id, chain.seq + 1, "the chain is cut off here")

    def _tree(self) -> Iterator[Fault]:
        published = publishing.newest()
        signed = self.checkpoint = tree.signed_checkpoint(Seal.objects.first())
        yield from _rebuild(signed.size, self._checkpoints(signed), self.progress)
        # A sealer may have added leaves since, but only together with a new note.
        beyond = Leaf.objects.exclude(index__range=(0, signed.size - 1))
        if beyond.exists() and tree.signed_checkpoint(Seal.objects.first()) == signed:
            yield Fault(None, None, f"The tree has leaves beyond the {signed.size:,} signed.")
        for outside in (published, self.held):
            tree.check_against(signed, outside)
        missing_checkpoints.check_store()

    def _checkpoints(self, signed: Checkpoint) -> Iterator[Listed]:
        """Every checkpoint that the rebuilt tree must match, smallest first."""
        limits = {restore["kept_era"]: restore["kept"] for restore in restores()}
        limits[signed.era] = signed.size
        checkpoints = [_up_to(limit, publishing.listed(era)) for era, limit in limits.items()]
        if (held := self.held) and held.size <= limits.get(held.era, 0):
            checkpoints.append([Listed(held.size, held.root, "that was given")])
        elif held and held.era < signed.era:
            raise Alarm("The checkpoint that was given covers entries that a restore has lost.")
        own = [Listed(signed.size, signed.root, "in the database")] if signed.size else []
        return heapq.merge(*checkpoints, own)


def _or_alarm(faults: Iterator[Fault]) -> Iterator[Fault]:
    """Pass the faults on, and end with one more if the check could not be finished."""
    try:
        with alarm_if_unreadable():
            yield from faults
    except Alarm as alarm:
        yield Fault(None, None, str(alarm))


def _other_tables(span: Q) -> Iterator[Fault]:
    """Compare the rows that the product keeps beside the log with these streams' entries."""
    for name in settings.AUDIT_CHECKS:
        yield from import_string(name)(span)


def _erased_meanwhile(fault: Fault) -> bool:
    """An erasure that commits between two pages of a stream looks like content put back."""
    if fault.problem != PUT_BACK or fault.seq is None:
        return False
    return not Body.objects.filter(entry__stream=fault.stream, entry__seq=fault.seq).exists()


def _up_to(size: int, checkpoints: Iterable[Listed]) -> Iterable[Listed]:
    return takewhile(lambda checkpoint: checkpoint.size <= size, checkpoints)


def restores() -> list[dict[str, Any]]:
    """The content and time of each recorded restore, oldest first."""
    entries = Entry.objects.filter(kind=sealing.RESTORED)
    recorded = entries.order_by("at").values_list("at", "body__content")
    contents = [(at, parse_object(content or "") or {}) for at, content in recorded]
    # Skip content that was tampered with. The check of its chain reports it.
    numbers = ("kept_era", "kept", "lost")
    return [{**c, "at": at} for at, c in contents if all(type(c.get(n)) is int for n in numbers)]


def _stream_batches() -> Iterator[tuple[list[Stream], Q]]:
    """Yield batches of streams, each with a filter on a range of `stream_id`.

    The ranges cover every id, so entries whose stream row was deleted are checked too.
    """
    streams, after = Stream.objects.order_by("id"), Q()
    batch = list(streams[:STREAMS_AT_ONCE])
    while len(batch) == STREAMS_AT_ONCE:
        last = batch[-1].id
        yield batch, after & Q(stream_id__lte=last)
        batch, after = list(streams.filter(id__gt=last)[:STREAMS_AT_ONCE]), Q(stream_id__gt=last)
    yield batch, after


def _rebuild(
    size: int, checkpoints: Iterator[Listed], progress: Callable[[int], None]
) -> Iterator[Fault]:
    """Rebuild the tree from the headers, and report the first checkpoint that it contradicts."""
    rebuilt, checkpoint, intact = merkle.Tree(), next(checkpoints, None), True
    expected, after = 0, (None, None)
    for index, stream, seq, stored, header in _leaves(size, progress):
        if index > expected:
            yield _missing_leaves(expected, index, after)
            intact = False
        expected, after, stored = index + 1, (stream, seq), tree.as_bytes(stored)
        leaf = stored[: merkle.HASH_BYTES]
        if header is None:
            yield Fault(stream, seq, DELETED)
        elif format.leaf_hash(str(header)) != leaf:
            yield Fault(stream, seq, "it is not the entry that was sealed in its place")
        if intact and rebuilt.add(leaf) != stored:
            yield Fault(stream, seq, f"the tree was changed at or before its leaf, {index}")
            intact = False
        while intact and checkpoint and checkpoint.size <= rebuilt.size:
            if checkpoint.root != rebuilt.root:
                problem = f"the log up to here contradicts the checkpoint {checkpoint.path}"
                yield Fault(stream, seq, problem)
                intact = False
            checkpoint = next(checkpoints, None)
    if expected < size:
        yield _missing_leaves(expected, size, after)


def _leaves(size: int, progress: Callable[[int], None]) -> Iterator[tuple[Any, ...]]:
    for start in range(0, size, LEAVES_AT_ONCE):
        end = min(start + LEAVES_AT_ONCE, size)
        leaves = Leaf.objects.filter(index__gte=start, index__lt=end).order_by("index")
        yield from leaves.values_list("index", "stream", "seq", "hashes", "entry__header")
        progress(end - start)


def _missing_leaves(start: int, end: int, after: tuple[UUID | None, int | None]) -> Fault:
    problem = f"Sealed entries have vanished with their leaves: {end - start:,}, from leaf {start}."
    if after[0]:
        problem += f" They were sealed just after conversation {after[0]}, entry {after[1]}."
    return Fault(None, None, problem)


@dataclass(frozen=True)
class Standing:
    faults: list[Fault]
    unsealed: int
    # Those of the faults that are in the stream's own entries, and not in a row beside them.
    in_chain: list[Fault]

    @property
    def state(self) -> str:
        return "broken" if self.faults else "unsealed" if self.unsealed else "verified"


def standing(stream_id: UUID) -> Standing:
    """Check one stream, and the rows that belong to it. A fault is remembered for the status."""
    check = Verification()
    in_chain = list(_or_alarm(_proven_chain(stream_id, check)))
    faults = [*in_chain, *_or_alarm(_other_tables(Q(stream_id=stream_id)))]
    if faults:
        failures.remember(str(faults[0]))
    return Standing(faults, check.unsealed, in_chain)


def _proven_chain(stream_id: UUID, check: Verification) -> Iterator[Fault]:
    """Check one stream's chain, and prove its last sealed entry against the signed checkpoint."""
    yield from check.chains(Stream.objects.filter(id=stream_id), Q(stream_id=stream_id))
    deleted = Leaf.objects.filter(stream=stream_id, entry__header__isnull=True).order_by("seq")
    yield from (Fault(stream_id, leaf.seq, DELETED) for leaf in deleted)
    sealed = Entry.objects.filter(stream=stream_id, leaf__isnull=False).order_by("-seq")
    for seq, header, index in sealed.values_list("seq", "header", "leaf__index")[:1]:
        if not _is_proven(index, format.leaf_hash(str(header))):
            yield Fault(stream_id, seq, "no signed checkpoint proves it")


def _is_proven(index: int, leaf: bytes) -> bool:
    try:
        signed = tree.signed_checkpoint(Seal.objects.first())
    except Alarm:
        return False
    return merkle.includes(signed.size, signed.root, index, leaf, tree.prove(index, signed).hashes)
