"""Turning a queryset into SQL with placeholders, and its rows back into what it would give."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, models
from django.db.models import query as iterables
from django.db.models.base import ModelState
from django.db.models.sql import UpdateQuery


class Placeholder(models.Expression):
    def __init__(self, position: int) -> None:
        super().__init__(models.Field())
        self.position = position

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return "%s", [self]

    def get_group_by_cols(self) -> list[Any]:
        return []


def placeholders(count: int) -> list[Placeholder]:
    return [Placeholder(position) for position in range(count)]


class Statement:
    def __init__(self, sql: str, parameters: Sequence[Any]) -> None:
        """Constants go into the text, or a plan that is made once could use no partial index."""
        quote = connection.schema_editor().quote_value
        marks = [
            "%s" if type(p) is Placeholder else quote(p).replace("%", "%%") for p in parameters
        ]
        self.sql = sql.replace("%%", "%%%%") % tuple(marks)
        self.positions = [p.position for p in parameters if type(p) is Placeholder]

    def filled(self, values: Sequence[Any]) -> tuple[str, list[Any]]:
        return self.sql, [values[position] for position in self.positions]


def update_statement(rows: models.QuerySet[Any], changes: dict[str, Any]) -> Statement:
    query: Any = rows.query.chain(UpdateQuery)
    query.add_update_values(changes)
    return Statement(*query.get_compiler(DEFAULT_DB_ALIAS).as_sql())


class Select:
    def __init__(self, queryset: Any) -> None:
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        self.statement = Statement(*compiler.as_sql())
        self.locks: bool = queryset.query.select_for_update
        self.converters = compiler.get_converters([column for column, *_ in compiler.select])
        self.shape = _shape(queryset, compiler)

    def load(self, values: Sequence[Any], database: Any) -> Any:
        row = list(values)
        for position, (converters, column) in self.converters.items():
            for convert in converters:
                row[position] = convert(row[position], column, database)
        return self.shape(row)


def _shape(queryset: Any, compiler: Any) -> Callable[[list[Any]], Any]:
    kinds: Any = iterables
    match queryset._iterable_class:
        case kinds.FlatValuesListIterable:
            return lambda row: row[0]
        case kinds.ValuesListIterable:
            return tuple
    return _model_shape(compiler.klass_info, compiler.select, compiler.annotation_col_map)


def _model_shape(info: Any, select: Any, annotations: dict[str, int]) -> Callable[[list[Any]], Any]:
    """It builds a model as unpickling does, since __init__ would cost more than the query."""
    table = info["model"]
    columns = {select[place][0].target.attname: place for place in info["select_fields"]}
    key, places = columns[table._meta.pk.attname], (columns | annotations).items()
    related = [
        (other["field"].cache_name, _model_shape(other, select, {}))
        for other in info.get("related_klass_infos", ())
    ]

    def instance(row: list[Any]) -> Any:
        if row[key] is None:
            return None
        made, state = table.__new__(table), ModelState()
        state.adding, state.db = False, DEFAULT_DB_ALIAS
        state.fields_cache = {name: shape(row) for name, shape in related}
        made.__dict__ = {name: row[place] for name, place in places}
        made._state = state
        return made

    return instance
