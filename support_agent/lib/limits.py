"""Requests that are refused before any view sees them."""

import math
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from django.conf import settings
from django.core.cache import caches
from django.http import HttpRequest, HttpResponse

from support_agent.lib.problems import problem, too_large

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[dict[str, Any], Receive, Send], Awaitable[None]]
View = Callable[[HttpRequest], HttpResponse]

UPLOAD_PATH = "/import"
CHAT_UPLOAD_PATHS = re.compile(r"/help/(messages|orders/[0-9]+/(return|exchange))")


def seconds_over_rate(sender: str, per_minute: int) -> int:
    """Count a request in this process. Returns the seconds to wait, or 0 if it may pass."""
    minute, second = divmod(time.time(), 60)
    key = f"rate:{sender}:{minute}"
    cache = caches["process"]
    cache.add(key, 0, timeout=120)
    return 0 if cache.incr(key) <= per_minute else math.ceil(60 - second)


def refuse_nul(get_response: View) -> View:
    """PostgreSQL cannot even compare text that holds a NUL."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if "\x00" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return problem(400, "The address holds a NUL character.")
        return get_response(request)

    return middleware


def _most_bytes(path: str) -> int:
    if path.startswith("/anymail/"):
        return settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    if CHAT_UPLOAD_PATHS.fullmatch(path):
        return settings.MAX_CHAT_UPLOAD_BYTES
    return settings.MAX_UPLOAD_BYTES if path == UPLOAD_PATH else settings.MAX_BODY_BYTES


def limit_bodies(application: Callable[..., Awaitable[None]]) -> Application:
    """Django spools a whole body to disk before it looks at its size, so stop it here."""

    async def limited(scope: dict[str, Any], receive: Receive, send: Send) -> None:
        received = 0
        limit = _most_bytes(scope.get("path", ""))

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
            refusal = too_large(limit)
            headers = [(b"content-type", refusal["Content-Type"].encode())]
            await send({"type": "http.response.start", "status": 413, "headers": headers})
            await send({"type": "http.response.body", "body": refusal.content})
            return {"type": "http.disconnect"}

        await application(scope, counted, send)

    return limited
