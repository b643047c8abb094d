"""Change notices and draft text for open pages.

The channel may lose anything: a notice only tells a page to read the log again, and each draft
holds the whole text so far. It runs in-process when embedded, and through Redis otherwise.
"""

import asyncio
import json
import logging
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction

from audit.format import ERASED
from audit.log import Logged

logger = logging.getLogger(__name__)

CHANNEL = "support-agent:live"
HANG_UP = "hang_up"
# After one of these, someone with an open page may no longer be allowed to see it.
ACCESS_CHANGES = (
    "user.changed",
    "user.password_changed",
    "user.signed_out",
    "user.second_factor_added",
)
MAX_DRAFTS = 500
BATCH_SECONDS = 0.1


class Listener:
    """One open page. It keeps only the latest notice of each kind, so it needs little memory."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._arrived = asyncio.Event()
        self._latest: dict[str, dict[str, str]] = {}

    def offer(self, kind: str, data: dict[str, str]) -> None:
        def store() -> None:
            self._latest[kind] = data
            self._arrived.set()

        with suppress(RuntimeError):  # The server is shutting down.
            self._loop.call_soon_threadsafe(store)

    async def take(self, seconds: float) -> dict[str, dict[str, str]]:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrived.wait(), seconds)
        self._arrived.clear()
        taken, self._latest = self._latest, {}
        return taken


_lock = threading.Lock()
_listeners: dict[str, set[Listener]] = {}
# Each conversation's latest draft, for a page that opens in the middle of a reply.
_drafts: OrderedDict[str, dict[str, str]] = OrderedDict()
# Notices that wait to be sent to Redis: the latest of each conversation and kind.
_unsent: dict[tuple[str, str], dict[str, str]] = {}


def draft_key(turn: str, step: int, failures: int) -> str:
    """Names one request to the model, so that a page never shows a draft that is over."""
    return f"{turn}:{step}:{failures}"


def announce_change(entries: Sequence[Logged], **signal: Any) -> None:
    topic, kind = str(entries[0].stream), entries[0].kind
    if kind == ERASED:
        # The last draft is still in memory, and would be sent to the next page that opens.
        transaction.on_commit(partial(publish_draft, entries[0].stream, "", ""))
    transaction.on_commit(
        partial(_publish, topic, HANG_UP if kind in ACCESS_CHANGES else "changed", {})
    )


def publish_draft(conversation_id: UUID, key: str, text: str) -> None:
    _publish(str(conversation_id), "draft", {"key": key, "text": text})


@contextmanager
def listening(conversation_id: UUID) -> Iterator[Listener]:
    if not settings.EMBEDDED:
        start_relay()
    topic, listener = str(conversation_id), Listener()
    with _lock:
        _listeners.setdefault(topic, set()).add(listener)
        if draft := _drafts.get(topic):
            listener.offer("draft", draft)
    try:
        yield listener
    finally:
        with _lock:
            _listeners[topic].discard(listener)
            if not _listeners[topic]:
                del _listeners[topic]


def hang_up() -> None:
    """End every open page's event stream. Each page reconnects, and its user is checked again."""
    with _lock:
        for listeners in _listeners.values():
            for listener in listeners:
                listener.offer(HANG_UP, {})


@cache
def start_relay() -> None:
    """One Redis subscription serves every page of this process."""
    threading.Thread(target=_relay, name="live", daemon=True).start()


def _publish(topic: str, kind: str, data: dict[str, str]) -> None:
    if settings.EMBEDDED:
        _deliver(topic, kind, data)
        return
    with _lock:
        _unsent[topic, kind] = data
    _start_sender().set()


@cache
def _start_sender() -> threading.Event:
    wanted = threading.Event()
    threading.Thread(target=_send, args=[wanted], name="live-out", daemon=True).start()
    return wanted


def _send(wanted: threading.Event) -> None:
    """Send notices to Redis in batches. This has its own thread, so that no run waits for it."""
    while wanted.wait():
        wanted.clear()
        with _lock:
            batch = [[*key, data] for key, data in _unsent.items()]
            _unsent.clear()
        with suppress(Exception):
            _redis().publish(CHANNEL, json.dumps(batch))
        time.sleep(BATCH_SECONDS)


def _deliver(topic: str, kind: str, data: dict[str, str]) -> None:
    if kind == HANG_UP:
        hang_up()
        return
    with _lock:
        if kind == "draft":
            _drafts[topic] = data
            _drafts.move_to_end(topic)
            if len(_drafts) > MAX_DRAFTS:
                _drafts.popitem(last=False)
        for listener in _listeners.get(topic, ()):
            listener.offer(kind, data)


def _relay() -> None:
    while True:
        try:
            with _redis().pubsub(ignore_subscribe_messages=True) as subscription:
                subscription.subscribe(CHANNEL)
                while True:
                    if message := subscription.get_message(timeout=1):
                        for notice in json.loads(message["data"]):
                            _deliver(*notice)
        except Exception as error:
            logger.warning("Live updates are off until Redis is back: %s", type(error).__name__)
            time.sleep(2)


@cache
def _redis() -> Any:
    # An optional dependency.
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry

    return redis.Redis.from_url(
        settings.CELERY_BROKER_URL,
        socket_connect_timeout=1,
        socket_timeout=2,
        retry=Retry(NoBackoff(), 1),
    )
