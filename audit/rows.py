"""Entries as they are stored, for the code that has to doubt them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple
from uuid import UUID

from django.db import OperationalError
from django.db.models import QuerySet

from audit import format
from audit.chains import parse_object
from audit.models import Entry
from audit.publishing import Alarm

UNREADABLE_TIME = datetime.fromtimestamp(0, UTC)


class Row(NamedTuple):
    id: int
    stream_id: UUID
    seq: int
    at: datetime | None
    kind: str
    actor: str
    header: str
    mac: str
    key_id: str


class Stored(NamedTuple):
    """An entry for showing to people, even if it is erased or has been tampered with."""

    stream: UUID
    seq: int
    at: datetime
    kind: str
    actor: str
    header: str
    # None once it is erased.
    text: str | None
    # None too if the text is no longer a JSON object.
    content: dict[str, Any] | None


class Forged(Exception):
    """A row that this installation did not write as it stands."""


@contextmanager
def distrusting() -> Iterator[None]:
    """SQLite takes any value in any column. Planting one must not stop a check in silence."""
    try:
        yield
    except (ValueError, TypeError, AttributeError, OverflowError, OperationalError) as error:
        if isinstance(error, OperationalError) and "decode" not in str(error):
            raise
        # The error's own words could quote a customer's.
        raise Alarm(f"A row holds a value that cannot be read ({type(error).__name__}).") from error


def rows(entries: QuerySet[Entry], *more: str) -> Iterator[tuple[Row, tuple[Any, ...]]]:
    """Each entry with the further columns that are named, from one query and in flat memory."""
    width = len(Row._fields)
    for values in entries.values_list(*Row._fields, *more).iterator(chunk_size=500):
        yield Row(*values[:width]), values[width:]


def stored(entries: QuerySet[Entry]) -> Iterator[Stored]:
    for row, (body,) in rows(entries, "body__content"):
        text, at = None if body is None else str(body), row.at or UNREADABLE_TIME
        content = parse_object(text or "")
        yield Stored(row.stream_id, row.seq, at, row.kind, row.actor, row.header, text, content)


def genuine_header(row: Row, keys: dict[str, bytes]) -> dict[str, Any]:
    """The header's fields, if one of our keys made it and the columns agree. Raises Forged."""
    if row.key_id not in keys:
        raise Forged("its key is not among this installation's audit-mac keys")
    if row.mac != format.mac(keys[row.key_id], format.leaf_hash(str(row.header))):
        raise Forged("the header was changed or forged")
    fields: dict[str, Any] = json.loads(row.header)
    columns = {
        "conversation": str(row.stream_id),
        "seq": row.seq,
        "at": row.at and format.timestamp(row.at),
        "kind": row.kind,
        "actor": row.actor,
    }
    for name, value in columns.items():
        if fields[name] != value:
            raise Forged(f"its {name} differs from the hashed header")
    return fields
