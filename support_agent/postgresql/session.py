"""Prepared statements on one connection, several to a trip.

Psycopg quotes the values and reads the rows, as it does for Django, but there is no cursor. A
cursor gives the interpreter up several times a statement. Among busy threads each of those is a
wait, and whoever holds a row's lock makes all the others wait too.
"""

import itertools
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import psycopg
from psycopg.adapt import AdaptersMap, Transformer
from psycopg.pq import ExecStatus, Format, TransactionStatus

TIMESTAMP = psycopg.adapters.types["timestamptz"].oid
# A column's type has changed, or someone has dropped the statements.
STALE = (psycopg.errors.FeatureNotSupported, psycopg.errors.InvalidSqlStatementName)


class Session:
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection, self.libpq = connection, connection.pgconn
        adapters: Any = AdaptersMap(connection.adapters)
        # Django's loader is several times slower, and with the connection in UTC gives the same.
        adapters.register_loader(TIMESTAMP, psycopg.adapters.get_loader(TIMESTAMP, Format.TEXT))
        context: Any = SimpleNamespace(adapters=adapters, connection=connection)
        self.adapter = Transformer(context)
        self.names: dict[str, bytes] = {}
        self.unsent: list[bytes] = []
        self._numbers = itertools.count()

    def add(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        """All go with the next trip, or none. `sql` has a %s a value, and is one of a fixed set."""
        call = self.names.get(sql) or self._prepare(sql, len(rows[0]))
        quote = self.adapter.as_literal
        self.unsent += [
            call % tuple([b"%d" % v if type(v) is int else quote(v) for v in values])
            for values in rows
        ]

    def fetch(self) -> tuple[list[Any], int]:
        """Make the trip. Returns the last statement's rows, and how many it matched."""
        result = self.send()
        if result.status == ExecStatus.COMMAND_OK:
            return [], result.command_tuples or 0
        self.adapter.set_pgresult(result)
        return self.adapter.load_rows(0, result.ntuples, tuple), result.ntuples

    def commit(self) -> None:
        if self.unsent or self.libpq.transaction_status != TransactionStatus.IDLE:
            self.unsent.append(b"COMMIT")
            # A write's error comes late, and whoever got it may have taken it for their own.
            if self.send().command_status != b"COMMIT":
                raise psycopg.errors.InFailedSqlTransaction("A statement failed before the commit.")

    def send(self) -> Any:
        statements, self.unsent = self.unsent, []
        idle = self.libpq.transaction_status == TransactionStatus.IDLE
        if idle and not self.connection.autocommit:
            statements.insert(0, b"BEGIN")
        return self._checked(self.libpq.exec_(b"; ".join(statements)))

    def _prepare(self, sql: str, count: int) -> bytes:
        name = b"support_agent_%d" % next(self._numbers)
        numbered = sql % tuple(f"${number}" for number in range(1, count + 1))
        self._checked(self.libpq.prepare(name, numbered.encode()))
        marks = b"(%b)" % b", ".join([b"%b"] * count) if count else b""
        self.names[sql] = b"EXECUTE " + name + marks
        return self.names[sql]

    def _checked(self, result: Any) -> Any:
        if result.status in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
            return result
        error = psycopg.errors.error_from_result(result)
        if isinstance(error, STALE):
            self.names.clear()
        raise psycopg.OperationalError(str(error)) if self.connection.closed else error
