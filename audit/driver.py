"""Running one statement with as little as possible in between. For `prepared` alone."""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, NamedTuple
from uuid import UUID


class Result(NamedTuple):
    rows: list[Any]
    # How many rows were changed.
    matched: int


def execute(database: Any, sql: str, values: Sequence[Any]) -> Result:
    if database.vendor == "postgresql" and not database.queries_logged:
        return _through_libpq(database, sql, values)
    with database.cursor() as cursor:
        cursor.execute(sql, [_adapt(value, database) for value in values])
        return Result(cursor.fetchall() if cursor.description else [], cursor.rowcount)


def _through_libpq(database: Any, sql: str, values: Sequence[Any]) -> Result:
    """Psycopg quotes the values and reads the rows, as it does for Django, but has no cursor.

    A cursor gives the interpreter up several times a statement. Among busy threads each of those is
    a wait, and whoever holds a row's lock makes all the others wait too.
    """
    if database.connection is None:
        database.ensure_connection()
    database.validate_no_broken_transaction()
    psycopg, connection = database.Database, database.connection
    libpq, statuses = connection.pgconn, psycopg.pq.ExecStatus
    with database.wrap_database_errors:
        if not (adapter := vars(connection).get(__name__)):
            adapter = vars(connection)[__name__] = psycopg.adapt.Transformer(connection)
        statement = sql.encode() % tuple([adapter.as_literal(value) for value in values])
        idle = libpq.transaction_status == psycopg.pq.TransactionStatus.IDLE
        result = libpq.exec_(
            b"BEGIN; " + statement if idle and not connection.autocommit else statement
        )
        if result.status == statuses.COMMAND_OK:
            return Result([], result.command_tuples or 0)
        if result.status != statuses.TUPLES_OK:
            error = psycopg.errors.error_from_result(result)
            raise psycopg.OperationalError(str(error)) if connection.closed else error
        adapter.set_pgresult(result)
        return Result(adapter.load_rows(0, result.ntuples, tuple), result.ntuples)


def _adapt(value: Any, database: Any) -> Any:
    if isinstance(value, UUID) and not database.features.has_native_uuid_field:
        return value.hex
    if isinstance(value, datetime):
        return database.ops.adapt_datetimefield_value(value)
    return database.ops.adapt_datefield_value(value) if isinstance(value, date) else value
