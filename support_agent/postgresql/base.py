"""Django's PostgreSQL backend, with a health check that costs no trip to the server."""

import select
from typing import Any

from django.db.backends.postgresql import base


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        while True:
            connection = super().get_new_connection(conn_params)
            # The server says nothing on an idle connection, unless it is closing it.
            poll = select.poll()
            poll.register(connection.fileno(), select.POLLIN)
            if not (self.pool and poll.poll(0)):
                return connection
            connection.close()
            self.pool.putconn(connection)
