"""Erasing a person, or one conversation's content. Headers and money facts stay."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.utils import timezone

from audit import log
from audit.format import ERASED
from audit.models import Entry, Stream
from orders import erasure, locks, names
from orders.errors import Conflict
from orders.models import Customer, Order, Payout
from orders.pseudonyms import pseudonym
from support_agent.api.models import IdempotencyKey
from support_agent.console.models import Upload
from support_agent.conversations.models import Conversation, Reply, Run
from support_agent.lib import sqlite_wal
from support_agent.privacy import emails as mail
from support_agent.privacy import personal_data, photo_files, text_search, word_index
from support_agent.privacy.models import Erased, FollowUp, LegalHold
from support_agent.storefront import sessions
from support_agent.webhooks.models import Delivery, OutgoingEvent

STREAM = "erasures"
KEPT = (*erasure.KEPT_KINDS, "conversation.opened", "exported", ERASED)
TITLE = "Erased"
DONE = "Erased. Their orders and refunds remain, under a blank record."
STILL_NEEDS_PERSON = "A person was needed here. The reason was erased with the conversation."
UNSENT = "A reply was erased before it was sent, so the customer has had no answer."
# A turn that starts this soon after an erasure's last statement may still precede its commit.
COMMIT_MARGIN = timedelta(seconds=5)


def obstacles(found: personal_data.Traces) -> Iterator[str]:
    keys, conversations = [customer.pk for customer in found.customers], found.conversations
    shown = Conversation.customers.through.objects.filter(conversation__in=conversations)
    visitors = Conversation.objects.filter(pk__in=conversations).exclude(visitor_email="")
    held = Q(customer__in=keys) | Q(customer__in=shown.values("customer"))
    held |= Q(customer__email_key__in=visitors.values(address=Lower("visitor_email")))
    held |= mail.holders(found.received_mail)
    for hold in LegalHold.objects.filter(held).select_related("customer").order_by("pk"):
        shared = "" if hold.customer_id in keys else ", who is in one of the same conversations,"
        yield f"{hold.customer.shop_id}{shared} is under a legal hold: {hold.reason}"
    still_open = erasure.open_refunds().filter(stream__in=conversations)
    for refund in still_open.order_by("created_at", "pk"):
        yield f"The refund {refund.pk} is still open: {refund.get_status_display().lower()}."
    waiting = erasure.open_actions().filter(stream__in=conversations)
    for action in waiting.order_by("created_at", "pk"):
        yield f"The action {action.pk} is still open: {action.get_status_display().lower()}."
    running = Run.objects.open().filter(conversation__in=conversations)
    for key in dict.fromkeys(running.values_list("conversation", flat=True)):
        yield f"The agent is at work in conversation {key}."
    for reply in _being_sent().filter(conversation__in=conversations):
        yield f"A reply is being sent in conversation {reply.conversation_id}."
    unfinished = Delivery.objects.filter(pk__in=found.deliveries, due_at__isnull=False)
    for delivery in unfinished.order_by("pk"):
        yield f"The webhook event {delivery.event_id} is still being worked on."
    if mail.stored().filter(pk__in=found.received_mail, due_at__isnull=False).exists():
        yield "An email of theirs has not been read yet."
    if Upload.objects.filter(due_at__isnull=False).exists():
        yield "A file of orders is being read."


def _being_sent() -> QuerySet[Reply]:
    """The replies whose words a worker may already have read."""
    return Reply.objects.filter(lease__isnull=False, due_at__gt=timezone.now())


def erase_customer(id_or_email: str, *, by: User | None = None) -> personal_data.Traces:
    """All or nothing. Raises Conflict with every reason that it cannot be done now."""
    started_at, actor = timezone.now(), log.actor_of(by.pk if by else None)
    # The search reads the whole log, so it comes before any lock.
    found = personal_data.find(id_or_email)
    with transaction.atomic():
        _lock(found)
        found = _with_late_mail(_with_late_deliveries(found, started_at), started_at)
        if reasons := list(obstacles(found)):
            raise Conflict(" ".join(reasons))
        keys = [customer.pk for customer in found.customers]
        if not personal_data.linked_conversations(keys) <= found.conversations:
            raise Conflict("A conversation has just looked this customer up. Try again.")
        if not personal_data.visits_from(found.emails) <= found.conversations:
            raise Conflict("A message has just come from this address. Try again.")
        for key in found.conversations:
            erase_conversation(key, "request", actor)
        _own_conversations(found).update(needs_person="", waiting_since=None, visitor_email="")
        _erase_in_orders(found)
        _erase_in_idempotency_keys(found.emails)
        erase_deliveries(Delivery.objects.filter(pk__in=found.deliveries))
        mail.erase(mail.stored().filter(pk__in=found.received_mail))
        Upload.objects.filter(pk__in=found.uploads).delete()
        sessions.erase(found.customers, found.emails, found.conversations)
        for customer in found.customers:
            erasure.blank_customer(locks.lock_customer(customer.pk), found.shared)
            FollowUp.objects.create(
                customer=customer, started_at=started_at, ended_at=timezone.now()
            )
        counts = {"conversations": len(found.conversations), "deliveries": len(found.deliveries)}
        log.record(
            log.system_stream(STREAM), "customer.erased", {"customers": keys, **counts}, actor
        )
    sqlite_wal.empty()
    return found


def _with_late_deliveries(found: personal_data.Traces, since: datetime) -> personal_data.Traces:
    """Add the events that arrived during the search, which would otherwise keep the person."""
    late = Delivery.objects.filter(received_at__gte=since - COMMIT_MARGIN).exclude(body="")
    waiting = Delivery.objects.filter(due_at__isnull=False)
    keys = set(found.deliveries)
    for events in (waiting, late):
        keys |= personal_data.deliveries_naming(found, events)
    return replace(found, deliveries=keys)


def _with_late_mail(found: personal_data.Traces, since: datetime) -> personal_data.Traces:
    late = mail.stored().filter(received_at__gte=since - COMMIT_MARGIN)
    return replace(found, received_mail=found.received_mail | mail.with_address(found.emails, late))


def _own_conversations(found: personal_data.Traces) -> QuerySet[Conversation]:
    """The conversations about this person alone. In the rest, someone else may await an answer."""
    others = Customer.objects.exclude(pk__in=[customer.pk for customer in found.customers])
    shared = Conversation.customers.through.objects.filter(
        conversation__in=found.linked, customer__in=others
    )
    only_theirs = Q(customer=None) & ~Q(pk__in=shared.values("conversation"))
    visits = Q(pk__in=personal_data.visits_from(found.emails))
    own = Q(customer__in=found.customers) | visits | (only_theirs & Q(visitor_email=""))
    return Conversation.objects.filter(own, pk__in=found.linked)


def _erase_in_orders(found: personal_data.Traces) -> None:
    theirs, emails = Order.objects.filter(customer__in=found.customers), found.emails
    person = erasure.pattern_of(found.customers, emails | found.streets)
    erasure.erase_in_orders(theirs, person.search)
    erasure.erase_in_options(theirs, person)
    ids = {customer.shop_id for customer in found.customers}
    erasure.erase_in_sync_reports(
        erasure.pattern_of(found.customers, emails | found.streets | ids).search
    )
    elsewhere = Payout.objects.filter(text_search.may_hold("gateway_id", emails))
    erasure.erase_in_references(elsewhere, names.pattern(emails).search)


def _erase_in_idempotency_keys(emails: set[str]) -> None:
    """A client may build its keys from an email. The API still knows a key by its pseudonym."""
    for record in IdempotencyKey.objects.filter(text_search.may_hold("key", emails)):
        record.key = pseudonym(record.key)
        record.save(update_fields=["key"])


def _lock(found: personal_data.Traces) -> None:
    """Lock what will be erased, in the order that `orders.locks` lays down."""
    deliveries = Delivery.objects.filter(pk__in=found.deliveries).order_by("pk")
    list(deliveries.select_for_update(no_key=True).values_list("pk"))
    for stream in (log.system_stream(STREAM), *sorted(found.conversations)):
        log.lock(stream)
    # So that no worker takes one up between the check for obstacles and the commit.
    due = Reply.objects.filter(conversation__in=found.conversations, due_at__isnull=False)
    list(due.order_by("pk").select_for_update(no_key=True).values_list("pk"))
    orders = Order.objects.filter(customer__in=found.customers).order_by("pk")
    for key in orders.values_list("pk", flat=True):
        locks.lock_order(key)
    for customer in found.customers:
        locks.lock_customer(customer.pk)


def erase_conversation(key: UUID, cause: str, actor: str = log.SYSTEM) -> None:
    """The caller's transaction holds the stream, and has seen that no run is open.

    It stays bound to its customer, or a later message in it could look at anyone.
    """
    personal = Entry.objects.filter(stream=key).exclude(kind__in=KEPT)
    word_index.forget(word_index.LOG, personal)
    log.erase(key, personal.values_list("seq", flat=True), {"cause": cause}, actor)
    conversation = Conversation.objects.filter(pk=key)
    conversation.update(title=TITLE, search_text="", thread_key="", offer_id="")
    conversation.exclude(needs_person="").update(needs_person=STILL_NEEDS_PERSON)
    _drop_replies(key, cause)
    photo_files.erase(key)
    mail.erase_in_conversation(key)
    erasure.erase_notes([key])
    erasure.erase_actions([key])
    outbox = OutgoingEvent.objects.filter(conversation=key)
    outbox.filter(due_at__isnull=False).update(
        due_at=None, lease=None, status=OutgoingEvent.Status.FAILED
    )
    outbox.update(body="")
    length = Stream.objects.get(pk=key).length
    Erased.objects.update_or_create(conversation_id=key, defaults={"length": length})


def _drop_replies(key: UUID, cause: str) -> None:
    """Their words are gone. If the conversation is someone else's, that person is still waiting."""
    replies = Reply.objects.filter(conversation=key)
    unsent = replies.filter(status__in=(Reply.Status.DRAFT, Reply.Status.WAITING))
    if unsent.update(status=Reply.Status.DISCARDED) and cause != "retention":
        conversation = Conversation.objects.get(pk=key)
        conversation.flag_for_person(conversation.needs_person or UNSENT)
        conversation.save()
    replies.update(due_at=None, lease=None, error="")


def erase_deliveries(deliveries: QuerySet[Delivery]) -> None:
    """Each event keeps its id, so that a repeat of it is still dropped."""
    word_index.forget(word_index.DELIVERIES, deliveries)
    deliveries.update(body="", detail="", thread=None)


def erase_if_idle(keys: Collection[UUID], among: QuerySet[Conversation], cause: str) -> None:
    """Erase each of these conversations, if it is idle and still in `among` once it is locked."""
    for key in keys:
        with transaction.atomic():
            closed = Delivery.objects.filter(conversation=key, due_at=None)
            list(closed.select_for_update(no_key=True).values_list("pk"))
            log.lock(key)
            if idle(among).filter(pk=key).exists():
                erase_conversation(key, cause)
                Conversation.objects.filter(pk=key).update(visitor_email="")
                erase_deliveries(closed)
    if keys:
        sqlite_wal.empty()


def idle(conversations: QuerySet[Conversation]) -> QuerySet[Conversation]:
    held = Customer.objects.filter(legal_hold__isnull=False).exclude(email_key="")
    return (
        conversations.alias(address=Lower("visitor_email"))
        .exclude(address__in=held.values("email_key"))
        .exclude(pk__in=_being_sent().values("conversation"))
        .exclude(pk__in=Run.objects.open().values("conversation"))
        .exclude(pk__in=erasure.open_refunds().values("stream"))
        .exclude(pk__in=erasure.open_actions().values("stream"))
        .exclude(customers__legal_hold__isnull=False)
    )
