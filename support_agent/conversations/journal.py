"""The loop's journal: each batch of events is one transaction on the audit stream."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from audit import log, prepared
from orders.locks import release_connection
from orders.models import Refund, RefundEvent
from orders.statements import refunds_in, statement
from support_agent.agent.context import Event, ExecutionContext, Kind, Result
from support_agent.agent.validation import UNSTORABLE
from support_agent.conversations import leases, live
from support_agent.conversations.models import Conversation, Run
from support_agent.tools.base import Caller

logger = logging.getLogger(__name__)

AGENT = "agent"
HANDED_OFF = "A person on our team will take it from here."


@contextmanager
def locked_conversation(conversation_id: UUID) -> Iterator[Conversation]:
    """A transaction in which the conversation may be changed. It is saved at the end."""
    with transaction.atomic(savepoint=False):
        log.lock(conversation_id)
        [conversation] = _conversation(conversation_id)
        yield conversation
        conversation.updated_at = timezone.now()
        prepared.save(conversation)


@prepared.query
def _conversation(key: UUID) -> QuerySet[Conversation]:
    return Conversation.objects.filter(pk=key)


def load_context(conversation_id: UUID) -> ExecutionContext:
    return ExecutionContext.fold(Event(e.kind, e.content) for e in log.read(conversation_id))


def state_ledger(conversation: Conversation) -> str:
    """What the ledger says of this conversation's refunds. Every reply ends with it."""
    refunds = refunds_in(conversation.pk)
    conversation.stated = {refund.pk: refund.status for refund in refunds}
    return statement(refunds)


def conclude(conversation: Conversation, data: dict[str, Any], *, direct: bool = False) -> Event:
    """Turn the loop's ending into the reply that is shown, and bring the conversation in line."""
    result = Result(**data["result"])
    handed_off = result.status == "handed_off"
    if handed_off:
        conversation.flag_for_person(UNSTORABLE.sub("", result.reason))
    if handed_off or not direct:
        conversation.handed_off = handed_off
    ledger = state_ledger(conversation)
    if conversation.stated:
        _drop_plain_news(conversation.pk)
    parts = [result.text, HANDED_OFF if handed_off else "", ledger]
    reply = "\n\n".join(filter(None, parts))
    return Event(Kind.TURN_ENDED, {**data, "statement": ledger, "reply": reply})


def abandon(run: Run, reason: str) -> None:
    """Hand a run off without reading its log or loading an agent, since that may be what fails."""
    ending = {"turn": str(run.turn), "result": asdict(Result("handed_off", reason=reason))}
    with locked_conversation(run.conversation_id) as conversation:
        leases.fence(run, over=True)
        if not run.started:
            log.record(conversation.pk, Kind.TURN_SKIPPED, {"turn": str(run.turn)})
        log.record(conversation.pk, Kind.TURN_ENDED, conclude(conversation, ending).data)


@prepared.update
def _drop_plain_news(key: UUID) -> tuple[QuerySet[RefundEvent], dict[str, Any]]:
    """The reply has just stated it, and it calls for no alarm or email: see `news`."""
    plain = RefundEvent.objects.filter(
        refund__in=Refund.objects.filter(stream=key),
        cause__in=("requested", "gateway"),
        status__in=(Refund.Status.PROCESSING, Refund.Status.SUCCEEDED),
    )
    return plain, {"handled": True}


class AuditJournal:
    def __init__(self, run: Run, context: ExecutionContext, caller: Caller) -> None:
        self.run = run
        self.context = context
        self.caller = caller
        self.actor = log.actor_of(run.requested_by_id) if run.direct else AGENT
        self._draft = ""
        self._linked: set[tuple[str, int]] = set()

    def record(self, events: Sequence[Event]) -> None:
        *events, last = events
        over, key = last.kind == Kind.TURN_ENDED, self.run.conversation_id
        with transaction.atomic():
            if over:
                with locked_conversation(key) as conversation:
                    last = conclude(conversation, last.data, direct=self.run.direct)
            log.append(key, *(log.Record(e.kind, e.data, self.actor) for e in (*events, last)))
            # After the append, which took the stream's lock. A lost lease undoes it all.
            leases.fence(self.run, *_tokens([*events, last]), over=over)
            self._link()
        self._draft = ""
        if over:
            logger.info("The turn ended: %s", last.data["result"]["status"])
        else:
            release_connection()

    def draft(self, text: str) -> None:
        self._draft += text
        key = live.draft_key(self.context.execution_id, self.context.step, self.context.failures)
        live.publish_draft(self.run.conversation_id, key, self._draft)

    def _link(self) -> None:
        conversation, orders = self.run.conversation, list(self.caller.orders_seen)
        if orders and orders[-1].pk != conversation.order_id:
            conversation.order = orders[-1]
            prepared.save(conversation, "order")
        for link, column, keys in (
            (Conversation.orders.through, "order_id", {order.pk for order in orders}),
            (Conversation.customers.through, "customer_id", set(self.caller.customers_seen)),
        ):
            new = [key for key in keys if (column, key) not in self._linked]
            rows = [link(conversation_id=conversation.pk, **{column: key}) for key in new]
            prepared.insert(*rows, ignore_conflicts=True)
            self._linked.update((column, key) for key in new)


def _tokens(events: Sequence[Event]) -> tuple[int, int]:
    replies = [event.data["reply"] for event in events if event.kind == Kind.MODEL_REPLIED]
    return sum(r["input_tokens"] for r in replies), sum(r["output_tokens"] for r in replies)
