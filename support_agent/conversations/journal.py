"""Writing the loop's events to the audit log, each batch in one transaction."""

import logging
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import F

from audit import log
from orders.database import release_connection
from orders.models import Order
from support_agent.agent.context import Event, ExecutionContext, Kind
from support_agent.conversations import live, outcomes
from support_agent.conversations.endings import conclude
from support_agent.conversations.locks import locked_conversation
from support_agent.conversations.models import Conversation, Run
from support_agent.llm.loading import RULES
from support_agent.llm.rules.turn import has_requests_waiting
from support_agent.tools.base import Caller

logger = logging.getLogger(__name__)

AGENT = "agent"


class AuditJournal:
    def __init__(self, run: Run, context: ExecutionContext, caller: Caller) -> None:
        self.run = run
        self.context = context
        self.caller = caller
        self.actor = log.actor_of(run.requested_by_id) if run.direct else AGENT
        self._draft = ""
        self._linked_orders: set[int] = set()
        self._linked_customers: set[int] = set()

    def record(self, events: Sequence[Event]) -> None:
        *events, last = events
        over, key = last.kind == Kind.TURN_ENDED, self.run.conversation_id
        verdict = outcomes.judge(self.context, events, last.data) if over else None
        with transaction.atomic():
            if verdict:
                with locked_conversation(key) as conversation:
                    confirmed = bool(self.context.agreed_in(str(self.run.turn)))
                    last = conclude(conversation, last.data, self.run, confirmed=confirmed)
                    outcomes.note(conversation, self.run, verdict)
                    if confirmed and verdict.served:
                        self._go_on_with_other_requests(conversation)
            log.append(key, *(log.Record(e.kind, e.data, self.actor) for e in (*events, last)))
            # After the append, since the stream's lock comes first. LeaseLost rolls it all back.
            save = self.run.finish if over else self.run.renew
            save(started=True, **_token_counts([*events, last]))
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

    def _go_on_with_other_requests(self, conversation: Conversation) -> None:
        """A yes is served by code alone, so what the rules had put off needs a turn of its own."""
        run = self.run
        others = conversation.runs.open().exclude(pk=run.pk)
        if has_requests_waiting(self.context.history) and not others.exists():
            same = {name: getattr(run, name) for name in ("requested_by_id", "relayed", "aside")}
            conversation.runs.create(planner=RULES, in_person=run.in_person, **same)

    def _link(self) -> None:
        """Link the conversation to the orders and customers that tools have shown in it."""
        conversation, orders = self.run.conversation, list(self.caller.orders_seen)
        if (subject := self._subject(orders)) and subject.pk != conversation.order_id:
            conversation.order = subject
            conversation.save(update_fields=["order"])
        if new := {order.pk for order in orders} - self._linked_orders:
            conversation.orders.add(*new)
            self._linked_orders |= new
        if new := self.caller.customers_seen - self._linked_customers:
            conversation.customers.add(*new)
            self._linked_customers |= new
        del self.caller.orders_seen[: len(orders)]

    def _subject(self, shown: list[Order]) -> Order | None:
        """The order shown last. Of those looked up ahead of the model, the first is likeliest."""
        if self.context.looking_ahead:
            numbers = [call.input.get("order_id") for call in self.context.calls]
            shown = [o for number in reversed(numbers) for o in shown if o.shop_id == number]
        return shown[-1] if shown else None


def _token_counts(events: Sequence[Event]) -> dict[str, Any]:
    """Updates that add the tokens of the model's replies to the run's counts."""
    replies = [event.data["reply"] for event in events if event.kind == Kind.MODEL_REPLIED]
    names = ("input_tokens", "output_tokens") if replies else ()
    return {name: F(name) + sum(reply[name] for reply in replies) for name in names}
