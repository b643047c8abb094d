"""An index that tells the erasure preview which parts of the large tables it need not read.

Each block of consecutive rows has a Bloom filter of keyed hashes of its words. A filter may claim a
word that is not there, but never denies one that is. Rows with no filter are always read. An
erasure itself reads everything, so that it never depends on this table.
"""

import hashlib
import re
import struct
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice, pairwise
from typing import Any, NamedTuple

from django.conf import settings
from django.db import transaction
from django.db.models import F, Model, Q, QuerySet
from django.utils import timezone

from audit.format import key_id
from audit.log import Logged
from audit.models import Body
from orders.names import cases
from support_agent.mail.models import Received
from support_agent.privacy.models import WordFilter
from support_agent.privacy.text_search import unescaped
from support_agent.webhooks.models import Delivery

# Stored filters depend on BLOCK, HASHES and `terms`. A change to one needs them all deleted.
BLOCK = 500
HASHES = struct.Struct("<8I")
BYTES_PER_TERM = 3
# Ids are handed out before commit, so a block waits until no transaction can still add to it.
SETTLED = timedelta(hours=1)
BLOCKS_PER_RUN = 20
# Each range is a condition in a query, and SQLite limits those.
MAX_RANGES = 200
# A search that ignores case takes these for ASCII letters.
LIKE_ASCII = str.maketrans("İıſ\u212a", "iisk")
ASCII_WORD = re.compile("[A-Za-z0-9]+")
OTHER_SCRIPT = re.compile(r"[^\x00-\x7f]{2,}")


class Source(NamedTuple):
    name: str
    model: type[Model]
    column: str
    time: str
    # Rows whose text a worker may still change.
    unfinished: Q = Q(pk__in=[])

    @property
    def rows(self) -> QuerySet[Any]:
        return QuerySet(self.model)

    @property
    def label(self) -> str:
        """A filter that was made with another key would deny every word, so it is not used."""
        return f"{self.name}:{key_id(settings.ERASURE_KEYS[0])[:8]}"


LOG = Source("log", Body, "content", "entry__at")
DELIVERIES = Source("deliveries", Delivery, "body", "received_at", Q(due_at__isnull=False))
MAIL = Source("mail", Received, "text", "received_at", Q(due_at__isnull=False))


def terms(text: str) -> set[str]:
    """A text that `names.pattern` matches has all the terms of one of the word's `cases`.

    These are its ASCII words, alone and in pairs, and each pair of its other characters, since
    other scripts attach endings to a name.
    """
    if not text.isascii():
        text = text.translate(LIKE_ASCII)
    words = [word.lower() for word in ASCII_WORD.findall(text)]
    found = {*words, *map(" ".join, pairwise(words))}
    for run in () if text.isascii() else OTHER_SCRIPT.findall(text):
        found.update(map("".join, pairwise(run.casefold())))
    return found


def may_hold(source: Source, words: Iterable[str]) -> Q:
    """A filter on `pk` that keeps every row in which one of these words could be."""
    wanted = [list(map(_hashes, each)) for each in {frozenset(terms(w)) for w in cases(words)}]
    filters = WordFilter.objects.filter(source=source.label).order_by("block")
    ranges: list[Q] = []
    start = 0
    for block, bits in filters.values_list("block", "bits").iterator(200):
        if not _claims_any(bytes(bits), wanted) and len(ranges) < MAX_RANGES:
            if start < block:
                ranges.append(Q(pk__gte=start * BLOCK, pk__lt=block * BLOCK))
            start = block + 1
    # With an upper bound, SQLite takes the last range for a small one too.
    return Q(*ranges, Q(pk__gte=start * BLOCK, pk__lt=2**62), _connector=Q.OR)


def _claims_any(bits: bytes, wanted: list[list[tuple[int, ...]]]) -> bool:
    size = len(bits)
    return any(
        all(bits[(h >> 3) % size] >> (h & 7) & 1 for hashes in word for h in hashes)
        for word in wanted
    )


def _hashes(term: str) -> tuple[int, ...]:
    data, key = term.encode("utf-8", "replace"), settings.ERASURE_KEYS[0][:64]
    return HASHES.unpack(hashlib.blake2b(data, key=key, digest_size=HASHES.size).digest())


def build() -> int:
    """Make some of the filters that are missing, and return how many. Workers call it often."""
    sources = (LOG, DELIVERIES, MAIL)
    return sum(_build(s, block) for s in sources for block in islice(_missing(s), BLOCKS_PER_RUN))


def _missing(source: Source) -> Iterator[int]:
    settled = source.rows.filter(**{f"{source.time}__lt": timezone.now() - SETTLED})
    last = settled.order_by("-pk").values_list("pk", flat=True).first() or 0
    made = set(WordFilter.objects.filter(source=source.label).values_list("block", flat=True))
    made |= _blocks_of(source.rows.filter(source.unfinished))
    return (block for block in reversed(range(last // BLOCK)) if block not in made)


def _build(source: Source, block: int) -> bool:
    rows = source.rows.filter(pk__gte=block * BLOCK, pk__lt=(block + 1) * BLOCK)
    rows, found, count = rows.exclude(**{source.column: ""}), set[str](), 0
    for text in map(str, rows.values_list(source.column, flat=True).iterator(50)):
        count += 1
        for reading in {text, unescaped(text)}:
            found |= terms(reading)
    bits = bytearray(BYTES_PER_TERM * len(found) + 1)
    for hashes in map(_hashes, found):
        for h in hashes:
            bits[(h >> 3) % len(bits)] |= 1 << (h & 7)
    made = WordFilter(source=source.label, block=block, bits=bytes(bits))
    WordFilter.objects.bulk_create([made], ignore_conflicts=True)
    if erased_meanwhile := rows.count() != count:
        WordFilter.objects.filter(source=source.label, block=block).delete()
    return not erased_meanwhile


def forget(source: Source, rows: QuerySet[Any]) -> None:
    """Call it before erasing these rows. A filter could confirm a guess at their words."""
    if blocks := _blocks_of(rows):
        # After the commit too, in case a worker has made one from the words in the meantime.
        stale = WordFilter.objects.filter(source__startswith=source.name, block__in=blocks)
        stale.delete()
        transaction.on_commit(stale.delete, robust=True)


def forget_repeated_events(entries: list[Logged], **signal: object) -> None:
    """An event that is run again may blank its own body, if it is about someone who was erased."""
    for entry in entries:
        if entry.kind == "delivery.repeated":
            forget(DELIVERIES, Delivery.objects.filter(pk=entry.content["delivery"]))


def _blocks_of(rows: QuerySet[Any]) -> set[int]:
    return set(rows.order_by().values_list(F("pk") / BLOCK, flat=True).distinct())
