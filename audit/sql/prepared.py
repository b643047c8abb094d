"""Queries that are compiled to SQL once.

The ORM spends several times longer building a statement than the driver spends running it, and a
refund takes about a hundred. So those on its path are written as a function of their values:

    @prepared.query
    def _lines_of(order: int) -> QuerySet[Line]:
        return Line.objects.filter(order=order)

The function runs once, with placeholders, so it cannot branch on its arguments. They are plain
values, never models or lists, and a None matches nothing. No model signal is sent.

What returns nothing may be sent later in its transaction. So catch its errors around an atomic
block, as one must on PostgreSQL anyway.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.transaction import TransactionManagementError

from audit.sql import driver
from audit.sql.compiling import Select, Statement, placeholders, update_statement

Values = ParamSpec("Values")
Row = TypeVar("Row")
# The rows, of one table, and their changes.
Changes = tuple[models.QuerySet[Any], dict[str, Any]]

PLAIN = frozenset({str, int, bool, type(None), UUID, datetime})


def query(build: Callable[Values, models.QuerySet[Any, Row]]) -> Callable[Values, list[Row]]:
    """It may use annotate, values_list and select_related of its own keys, but no prefetch."""

    @cache
    def compiled(count: int) -> Select:
        builder: Any = build
        return Select(builder(*placeholders(count)))

    def run(*values: Any) -> list[Row]:
        database, select = connections[DEFAULT_DB_ALIAS], compiled(len(values))
        if select.locks and not database.in_atomic_block:
            raise TransactionManagementError("A lock outside a transaction holds nothing.")
        rows, _ = driver.read(database, *select.statement.filled(values))
        return [select.load(row, database) for row in rows]

    return run  # type: ignore[return-value]


def update(build: Callable[Values, Changes]) -> Callable[Values, None]:
    def run(*values: Any) -> None:
        sql, filled = _update(build, len(values)).filled(values)
        write(sql, [filled])

    return run  # type: ignore[return-value]


def counted_update(build: Callable[Values, Changes]) -> Callable[Values, int]:
    """A call gives how many rows matched."""

    def run(*values: Any) -> int:
        statement = _update(build, len(values))
        return driver.read(connections[DEFAULT_DB_ALIAS], *statement.filled(values))[1]

    return run  # type: ignore[return-value]


def insert(*rows: models.Model, ignore_conflicts: bool = False) -> None:
    """Add new rows of one model. Unlike `save`, it does not fetch keys that the database makes."""
    if rows:
        database, (sql, fields) = connections[DEFAULT_DB_ALIAS], _insert(type(rows[0]))
        sql += " ON CONFLICT DO NOTHING" if ignore_conflicts else ""
        driver.write(database, sql, [_values(row, fields, database) for row in rows])
    for row in rows:
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS


def save(row: models.Model, *names: str) -> None:
    """Like Model.save, for the named fields or else all."""
    database = connections[DEFAULT_DB_ALIAS]
    if row._state.adding:
        sql, fields = _insert(type(row))
        sql += f' RETURNING "{row._meta.pk.column}"'
        [(row.pk,)], _ = driver.read(database, sql, _values(row, fields, database))
        row._state.adding, row._state.db = False, DEFAULT_DB_ALIAS
    else:
        sql, fields = _save(type(row), names)
        driver.write(database, sql, [_values(row, fields, database)])


def write(sql: str, rows: Sequence[Sequence[Any]]) -> None:
    """Run SQL that returns nothing, once for each row of plain values."""
    driver.write(connections[DEFAULT_DB_ALIAS], sql, rows)


def first(rows: Sequence[Row]) -> Row | None:
    return rows[0] if rows else None


@cache
def _update(build: Callable[..., Changes], count: int) -> Statement:
    return update_statement(*build(*placeholders(count)))


@cache
def _insert(table: type[models.Model]) -> tuple[str, list[Any]]:
    meta = table._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns, marks = ", ".join(f'"{f.column}"' for f in fields), ", ".join(["%s"] * len(fields))
    return f'INSERT INTO "{meta.db_table}" ({columns}) VALUES ({marks})', fields


@cache
def _save(table: type[models.Model], names: tuple[str, ...]) -> tuple[str, list[Any]]:
    meta = table._meta
    fields = [f for f in meta.concrete_fields if (f.name in names if names else f is not meta.pk)]
    changes = ", ".join(f'"{field.column}" = %s' for field in fields)
    sql = f'UPDATE "{meta.db_table}" SET {changes} WHERE "{meta.pk.column}" = %s'
    return sql, [*fields, meta.pk]


def _values(row: models.Model, fields: Sequence[Any], database: Any) -> list[Any]:
    return [
        value
        if type(value := getattr(row, field.attname)) in PLAIN
        and type(field) is not models.JSONField
        else field.get_db_prep_save(value, database)
        for field in fields
    ]
