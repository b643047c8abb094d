"""Queries that are compiled to SQL once.

The ORM spends several times longer building a statement than the driver spends running it, and a
refund takes about a hundred. So those on its path are written as a function of their values:

    @prepared.query
    def _lines_of(order: int) -> QuerySet[Line]:
        return Line.objects.filter(order=order)

The function runs once, with placeholders, so it cannot branch on its arguments. They are plain
values, never models or lists, and a None matches nothing. No model signal is sent.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections, models
from django.db.models import query as iterables
from django.db.models.sql import UpdateQuery
from django.db.transaction import TransactionManagementError

from audit import driver

Values = ParamSpec("Values")
Row = TypeVar("Row")


def query(build: Callable[Values, models.QuerySet[Any, Row]]) -> Callable[Values, list[Row]]:
    """It may use select_related, annotate, values and values_list, but not prefetch_related."""

    @cache
    def compiled(vendor: str, count: int) -> _Select:
        builder: Any = build
        return _Select(builder(*map(_Placeholder, range(count))))

    def run(*values: Any) -> list[Row]:
        database = connections[DEFAULT_DB_ALIAS]
        return compiled(database.vendor, len(values)).rows(database, values)

    return run  # type: ignore[return-value]


def update(
    build: Callable[Values, tuple[models.QuerySet[Any], dict[str, Any]]],
) -> Callable[Values, int]:
    """`build` gives the rows, of one table, and their changes. A call gives how many matched."""

    @cache
    def compiled(vendor: str, count: int) -> _Statement:
        builder: Any = build
        rows, changes = builder(*map(_Placeholder, range(count)))
        statement = rows.query.chain(UpdateQuery)
        statement.add_update_values(changes)
        return _Statement(*statement.get_compiler(DEFAULT_DB_ALIAS).as_sql())

    def run(*values: Any) -> int:
        database = connections[DEFAULT_DB_ALIAS]
        return compiled(database.vendor, len(values)).execute(database, values).matched

    return run  # type: ignore[return-value]


def insert(*rows: models.Model, ignore_conflicts: bool = False) -> None:
    """Add new rows of one model. Each gets its key, unless conflicts are ignored."""
    if not rows:
        return
    database, meta = connections[DEFAULT_DB_ALIAS], rows[0]._meta
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    numbered = meta.auto_field and not ignore_conflicts
    sql = f'INSERT INTO "{meta.db_table}" ({_columns(fields, "")}) VALUES {_marks(fields, rows)}'
    sql += " ON CONFLICT DO NOTHING" if ignore_conflicts else ""
    sql += f' RETURNING "{meta.pk.column}"' if numbered else ""
    values = [value for row in rows for value in _values(row, fields, database)]
    made = driver.execute(database, sql, values).rows
    keys = sorted(key for (key,) in made) if numbered else [row.pk for row in rows]
    for row, key in zip(rows, keys, strict=True):
        row.pk, row._state.adding, row._state.db = key, False, DEFAULT_DB_ALIAS


def insert_values(table: type[models.Model], columns: Sequence[str], rows: Sequence[Any]) -> None:
    """For many rows of plain values, where making models would be most of the work."""
    if rows:
        names = ", ".join(f'"{column}"' for column in columns)
        sql = f'INSERT INTO "{table._meta.db_table}" ({names}) VALUES {_marks(columns, rows)}'
        together((sql, [value for row in rows for value in row]))


def save(row: models.Model, *names: str) -> None:
    """Like Model.save, for the named fields or else all."""
    if row._state.adding:
        insert(row)
        return
    database, meta = connections[DEFAULT_DB_ALIAS], row._meta
    fields = [f for f in meta.concrete_fields if (f.name in names if names else f is not meta.pk)]
    sql = f'UPDATE "{meta.db_table}" SET {_columns(fields, " = %s")} WHERE "{meta.pk.column}" = %s'
    driver.execute(database, sql, _values(row, [*fields, meta.pk], database))


def together(*statements: tuple[str, Sequence[Any]]) -> None:
    """Run SQL that returns nothing, in one trip where the driver can."""
    database = connections[DEFAULT_DB_ALIAS]
    if database.vendor == "postgresql":
        joined = "; ".join([sql for sql, _ in statements])
        statements = ((joined, [value for _, values in statements for value in values]),)
    for sql, values in statements:
        driver.execute(database, sql, values)


def first(rows: Sequence[Row]) -> Row | None:
    return rows[0] if rows else None


def _marks(columns: Sequence[Any], rows: Sequence[Any]) -> str:
    return ", ".join([f"({', '.join(['%s'] * len(columns))})"] * len(rows))


def _columns(fields: Sequence[Any], suffix: str) -> str:
    return ", ".join([f'"{field.column}"{suffix}' for field in fields])


def _values(row: models.Model, fields: Sequence[Any], database: Any) -> list[Any]:
    return [field.get_db_prep_save(getattr(row, field.attname), database) for field in fields]


class _Placeholder(models.Expression):
    def __init__(self, position: int) -> None:
        super().__init__(models.Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]

    def get_group_by_cols(self) -> list[Any]:
        return []


@dataclass(frozen=True)
class _Statement:
    sql: str
    parameters: Sequence[Any]

    def execute(self, database: Any, values: Sequence[Any]) -> driver.Result:
        filled = [values[p.position] if type(p) is _Placeholder else p for p in self.parameters]
        return driver.execute(database, self.sql, filled)


class _Select:
    def __init__(self, queryset: Any) -> None:
        self.compiler = compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self.statement, self.locks = (
            _Statement(*compiler.as_sql()),
            queryset.query.select_for_update,
        )
        self.converters = compiler.get_converters([column for column, *_ in compiler.select])
        self.shape = self._shape(queryset)

    def rows(self, database: Any, values: Sequence[Any]) -> list[Any]:
        if self.locks and not database.in_atomic_block:
            raise TransactionManagementError("A lock outside a transaction holds nothing.")
        rows = [list(row) for row in self.statement.execute(database, values).rows]
        for row in rows:
            for position, (converters, column) in self.converters.items():
                for convert in converters:
                    row[position] = convert(row[position], column, database)
        return [self.shape(row) for row in rows]

    def _shape(self, queryset: Any) -> Callable[[list[Any]], Any]:
        kinds: Any = iterables
        match queryset._iterable_class:
            case kinds.FlatValuesListIterable:
                return lambda row: row[0]
            case kinds.ValuesListIterable:
                return tuple
            case kinds.ValuesIterable:
                return lambda row: dict(zip(queryset.query.selected, row, strict=True))
        info, select = self.compiler.klass_info, self.compiler.select
        own = info["select_fields"]
        names = [select[position][0].target.attname for position in own]
        related = kinds.get_related_populators(info, select, DEFAULT_DB_ALIAS)

        def instance(row: list[Any]) -> Any:
            made = info["model"].from_db(DEFAULT_DB_ALIAS, names, row[own[0] : own[-1] + 1])
            for populator in related:
                populator.populate(row, made)
            for name, position in self.compiler.annotation_col_map.items():
                setattr(made, name, row[position])
            return made

        return instance
