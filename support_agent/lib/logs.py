"""The server's log as JSON lines, with no personal data and no secret.

We cannot spot either in a message, so we write nothing that could hold one: an exception gives
its type and where it was raised, and another library's message is left as its template.
"""

import json
import logging
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

OURS = ("support_agent", "orders", "audit")
# Links that are secrets themselves: to an invitation, a new password, and a customer's yes.
SECRET_PATH = re.compile(r"(?<!\w)(/invitations/|/sign-in/reset/|/confirm/)[\w/-]+")

_ids: ContextVar[dict[str, str] | None] = ContextVar("ids", default=None)


@contextmanager
def about(**ids: object) -> Iterator[None]:
    """Put these ids on each line that is logged meanwhile."""
    token = _ids.set({name: str(value) for name, value in ids.items()})
    try:
        yield
    finally:
        _ids.reset(token)


class TextFormatter(logging.Formatter):
    """Django names the path of each request that fails, or whose form has expired."""

    def format(self, record: logging.LogRecord) -> str:
        return SECRET_PATH.sub(r"\1[hidden]", super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "line": record.lineno,
            "message": _message(record),
            **(_ids.get() or {}),
        }
        if request := getattr(record, "request", None):
            route = getattr(getattr(request, "resolver_match", None), "route", None)
            line |= {"route": route, "status": getattr(record, "status_code", None)}
        if record.exc_info and record.exc_info[1]:
            line["errors"] = list(_errors(record.exc_info[1]))
        return json.dumps(line)


def _message(record: logging.LogRecord) -> str:
    if record.name.partition(".")[0] in OURS:
        values = [
            type(v).__name__ if isinstance(v, BaseException) else v for v in record.args or ()
        ]
        return str(record.msg) % tuple(values) if values else str(record.msg)
    # A message with no arguments may already have had its values formatted into it.
    return str(record.msg) if record.args else f"(from {record.funcName})"


def _errors(error: BaseException | None) -> Iterator[dict[str, Any]]:
    for _ in range(5):
        if error is None:
            return
        frames = traceback.extract_tb(error.__traceback__)
        stack = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        yield {"type": f"{type(error).__module__}.{type(error).__qualname__}", "stack": stack}
        error = error.__cause__ or error.__context__
