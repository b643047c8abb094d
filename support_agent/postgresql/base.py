"""Django's PostgreSQL backend, with fewer trips to the server.

Inside a transaction, a write from `audit.sql.prepared` waits for the next statement or the commit,
and goes with it. Order is kept, so only the moment at which an error is raised can tell.
"""

import select
from collections.abc import Callable, Sequence
from typing import Any

from django.db.backends.postgresql import base

from support_agent.postgresql.session import Session


class DatabaseWrapper(base.DatabaseWrapper):
    session: Session

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.execute_wrappers.append(self._after_unsent)

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        connection = super().get_new_connection(conn_params)
        while self.pool and _is_closing(connection):
            connection.close()
            self.pool.putconn(connection)
            connection = super().get_new_connection(conn_params)
        if not hasattr(connection, "session"):
            connection.session = Session(connection)
        self.session = connection.session
        self.session.unsent.clear()
        return connection

    def read(self, sql: str, values: Sequence[Any]) -> tuple[list[Any], int]:
        self._make_ready()
        with self.wrap_database_errors:
            self.session.add(sql, [values])
            return self.session.fetch()

    def write(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._make_ready()
        with self.wrap_database_errors:
            self.session.add(sql, rows)
            if not self.in_atomic_block:
                self.session.send()

    def _make_ready(self) -> None:
        if self.connection is None:
            self.ensure_connection()
        self.validate_no_broken_transaction()

    def _after_unsent(self, execute: Callable[..., Any], *statement: Any) -> Any:
        if self.session.unsent:
            with self.wrap_database_errors:
                self.session.send()
        return execute(*statement)

    def _set_autocommit(self, autocommit: bool) -> None:
        if self.connection.autocommit != autocommit:
            super()._set_autocommit(autocommit)  # type: ignore[misc]

    def _commit(self) -> None:
        if self.connection is not None:
            with self.wrap_database_errors:
                self.session.commit()

    def _rollback(self) -> None:
        if self.connection is not None:
            self.session.unsent.clear()
        super()._rollback()  # type: ignore[misc]

    def _savepoint_rollback(self, sid: str) -> None:
        # Making the savepoint sent all that came before it.
        self.session.unsent.clear()
        super()._savepoint_rollback(sid)  # type: ignore[misc]


def _is_closing(connection: Any) -> bool:
    """A health check with no trip: the server says nothing on an idle connection otherwise."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    return bool(poll.poll(0))
