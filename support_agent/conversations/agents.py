"""Building the agent for a run, with its tools, budgets and the conversation's ledger."""

from collections.abc import Collection
from decimal import Decimal
from functools import partial
from uuid import UUID

from django.conf import settings
from django.core.management.base import CommandError
from django.db.models import F, Q, QuerySet, Sum
from django.utils import timezone

from orders import lookup, money, requests
from orders.actions.statements import changes_of
from orders.database import release_connection
from orders.models import Action, Customer
from support_agent.agent import Agent, ExecutionContext
from support_agent.agent.evidence import Fact
from support_agent.conversations.models import Conversation, Run
from support_agent.conversations.outcomes import ONE_VISIT
from support_agent.conversations.prompts import frozen_prompt, instructions
from support_agent.help import policy_passage
from support_agent.llm import ModelError, load_model
from support_agent.llm.loading import RULES
from support_agent.llm.types import Json
from support_agent.tools import registry
from support_agent.tools.added import check_argument_names

# Each order that is looked up ahead of the model costs a few hundred tokens in every request.
ORDERS_AHEAD = 3
# How many characters of a message are searched for the order that it is about.
MAX_SEARCHED = 1000


def agent_for(run: Run) -> Agent:
    conversation, planner = run.conversation, run.planner or settings.MODEL
    text, definitions = frozen_prompt(conversation)
    offered = {definition["name"] for definition in definitions}
    tools = [
        tool
        for tool in registry.all_tools()
        if (run.direct or tool.name in offered)
        and (not conversation.customer_id or registry.allowed_when_bound(tool))
        and (not conversation.is_visitors or registry.allowed_for_visitors(tool))
    ]
    agent = Agent(planner, tools, text, **settings.BUDGETS)
    agent.definitions = definitions
    agent.ledger = partial(ledger_of, conversation.pk)
    agent.policy = partial(policy_passage.text_for, "")
    if planner != RULES:
        agent.veto = partial(_daily_token_limit, public=run.is_public)
        if conversation.customer:
            agent.lookups = partial(_lookups_for, run, conversation.customer)
    return agent


def _lookups_for(run: Run, customer: Customer, context: ExecutionContext) -> list[tuple[str, Json]]:
    """What a model would ask for first: the profile, and the orders most likely to be meant."""
    recent = run.conversation.runs.filter(pk__lt=run.pk, created_at__gt=timezone.now() - ONE_VISIT)
    if context.has_lookups and recent.exists():
        return []
    words = context.message_text[:MAX_SEARCHED]
    # If the words name an order, no others are shown in full: small models mix them up.
    orders = lookup.find_orders(words, of=customer).orders[:ORDERS_AHEAD]
    return [
        ("get_customer", {"customer_id": customer.shop_id}),
        *(("get_order", {"order_id": order.shop_id}) for order in orders),
    ]


def ledger_of(conversation_id: UUID, others: Collection[str]) -> list[Fact]:
    found = requests.summaries(Q(stream=conversation_id) | Q(pk__in=others))
    return [fact_of(summary, conversation_id) for summary in found]


def fact_of(summary: requests.Summary, conversation_id: UUID) -> Fact:
    request, amount = summary.request, summary.amount
    changes = changes_of(request) if isinstance(request, Action) else []
    return Fact(
        kind=summary.kind,
        status=summary.status,
        id=summary.id,
        order_id=summary.order_id,
        amount=None if amount is None else Decimal(money.plain(amount, summary.currency)),
        currency=summary.currency,
        here=request.stream_id == conversation_id,
        returned=bool(request.returned_at),
        outcome=" ".join(change.after for change in changes),
    )


def _daily_token_limit(*, public: bool) -> str:
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    today = Run.objects.filter(created_at__gte=midnight)
    of_public = today.filter(conversation__channel__in=Conversation.OUR_CHANNELS, aside=False)
    for most, runs, what in (
        (settings.TOKENS_PER_DAY, today, "tokens"),
        (public and settings.PUBLIC_TOKENS_PER_DAY, of_public, "tokens for email and chat"),
    ):
        if most and _tokens_of(runs) >= most:
            return f"Today's {most:,.0f} {what} are used up, so the model was not asked."
    return ""


def _tokens_of(runs: QuerySet[Run]) -> int:
    used: int = runs.aggregate(used=Sum(F("input_tokens") + F("output_tokens"), default=0))["used"]
    release_connection()
    return used


def check_planner() -> None:
    """Refuse to start with settings under which every conversation would fail."""
    instructions()
    try:
        load_model(settings.MODEL)
        if settings.MODEL.startswith("anthropic"):
            for tool in registry.all_tools():
                check_argument_names(tool)
    except (ModelError, ValueError) as error:
        raise CommandError(str(error)) from None
    registry.prepare()
