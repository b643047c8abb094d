"""Celery only wakes workers. The work itself is in the database, so a lost task costs only time."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured

from support_agent.settings.environment import number, text

WORKER_THREADS = int(number("SUPPORT_AGENT_WORKER_THREADS", 32))


CELERY_BROKER_URL = text("CELERY_BROKER_URL", "memory://localhost")
EMBEDDED = CELERY_BROKER_URL.startswith("memory://")
if not EMBEDDED and not CELERY_BROKER_URL.startswith(("redis://", "rediss://")):
    raise ImproperlyConfigured("CELERY_BROKER_URL must start with redis://, or be left unset.")
_REDIS = {
    "socket_connect_timeout": 2,
    "socket_timeout": 10,
    "max_retries": 0,
    "ack_emulation": False,
}
CELERY_BROKER_TRANSPORT_OPTIONS = {"polling_interval": 0.05} if EMBEDDED else _REDIS
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
# No limit, since without its event loop Celery takes up to two seconds to notice a free thread.
# Work that a busy worker has prefetched is still found in the database by the others.
CELERY_WORKER_PREFETCH_MULTIPLIER = 0
# Celery's queues, and how many threads each has in a worker. "celery" is the default queue.
WORKER_POOLS = {
    "conversations": WORKER_THREADS,
    "console": WORKER_THREADS,
    "webhooks": max(WORKER_THREADS, 8),
    "gateway": 8,
    "sync": 1,
    "subscribers": 32,
    "mail": 4,
    "mailbox": 3,
    "celery": 8,
}
CELERY_TASK_QUEUES: dict[str, Any] = {name: {} for name in WORKER_POOLS}
_ROUTES = {
    "conversations.tasks.run_conversation": "conversations",
    "conversations.tasks.answer_person": "console",
    "conversations.tasks.run_request": "webhooks",
    "webhooks.tasks.process_delivery": "webhooks",
    "conversations.tasks.pay_refund": "gateway",
    "conversations.tasks.work_in_shop": "gateway",
    "webhooks.tasks.sync_store": "sync",
    "webhooks.tasks.process_gateway_event": "gateway",
    "webhooks.tasks.process_shopify_events": "gateway",
    "webhooks.tasks.send_event": "subscribers",
    "webhooks.tasks.send_events": "subscribers",
    "notices.tasks.post_to_slack": "subscribers",
    "conversations.tasks.email_news": "mail",
    "mail.tasks.send_replies": "mail",
    "mail.tasks.fetch_mail": "mailbox",
    "mail.tasks.read_email": "mailbox",
}
CELERY_TASK_ROUTES = {f"support_agent.{task}": {"queue": name} for task, name in _ROUTES.items()}
