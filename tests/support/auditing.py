"""Short ways to fill the log, tamper with it and check it."""

import io

from django.core.management import CommandError, call_command
from django.db import connection

from audit import log
from audit.models import Stream
from tests.support.shop import triggers_off

LOG_TABLES = ("body", "pending", "leaf", "seal", "entry", "stream")


def new_stream(entries=3):
    key = Stream.objects.create().id
    log.append(key, *(log.Record("note", {"n": n + 1}, "user:7") for n in range(entries)))
    return key


def run(*arguments):
    """What a command printed."""
    printed = io.StringIO()
    call_command(*map(str, arguments), stdout=printed, stderr=printed)
    return printed.getvalue()


def refusal(*arguments):
    """What a command that must fail printed, with its last words."""
    printed = io.StringIO()
    try:
        call_command(*map(str, arguments), stdout=printed, stderr=printed)
    except CommandError as error:
        return printed.getvalue() + str(error)
    raise AssertionError(f"It did not fail: {printed.getvalue()}")


def tamper(*statements):
    with triggers_off() as cursor:
        for statement in statements:
            cursor.execute(statement)


def entries(stream, condition="TRUE"):
    return f"(SELECT id FROM audit_entry WHERE stream_id = '{stream.hex}' AND {condition})"


def removal(stream, condition="TRUE", tables=("body", "pending")):
    chosen = entries(stream, condition)
    return [
        *(f"DELETE FROM audit_{table} WHERE entry_id IN {chosen}" for table in tables),
        f"DELETE FROM audit_entry WHERE id IN {chosen}",
    ]


def backup():
    """Copy the log's tables. Calling the result puts the copy back."""
    copies = {}
    with connection.cursor() as cursor:
        for table in LOG_TABLES:
            cursor.execute(f"SELECT * FROM audit_{table}")
            copies[table] = cursor.fetchall()

    def restore():
        with triggers_off() as cursor:
            for table, rows in copies.items():
                cursor.execute(f"DELETE FROM audit_{table}")
                for row in rows:
                    marks = ", ".join(["%s"] * len(row))
                    cursor.execute(f"INSERT INTO audit_{table} VALUES ({marks})", row)

    return restore
