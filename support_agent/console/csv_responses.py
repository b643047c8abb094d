"""Sending a CSV file of any length, and logging who took it."""

import tempfile
from collections.abc import AsyncIterator, Iterable
from typing import IO

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import FileResponse, HttpRequest

from support_agent.access import access_log

CHUNK_BYTES = 256 * 1024


def csv_response(
    request: HttpRequest, lines: Iterable[str], filename: str, logged_as: str, **logged: object
) -> FileResponse:
    """The first of `lines` is the header."""
    # Written to a file first, so that a slow download does not hold a database connection.
    file = tempfile.TemporaryFile()  # noqa: SIM115
    written = 0
    for line in lines:
        file.write(line.encode())
        written += 1
    access_log.record(request.user.pk, logged_as, rows=written - 1, **logged)
    file.seek(0)
    response = FileResponse(
        file, as_attachment=True, filename=filename, content_type="text/csv; charset=utf-8"
    )
    if isinstance(request, ASGIRequest):
        # Under ASGI, Django would read the whole of an ordinary file into memory.
        response.streaming_content = _chunks(file)
    return response


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := await sync_to_async(file.read)(CHUNK_BYTES):
        yield chunk
