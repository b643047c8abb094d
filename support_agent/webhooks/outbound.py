"""Sending the outbox, at least once each, as the Standard Webhooks specification asks."""

import json
import ssl
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import cache, partial
from http import HTTPStatus

import httpx2
import standardwebhooks
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from audit import log
from orders.database import release_connection
from orders.work import Queue, call_within, thread_quota
from support_agent.conversations import replies
from support_agent.conversations.models import Reply
from support_agent.webhooks import addresses, endpoints
from support_agent.webhooks.models import Attempt, EventType, OutgoingEvent, Subscription

Status = OutgoingEvent.Status

DEADLINE_SECONDS = 15
CONNECT_SECONDS = 5
# In each worker. A subscriber that never answers then leaves the other threads free.
THREADS_PER_SUBSCRIBER = 4
HOUR = 3600
WAITS = (5, 300, 1800, 2 * HOUR, 5 * HOUR, 10 * HOUR, 14 * HOUR, 20 * HOUR, 24 * HOUR)


class NoAnswer(Exception):
    pass


def send_due(subscription_id: int) -> None:
    with thread_quota(f"subscription {subscription_id}", THREADS_PER_SUBSCRIBER) as allowed:
        # If not, the threads that are sending to this subscriber will come to the rest.
        if allowed:
            QUEUE.work_through(subscription=subscription_id)


def _send(event: OutgoingEvent) -> None:
    if not event.subscription.active:
        _finish(event, "Not sent: the subscription is switched off.", Status.FAILED)
        return
    if (until := event.subscription.wait_until) and until > timezone.now():
        # This is not a try, so it uses none up.
        event.update_if_leased(due_at=until, lease=None)
        return
    try:
        response = request(partial(post, event))
    except NoAnswer as error:
        _retry(event, str(error))
    else:
        _take_answer(event, response)


def request(send: Callable[[httpx2.Client], httpx2.Response]) -> httpx2.Response:
    """Make one request within the deadline. Raises NoAnswer."""
    release_connection()
    timeout = httpx2.Timeout(DEADLINE_SECONDS, connect=CONNECT_SECONDS)
    try:
        # A proxy from the environment would resolve the name itself, unchecked. Closing the client
        # ends a request that has passed the deadline.
        with httpx2.Client(verify=_trusted(), timeout=timeout, trust_env=False) as client:
            return call_within(DEADLINE_SECONDS, partial(send, client))
    except addresses.Refused as refusal:
        raise NoAnswer(f"Not sent: {refusal}") from None
    except (httpx2.HTTPError, OSError) as error:
        raise NoAnswer(f"No answer: {_cause(error)}") from None


def _give_up(event: OutgoingEvent) -> None:
    last = event.attempts.last()
    _end(event, last.result if last else "Sending it was cut short again and again.", Status.FAILED)


QUEUE = Queue(
    OutgoingEvent.objects.select_related("subscription"), _send, give_up=_give_up, waits=WAITS
)


def post(event: OutgoingEvent, client: httpx2.Client) -> httpx2.Response:
    subscription = event.subscription
    url = httpx2.URL(subscription.url)
    *others, last = addresses.resolve(url, allow_private=subscription.allow_private)
    for address in others:
        try:
            return _post_to(client, address, url, event)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            continue
    return _post_to(client, last, url, event)


def _post_to(
    client: httpx2.Client, address: str, url: httpx2.URL, event: OutgoingEvent
) -> httpx2.Response:
    headers = {
        "host": url.netloc.decode(),
        "content-type": "application/json",
        "user-agent": "support-agent",
        **signed_headers(event.subscription.secrets, event.event_id, event.body),
    }
    # Streamed, so that the answer's body, of whatever size, is never read.
    with client.stream(
        "POST",
        url.copy_with(host=address),
        content=event.body,
        headers=headers,
        follow_redirects=False,
        extensions={"sni_hostname": url.raw_host.decode()},
    ) as response:
        return response


def signed_headers(secrets: list[str], event_id: str, body: str) -> dict[str, str]:
    now = timezone.now()
    signatures = [standardwebhooks.Webhook(secret).sign(event_id, now, body) for secret in secrets]
    return {
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }


@cache
def _trusted() -> ssl.SSLContext:
    return ssl.create_default_context()


def _cause(error: Exception) -> str:
    # A protocol error quotes what the receiver sent.
    quotes_receiver = isinstance(error, httpx2.ProtocolError)
    return type(error).__name__ if quotes_receiver else f"{type(error).__name__}, {error}"


def _take_answer(event: OutgoingEvent, response: httpx2.Response) -> None:
    status = response.status_code
    if response.is_success:
        _finish(event, f"HTTP {status}", Status.DELIVERED)
    elif status == HTTPStatus.GONE:
        _switch_off(event)
    else:
        _retry(event, describe(response), _retry_after(response))


def describe(response: httpx2.Response) -> str:
    status = response.status_code
    return f"HTTP {status}" + (". Redirects are not followed." if 300 <= status < 400 else "")


def _retry_after(response: httpx2.Response) -> float:
    """The seconds that the subscriber asks us to wait, up to our own longest wait."""
    header, seconds = response.headers.get("retry-after", "").strip(), 0.0
    with suppress(ValueError, TypeError, OverflowError):
        if header.isdecimal():
            seconds = float(header)
        else:
            seconds = (parsedate_to_datetime(header) - timezone.now()).total_seconds()
    return min(max(seconds, 0), WAITS[-1])


@transaction.atomic
def _switch_off(event: OutgoingEvent) -> None:
    _finish(event, "HTTP 410, so the subscription is switched off.", Status.FAILED)
    log.lock(log.system_stream(endpoints.STREAM))
    if Subscription.objects.filter(pk=event.subscription_id, active=True).update(active=False):
        endpoints.record("webhook.changed", name=event.subscription.name, active=False)


@transaction.atomic
def _finish(event: OutgoingEvent, result: str, status: str) -> None:
    _end(event, result, status)
    Attempt.objects.create(event=event, result=result)


@transaction.atomic
def _end(event: OutgoingEvent, result: str, status: str) -> None:
    """A person's reply is sent once one subscriber has it, and has failed once none can get it."""
    if not (reply := _replies_in(event).first()):
        event.finish(status=status)
        return
    # Without the lock, two subscribers that fail together would each see the other still waiting.
    log.lock(event.conversation_id)
    event.finish(status=status)
    copies = OutgoingEvent.objects.filter(
        conversation=reply.conversation_id, event_id=event.event_id
    )
    if status == Status.DELIVERED:
        replies.mark_sent(reply)
    elif not copies.exclude(status=Status.FAILED).exists():
        replies.mark_undelivered(reply, _problem(event, result))


def _replies_in(event: OutgoingEvent) -> QuerySet[Reply]:
    """The person's reply that the event carries. The agent's have no row on these channels."""
    if event.type != EventType.REPLY or not event.body:
        return Reply.objects.none()
    seq = json.loads(event.body)["data"]["seq"]
    return Reply.objects.filter(conversation=event.conversation_id, seq=seq)


def _problem(event: OutgoingEvent, result: str) -> str:
    return f"The subscription {event.subscription} did not take it. {result.rstrip('.')}."


def _retry(event: OutgoingEvent, result: str, retry_after: float = 0) -> None:
    Attempt.objects.create(event=event, result=result)
    _replies_in(event).filter(status=Reply.Status.WAITING).update(error=_problem(event, result))
    QUEUE.retry(event, at_least=retry_after)
    if retry_after:
        until = timezone.now() + timedelta(seconds=retry_after)
        Subscription.objects.filter(pk=event.subscription_id).update(wait_until=until)
