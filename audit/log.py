"""Writing and reading streams."""

import io
import json
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import connection, transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from audit import format
from audit.models import Body, Entry, Stream
from audit.sql import prepared

SYSTEM = "system"

_ADD_ENTRY = (
    "INSERT INTO audit_entry (stream_id, seq, header, mac, key_id, at, kind, actor) "
    "VALUES (%s, %s, %s, %s, %s, %s, %s, %s)"
)
_ADD_BODY = "INSERT INTO audit_body (entry_id, salt, content) SELECT id, %s, %s FROM"
_ADD_PENDING = "INSERT INTO audit_pending (entry_id) SELECT id FROM"
_THAT_ENTRY = "audit_entry WHERE stream_id = %s AND seq = %s"
_ADD_ALL = (
    f"WITH entry AS ({_ADD_ENTRY} RETURNING id), body AS ({_ADD_BODY} entry) {_ADD_PENDING} entry"
)
_MOVE_HEAD = "UPDATE audit_stream SET length = %s, head = %s WHERE id = %s"

# Sent in the appending transaction, with the `stream` and its new `records`.
appending = Signal()
# Sent after commit, with the `stream` that grew.
appended = Signal()


@dataclass(frozen=True)
class Record:
    kind: str
    content: dict[str, Any]
    actor: str = SYSTEM
    # Set by `erase` alone.
    erases: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Logged:
    stream: UUID
    seq: int
    at: datetime
    kind: str
    actor: str
    content: dict[str, Any]


@dataclass(frozen=True, slots=True)
class End:
    """Where a stream ends, for as long as this transaction holds it.

    It is kept among the commit hooks, which a rollback drops just as it drops locks and entries.
    """

    stream: UUID
    length: int
    head: str
    grown: bool = False

    def __call__(self) -> None:
        if self.grown:
            appended.send_robust(Stream, stream=self.stream)


def actor_of(user_id: int | None) -> str:
    """Headers are never erased, so they name a person by an opaque id."""
    return f"user:{user_id}" if user_id else SYSTEM


def user_id_of(actor: str) -> int | None:
    return int(actor.removeprefix("user:")) if actor.startswith("user:") else None


def system_stream(name: str) -> UUID:
    return Stream.objects.exclude(name="").get_or_create(name=name)[0].id


def new_stream() -> UUID:
    """Call it in a transaction, which then holds the stream."""
    prepared.insert(stream := Stream())
    transaction.on_commit(End(stream.id, 0, ""))
    return stream.id


def lock(stream_id: UUID) -> End:
    """Hold the stream until the transaction ends. It comes before every other lock."""
    for _, hook, _ in reversed(transaction.get_connection().run_on_commit):
        if type(hook) is End and hook.stream == stream_id:
            return hook
    if not (found := _locked(stream_id)):
        raise Stream.DoesNotExist(stream_id)
    transaction.on_commit(end := End(*found[0]))
    return end


@prepared.query
def _locked(stream_id: UUID) -> QuerySet[Stream, tuple[UUID, int, str]]:
    stream = Stream.objects.select_for_update(no_key=True).filter(id=stream_id)
    return stream.values_list("id", "length", "head")


def record(stream_id: UUID, kind: str, content: dict[str, Any], actor: str = SYSTEM) -> None:
    append(stream_id, Record(kind, content, actor))


def append(stream_id: UUID, *records: Record) -> None:
    """Add entries in the caller's transaction, so that they stand or fall with its change."""
    with transaction.atomic(savepoint=False):
        end, rows = lock(stream_id), []
        salts = io.BytesIO(secrets.token_bytes(format.SALT_BYTES * len(records)))
        for item in records:
            end, row = _extend(end, item, salts.read(format.SALT_BYTES))
            rows.append(row)
        _insert(rows)
        prepared.write(_MOVE_HEAD, [(end.length, end.head, end.stream)])
        transaction.on_commit(end)
        appending.send(Stream, stream=stream_id, records=records)


def erase(
    stream_id: UUID, seqs: Iterable[int], content: dict[str, Any], actor: str = SYSTEM
) -> int:
    """Delete these entries' content and record that, in the caller's transaction.

    The new entry names only content that was still there, so it cannot cover up an earlier loss.
    Returns how many entries that is.
    """
    with transaction.atomic(savepoint=False):
        lock(stream_id)
        bodies = Body.objects.filter(entry__stream_id=stream_id)
        held = dict(bodies.values_list("entry__seq", "entry_id"))
        named = tuple(sorted(held.keys() & set(seqs)))
        for start in range(0, len(named), 500):
            Body.objects.filter(pk__in=[held[seq] for seq in named[start : start + 500]]).delete()
        append(stream_id, Record(format.ERASED, content, actor, named))
    return len(named)


def _extend(end: End, item: Record, salt: bytes) -> tuple[End, tuple[Any, ...]]:
    key, seq, at = settings.AUDIT_MAC_KEYS[-1], end.length + 1, timezone.now()
    content = format.encode_content(item.content)
    header = format.encode_header(
        stream=end.stream,
        seq=seq,
        prev=end.head or None,
        at=at,
        kind=item.kind,
        actor=item.actor,
        body=format.commitment(salt, content),
        erases=item.erases,
    )
    leaf = format.leaf_hash(header)
    signed = header, format.mac(key, leaf), format.key_id(key)
    row = end.stream, seq, *signed, at, item.kind, item.actor, salt, content
    return End(end.stream, seq, leaf.hex(), grown=True), row


def _insert(rows: list[tuple[Any, ...]]) -> None:
    if connection.vendor == "postgresql":
        prepared.write(_ADD_ALL, rows)
        return
    prepared.write(_ADD_ENTRY, [row[:-2] for row in rows])
    prepared.write(f"{_ADD_BODY} {_THAT_ENTRY}", [row[-2:] + row[:2] for row in rows])
    prepared.write(f"{_ADD_PENDING} {_THAT_ENTRY}", [row[:2] for row in rows])


def read(*stream_ids: UUID) -> list[Logged]:
    if len(stream_ids) == 1:
        return [_logged(*row) for row in _entries_of(stream_ids[0])]
    entries = Entry.objects.filter(stream_id__in=stream_ids).order_by("stream_id", "seq")
    return [_logged(*row) for row in _with_content(entries)]


@prepared.query
def _entries_of(stream_id: UUID) -> QuerySet[Entry, tuple[Any, ...]]:
    return _with_content(Entry.objects.filter(stream=stream_id).order_by("seq"))


def scan(kind: str) -> Iterator[Logged]:
    """Every entry of one kind, oldest first, in flat memory."""
    entries = _with_content(Entry.objects.filter(kind=kind).order_by("at"))
    return (_logged(*row) for row in entries.iterator())


def _with_content(entries: QuerySet[Entry]) -> QuerySet[Entry, tuple[Any, ...]]:
    return entries.filter(body__isnull=False).values_list(
        "stream_id", "seq", "at", "kind", "actor", "body__content"
    )


def _logged(stream: UUID, seq: int, at: datetime, kind: str, actor: str, content: str) -> Logged:
    return Logged(stream, seq, at, kind, actor, json.loads(content))
