"""The periodic jobs. Every worker process runs them all, and each is safe to run twice at once."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from django.conf import settings
from django.db import DatabaseError, connection

from orders import approvals
from orders.actions import steps
from orders.database import release_connection
from support_agent.console import uploads
from support_agent.conversations import heartbeats, ledger_updates, limits
from support_agent.lib import sqlite_wal
from support_agent.mail import outbound as mail
from support_agent.mail.tasks import wake_mailbox
from support_agent.notices import alerts, slack, summary
from support_agent.operations import counters
from support_agent.privacy import photo_files, word_index
from support_agent.privacy import tasks as privacy
from support_agent.review import audit_jobs
from support_agent.storefront import sessions
from support_agent.webhooks import shopify_events
from support_agent.worker.sweeper import Sweeper

logger = logging.getLogger(__name__)

# How long a shutdown waits for the jobs in hand. A verification can take far longer.
STOP_SECONDS = 5

Job = Callable[[], object]


def jobs() -> list[tuple[float, Job]]:
    """Each job, after the seconds between its runs."""
    return [
        (0.5, Sweeper().sweep),
        (0.5, ledger_updates.deliver_all),
        (1, approvals.expire_holds),
        (1, wake_mailbox),
        (5, steps.expire_holds),
        (counters.FLUSH_SECONDS, counters.flush),
        (5, privacy.wake_follow_ups),
        (5, sqlite_wal.empty),
        (settings.AUDIT_SEAL_SECONDS, audit_jobs.seal_if_pending),
        # With nothing to seal, this still compares the database with the published checkpoint.
        (60, audit_jobs.seal_and_alert),
        # So often, because a reviewer may be waiting after pressing "Verify now".
        (2, audit_jobs.verify_if_due),
        (60, word_index.build),
        (30, mail.send_audit_alarms),
        (30, slack.post_alerts),
        (60, alerts.check),
        (60, summary.queue_if_due),
        (30, shopify_events.set_up),
        (600, limits.delete_old),
        (600, sessions.delete_old),
        (600, uploads.delete_old),
        (3600, mail.delete_old),
        (3600, slack.delete_old),
        (3600, privacy.erase_old_content.delay),
        (6 * 3600, photo_files.delete_strays),
    ]


@contextmanager
def periodic_jobs() -> Iterator[None]:
    """Run each job on a thread of its own, so that a slow one delays no other."""
    stopping, worker = threading.Event(), uuid.uuid4()
    threads = [_start(seconds, job, stopping) for seconds, job in jobs()]
    threads.append(_start(heartbeats.INTERVAL_SECONDS, partial(heartbeats.beat, worker), stopping))
    try:
        yield
    finally:
        stopping.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in threads:
            thread.join(max(deadline - time.monotonic(), 0))
        with suppress(DatabaseError):
            heartbeats.retire(worker)


def _start(seconds: float, job: Job, stopping: threading.Event) -> threading.Thread:
    def repeat() -> None:
        while not stopping.is_set():
            try:
                job()
            except Exception:
                logger.exception("A periodic job failed")
            release_connection()
            stopping.wait(seconds)
        connection.close()

    thread = threading.Thread(target=repeat, name="periodic", daemon=True)
    thread.start()
    return thread
