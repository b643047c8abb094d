"""Running the statements of `prepared`, by the backend's own short way if it has one."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any
from uuid import UUID


def read(database: Any, sql: str, values: Sequence[Any]) -> tuple[list[Any], int]:
    """Its rows, and how many it matched."""
    if _has_short_way(database):
        return database.read(sql, values)  # type: ignore[no-any-return]
    with database.cursor() as cursor:
        cursor.execute(sql, [_adapt(value, database) for value in values])
        return cursor.fetchall() if cursor.description else [], cursor.rowcount


def write(database: Any, sql: str, rows: Sequence[Sequence[Any]]) -> None:
    """Once for each row of values. In a transaction, an error may come as late as the commit."""
    if rows and _has_short_way(database):
        database.write(sql, rows)
    elif rows:
        with database.cursor() as cursor:
            cursor.executemany(sql, [[_adapt(value, database) for value in row] for row in rows])


def _has_short_way(database: Any) -> bool:
    return hasattr(database, "write") and not database.force_debug_cursor


def _adapt(value: Any, database: Any) -> Any:
    if isinstance(value, UUID) and not database.features.has_native_uuid_field:
        return value.hex
    if isinstance(value, datetime):
        return database.ops.adapt_datetimefield_value(value)
    return database.ops.adapt_datefield_value(value) if isinstance(value, date) else value
