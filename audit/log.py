"""Writing and reading streams."""

import json
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from audit import format, prepared
from audit.models import Body, Entry, Stream

SYSTEM = "system"

# Plain SQL, so that a whole append is one trip to the database.
_THAT_ENTRY = "FROM audit_entry WHERE stream_id = %s AND seq = %s"
_ADD_ENTRY = (
    "INSERT INTO audit_entry (stream_id, seq, header, mac, key_id, at, kind, actor) "
    "VALUES (%s, %s, %s, %s, %s, %s, %s, %s)"
)
_ADD_BODY = f"INSERT INTO audit_body (entry_id, salt, content) SELECT id, %s, %s {_THAT_ENTRY}"
_ADD_PENDING = f"INSERT INTO audit_pending (entry_id) SELECT id {_THAT_ENTRY}"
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


def actor_of(user_id: int | None) -> str:
    """Headers are never erased, so they name a person by an opaque id."""
    return f"user:{user_id}" if user_id else SYSTEM


def user_id_of(actor: str) -> int | None:
    return int(actor.removeprefix("user:")) if actor.startswith("user:") else None


def system_stream(name: str) -> UUID:
    return Stream.objects.exclude(name="").get_or_create(name=name)[0].id


def lock(stream_id: UUID) -> Stream:
    """Hold the stream until the transaction ends. It comes before every other lock."""
    if not (found := _locked(stream_id)):
        raise Stream.DoesNotExist(stream_id)
    return found[0]


@prepared.query
def _locked(stream_id: UUID) -> QuerySet[Stream]:
    return Stream.objects.select_for_update(no_key=True).filter(id=stream_id).only("length", "head")


def record(stream_id: UUID, kind: str, content: dict[str, Any], actor: str = SYSTEM) -> None:
    append(stream_id, Record(kind, content, actor))


def append(stream_id: UUID, *records: Record) -> None:
    """Add entries in the caller's transaction, so that they stand or fall with its change."""
    with transaction.atomic(savepoint=False):
        stream = lock(stream_id)
        statements = [statement for item in records for statement in _extend(stream, item)]
        prepared.together(*statements, (_MOVE_HEAD, [stream.length, stream.head, stream.id]))
        appending.send(Stream, stream=stream_id, records=records)
        transaction.on_commit(partial(appended.send_robust, Stream, stream=stream_id))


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


def _extend(stream: Stream, item: Record) -> list[tuple[str, list[Any]]]:
    key, seq, at = settings.AUDIT_MAC_KEYS[-1], stream.length + 1, timezone.now()
    salt = secrets.token_bytes(format.SALT_BYTES)
    content = format.encode_content(item.content)
    header = format.encode_header(
        stream=stream.id,
        seq=seq,
        prev=stream.head or None,
        at=at,
        kind=item.kind,
        actor=item.actor,
        body=format.commitment(salt, content),
        erases=item.erases,
    )
    leaf = format.leaf_hash(header)
    stream.length, stream.head = seq, leaf.hex()
    signed = header, format.mac(key, leaf), format.key_id(key)
    return [
        (_ADD_ENTRY, [stream.id, seq, *signed, at, item.kind, item.actor]),
        (_ADD_BODY, [salt, content, stream.id, seq]),
        (_ADD_PENDING, [stream.id, seq]),
    ]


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
