"""Reading a model's streamed answer, within a time limit on the whole request."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

import httpx2

from support_agent.llm.types import ModelError

SETTING = "SUPPORT_AGENT_MODEL_TIMEOUT"
DEFAULT_SECONDS = 120
MAX_SECONDS = 86_400
CONNECT_SECONDS = 5
MAX_CHARACTERS = 2_000_000
_END = object()


def request_seconds() -> float:
    try:
        seconds = float(os.environ.get(SETTING, "").strip() or DEFAULT_SECONDS)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= MAX_SECONDS:
        raise ModelError(
            f"{SETTING} must be a number of seconds above zero and at most {MAX_SECONDS}, "
            f"such as {DEFAULT_SECONDS}."
        )
    return seconds


def broken(peer: str, error: Exception) -> ModelError:
    """Name the kind of failure only, since an HTTP client's message can quote the key."""
    cause = type(error.__cause__ or error).__name__
    return ModelError(
        f"The connection to {peer} failed: {cause}.", retryable=True, details={"type": cause}
    )


class TimedStream:
    """The events of an SDK's stream, with a ModelError if they do not end in time.

    An HTTP client's own timeout starts again with each byte, so it never ends an answer that
    drips. Here another thread reads the stream, and the caller stops waiting at the deadline.
    """

    def __init__(self, send: Callable[[], Any], seconds: float) -> None:
        self.headers = httpx2.Headers()
        self._send, self._seconds = send, seconds
        self._deadline = time.monotonic() + seconds
        self._events: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._abandoned = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._read, name="model request", daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._abandoned.set()

    def __iter__(self) -> Iterator[Any]:
        while (event := self._next()) is not _END:
            if isinstance(event, BaseException):
                raise event
            yield event

    def _next(self) -> Any:
        try:
            event = self._events.get(timeout=max(0, self._deadline - time.monotonic()))
        except queue.Empty:
            raise self._timed_out() from None
        # The client's own timeout, which ends a silent request's thread, can come first.
        if time.monotonic() >= self._deadline:
            raise self._timed_out()
        return event

    def _timed_out(self) -> ModelError:
        return ModelError(
            f"The request to the model timed out after {self._seconds:g} seconds. For a slow "
            f"model, raise {SETTING}.",
            retryable=True,
            details={"type": "timeout"},
        )

    def _read(self) -> None:
        try:
            with self._send() as stream:
                self.headers = stream.response.headers
                stream.response.stream = _Stoppable(stream.response.stream, self._abandoned)
                for event in stream:
                    self._events.put(event)
        except BaseException as error:
            self._events.put(error)
        else:
            self._events.put(_END)


class _Stoppable(httpx2.SyncByteStream):
    """A body that stops when nobody waits for it. Bytes are watched, as the SDKs hide pings."""

    def __init__(self, body: httpx2.SyncByteStream, abandoned: threading.Event) -> None:
        self._body, self._abandoned = body, abandoned

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._body:
            if self._abandoned.is_set():
                return
            yield piece

    def close(self) -> None:
        self._body.close()
