"""Finding stored work that is due, and waking Celery for it.

This is what makes accepted work finish: it covers retries, expired leases and lost tasks.
"""

import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings

from orders import shop_tasks
from orders.refunds import payouts
from orders.shopify import sync
from support_agent.celery import wake
from support_agent.console import uploads
from support_agent.console.tasks import work_on_upload
from support_agent.conversations import runner
from support_agent.conversations.tasks import (
    answer_person,
    pay_refund,
    run_conversation,
    run_request,
    work_in_shop,
)
from support_agent.llm.loading import RULES
from support_agent.mail import outbound as mail
from support_agent.mail import reading, sending
from support_agent.mail.tasks import read_email, send_email, send_replies
from support_agent.notices import slack
from support_agent.notices.tasks import post_to_slack
from support_agent.privacy import shop_requests
from support_agent.privacy.tasks import answer_shop_request
from support_agent.webhooks import inbound, outbound, shopify_events
from support_agent.webhooks.models import Endpoint
from support_agent.webhooks.tasks import (
    process_delivery,
    process_gateway_event,
    process_shopify_events,
    send_events,
    sync_store,
)

# Each task, the queue that it works on, the field that it takes, and which of the rows are its own.
TASKS: list[tuple[Any, Any, str, dict[str, Any]]] = [
    (work_on_upload, uploads.QUEUE, "pk", {}),
    (process_delivery, inbound.QUEUE, "pk", {"endpoint__kind": Endpoint.Kind.STANDARD}),
    (process_gateway_event, inbound.QUEUE, "pk", {"endpoint__kind": Endpoint.Kind.STRIPE}),
    (process_shopify_events, shopify_events.QUEUE, "endpoint", {}),
    (answer_shop_request, shop_requests.QUEUE, "pk", {}),
    (read_email, reading.QUEUE, "pk", {}),
    (answer_person, runner.QUEUE, "conversation", {"in_person": True}),
    (run_request, runner.QUEUE, "conversation", {"in_person": False, "planner": RULES}),
    (run_conversation, runner.QUEUE, "conversation", {"in_person": False, "planner": ""}),
    (pay_refund, payouts.QUEUE, "refund", {}),
    (work_in_shop, shop_tasks.QUEUE, "request_id", {}),
    (sync_store, sync.QUEUE, "pk", {}),
    (send_email, mail.QUEUE, "pk", {}),
    (post_to_slack, slack.QUEUE, "pk", {}),
    (send_replies, sending.QUEUE, "conversation", {}),
    (send_events, outbound.QUEUE, "subscription", {}),
]


def due_tasks() -> Iterator[tuple[Any, str | int, datetime]]:
    """Each task that has work, with its argument and the time since which that has been due."""
    for task, queue, field, filters in TASKS:
        for key, since in queue.due_keys(field, **filters):
            yield task, str(key) if isinstance(key, UUID) else key, since


class Sweeper:
    def __init__(self) -> None:
        self._woken_at: dict[tuple[Any, ...], float] = {}

    def sweep(self) -> None:
        """Wake each piece of work once a lease, or a backlog would fill the broker with repeats."""
        now, woken_at = time.monotonic(), {}
        for task, key, since in due_tasks():
            last = self._woken_at.get(work := (task.name, key, since))
            if last is None or now - last >= settings.LEASE_SECONDS:
                last = now
                wake(task, key)
            woken_at[work] = last
        self._woken_at = woken_at
