"""Working on a stored event until it is done, ignored or in front of a person."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from orders import lookup
from orders.errors import ShopError
from orders.models import Customer
from orders.work import Queue
from support_agent.agent.validation import UNSTORABLE
from support_agent.conversations import intake, staff_actions
from support_agent.conversations.locks import locked_conversation
from support_agent.conversations.models import Conversation
from support_agent.lib.json_input import parse_json
from support_agent.tools.base import GatewayBusy
from support_agent.webhooks import shop_reports, standard_events, stripe_events
from support_agent.webhooks.models import TEST_EVENT, Delivery, Endpoint
from support_agent.webhooks.outcomes import NotYet, Outcome

# Seconds between tries of an event that waits for its order or for Stripe: from 1 up to 900.
WAITS = tuple(min(1.25**n, 900) for n in range(32))


def process(delivery_id: int) -> None:
    """Handle the event if it is due. For a message, handle all of its thread's, oldest first."""
    if thread := Delivery.objects.filter(pk=delivery_id).values_list("thread", flat=True).first():
        QUEUE.work_through(thread=thread)
    else:
        QUEUE.work_on_next(pk=delivery_id)


def queue_of(rows: QuerySet[Delivery], dispatch: Callable[[Delivery], None]) -> Queue[Delivery]:
    """`dispatch` ends by calling `finish`, or raises NotYet, or ShopError for a person to see."""
    handle = partial(_handle, dispatch)
    return Queue(rows.select_related("endpoint"), handle, give_up=_give_up, ordering_key="thread")


def _handle(dispatch: Callable[[Delivery], None], delivery: Delivery) -> None:
    if delivery.type == TEST_EVENT:
        finish(delivery, lambda: Outcome(detail="A test, which changes nothing."))
        return
    try:
        dispatch(delivery)
    except NotYet as wait:
        _wait(delivery, wait)
    except GatewayBusy:
        delivery.retry_in(delivery.next_wait(WAITS), crashes=0)
    except ShopError as error:
        finish(delivery, partial(hand_off, delivery, str(error)))


def _give_up(delivery: Delivery) -> None:
    reason = "Work on this event failed again and again. The server's log has the cause."
    finish(delivery, partial(hand_off, delivery, reason))


def _dispatch(delivery: Delivery) -> None:
    try:
        event = parse_json(delivery.body.encode())
    except ValueError as error:
        raise ShopError(str(error)) from None
    if delivery.endpoint.kind == Endpoint.Kind.STRIPE:
        # It calls Stripe, so it runs outside any transaction. Repeating it is harmless.
        outcome = stripe_events.handle(event)
        finish(delivery, lambda: outcome)
    else:
        shop_reports.catch_up(delivery, event)
        standard_events.fetch_order(delivery, event)
        finish(delivery, lambda: standard_events.handle(delivery, event))


QUEUE = queue_of(Delivery.objects.exclude(endpoint__kind=Endpoint.Kind.SHOPIFY), _dispatch)


def finish(delivery: Delivery, work: Callable[[], Outcome]) -> None:
    """Do the work and close the delivery in one transaction, so that it takes effect once."""
    with transaction.atomic():
        delivery.finish()
        outcome = work()
        Delivery.objects.filter(pk=delivery.pk).update(
            status=outcome.status,
            detail=outcome.detail,
            conversation=outcome.conversation,
            customer=_customer_in(delivery),
            body="" if outcome.erase_body else F("body"),
        )


def _wait(delivery: Delivery, wait: NotYet) -> None:
    seconds_left = (delivery.received_at + wait.patience - timezone.now()).total_seconds()
    if seconds_left > 0:
        seconds = min(delivery.next_wait(WAITS), seconds_left)
        delivery.retry_in(seconds, detail=str(wait), crashes=0)
    elif wait.then_ignore:
        finish(delivery, lambda: Outcome(Delivery.Status.IGNORED, str(wait)))
    else:
        finish(delivery, partial(hand_off, delivery, str(wait), wait.customer))


def hand_off(delivery: Delivery, reason: str, customer: Customer | None = None) -> Outcome:
    title = f"Webhook {delivery.endpoint.name}: {delivery.type or 'event'} {delivery.event_id}"
    reason = UNSTORABLE.sub("?", reason)
    if delivery.thread:
        # The message that could not be read may have been a no.
        with_offer = Conversation.objects.exclude(offer_id="")
        for found in set(with_offer.filter(deliveries__thread=delivery.thread)):
            with locked_conversation(found.pk) as of_thread:
                of_thread.offer_id = ""
    conversation = intake.open_conversation(
        standard_events.CHANNEL, title, customer=customer or _customer_in(delivery)
    )
    # Linked first, so that the hand-off's outgoing event can name the event behind it.
    Delivery.objects.filter(pk=delivery.pk).update(conversation=conversation)
    staff_actions.hand_to_person(conversation.pk, reason, received=delivery.body)
    return Outcome(Delivery.Status.HANDED_OFF, reason, conversation)


def _customer_in(delivery: Delivery) -> Customer | None:
    with suppress(ShopError, ValueError):
        if named := customer_id_in(delivery.body):
            return lookup.get_customer(named)
    return None


def customer_id_in(body: str) -> str:
    """The customer's id in an event's body, even a malformed one, or else an empty string."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        data = parse_json(body.encode())["data"]
        return UNSTORABLE.sub("", str(data.get("customer_id") or data["customer"]["id"])).strip()
    return ""
