"""Working on a conversation's runs in order, each from wherever its log stands."""

import logging
import time
from functools import partial
from uuid import UUID

from django.db import DatabaseError
from django.utils import timezone

from audit import log
from orders.database import release_connection
from orders.requester import Requester
from orders.work import MAX_CRASHES, LeaseLost, Queue
from support_agent.agent import Agent, ExecutionContext
from support_agent.agent.loop import RetryLater, giving_up
from support_agent.agent.tool import Interrupted
from support_agent.conversations.agents import agent_for
from support_agent.conversations.endings import abandon
from support_agent.conversations.journal import AuditJournal
from support_agent.conversations.locks import load_context
from support_agent.conversations.models import Conversation, Run
from support_agent.conversations.photo_claims import photo_for
from support_agent.lib import logs
from support_agent.llm.types import Json
from support_agent.tools.base import Caller, GatewayBusy

logger = logging.getLogger(__name__)

CUT_SHORT = "Work on this request was cut short again and again."
# Seconds that a run waits when too many others are already waiting for the gateway.
GATEWAY_WAITS = (0.5, 1, 2, 4, 8, 15)
VISITOR_ADVICE = {
    "chat": "For help with one, ask them to sign in with the button in the chat.",
    "email": "For help with one, hand the conversation to a person.",
}


def work_on(conversation_id: UUID) -> None:
    """Do the conversation's runs that are due, in order. Safe to call twice, or for nothing."""
    try:
        QUEUE.work_through(conversation=conversation_id)
    except Interrupted:
        logger.exception("The run was interrupted, and will be taken up again")


def finish(run: Run, timeout: float | None = None) -> bool:
    """Work on a run in this thread, or wait for the worker that has it. False on a timeout."""
    started = time.monotonic()
    while timeout is None or time.monotonic() - started < timeout:
        work_on(run.conversation_id)
        if not Run.objects.open().filter(pk=run.pk).exists():
            return True
        release_connection()
        time.sleep(0.05)
    return False


def finish_if_next(run: Run) -> None:
    """Do a person's own call now. If a turn is ahead of it, that turn's worker does it next."""
    ahead = Run.objects.open().filter(conversation=run.conversation_id, pk__lt=run.pk)
    if not ahead.exists():
        finish(run, timeout=10)


def _take_turn(run: Run) -> None:
    with logs.about(conversation=run.conversation_id, run=run.turn):
        agent, context, journal = _load_turn(run)
        release_connection()
        try:
            # Only after a crash can a call have started without its result being logged.
            agent.advance(context, journal, resumed=run.started and run.crashes > 0)
        except RetryLater as retry:
            run.retry_in(retry.seconds)
        except GatewayBusy:
            run.retry_in(run.next_wait(GATEWAY_WAITS))
        except Interrupted as interruption:
            # A tool lets only Interrupted through, so a lost lease arrives wrapped in one.
            if isinstance(interruption.__cause__, LeaseLost):
                raise LeaseLost from None
            raise
        except (LeaseLost, DatabaseError):
            raise
        except Exception:
            logger.exception("The run failed")
            reason = "The agent met an error. The server's log has it."
            journal.record([giving_up(context, reason)])


def _hand_off(run: Run) -> None:
    """Give a run that keeps crashing to a person, with what it had found if that can be read."""
    if run.crashes > MAX_CRASHES + 1:
        abandon(run, CUT_SHORT)
        return
    _, context, journal = _load_turn(run)
    journal.record([giving_up(context, CUT_SHORT)])


QUEUE = Queue(
    Run.objects.select_related("conversation__prompt", "conversation__customer"),
    _take_turn,
    give_up=_hand_off,
    ordering_key="conversation",
)


def _load_turn(run: Run) -> tuple[Agent, ExecutionContext, AuditJournal]:
    """Rebuild the conversation from its log, and log the turn's start if it has none yet."""
    conversation, agent = run.conversation, agent_for(run)
    context = load_context(conversation.pk)
    in_background = not (run.in_person or run.direct)
    context.caller = Caller(
        _requester(run, context), conversation.customer, in_background, run.is_public
    )
    journal = AuditJournal(run, context, context.caller)
    if not run.started:
        briefing = {**_briefing(run), **({"aside": True} if run.aside else {})}
        agent.start(context, journal, str(run.turn), briefing)
    return agent, context, journal


def _requester(run: Run, context: ExecutionContext) -> Requester:
    so_far = Run.objects.filter(conversation=run.conversation_id, pk__lte=run.pk)
    # Whoever relayed a message counts too, since they could have written it themselves.
    askers = so_far.exclude(requested_by=None).values_list("requested_by", flat=True)
    return Requester(
        stream=run.conversation_id,
        run=str(run.retry_of or run.turn),
        user_id=run.author_id,
        askers=sorted(set(askers)),
        check_lease=run.renew,
        customer_id=run.conversation.customer_id,
        # A call that staff make by hand is their own act, and is logged as that.
        confirm=(run.conversation.confirm or run.aside) and not run.direct,
        unproved=not run.aside and _came_by_email(run),
        agreed=context.agreed_in(str(run.turn)),
        photo_for=partial(photo_for, run),
    )


def _came_by_email(run: Run) -> bool:
    conversation = run.conversation
    if conversation.by_email or conversation.channel != Conversation.Channel.CHAT:
        return conversation.by_email
    # The row describes the latest message, which may have come in the chat after this turn's email.
    turn = str(run.retry_of or run.turn)
    return any(
        entry.content.get("turn") == turn and "email" in entry.content.get("via", {})
        for entry in log.read(conversation.pk)
    )


def _briefing(run: Run) -> Json:
    conversation, today = run.conversation, timezone.localdate().isoformat()
    text = f"Today is {today}."
    if conversation.is_visitors:
        way = "email" if conversation.by_email else "chat"
        text += f" This is a visitor, so you cannot see any order. {VISITOR_ADVICE[way]}"
        return {"text": text, "data": {"today": today, "visitor": way}}
    if conversation.customer:
        text += (
            f" This conversation is with the customer whose id is {conversation.customer.shop_id}."
        )
    if not (conversation.confirm or run.aside):
        return {"text": text, "data": {"today": today}}
    text += (
        " Call the tool for a refund or a change straight away, one at a time. The shop's code "
        "then asks the customer for a yes, so do not ask for one yourself."
    )
    return {"text": text, "data": {"today": today, "confirm": True}}
