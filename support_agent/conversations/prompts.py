"""The agent as a conversation gets it: its frozen prompt, its tools, budgets and ledger."""

import hashlib
import json
from collections.abc import Collection
from decimal import Decimal
from functools import lru_cache, partial
from pathlib import Path
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management.base import CommandError
from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from audit import prepared
from orders import money
from orders.locks import release_connection
from orders.models import Refund
from orders.statements import refunds_in
from support_agent.agent import Agent, Tool
from support_agent.agent.evidence import KnownRefund
from support_agent.agent.paging import read_more
from support_agent.agent.prompt import DEFAULT_INSTRUCTIONS
from support_agent.conversations.models import Conversation, Prompt, Run
from support_agent.llm import ModelError, load_model
from support_agent.llm.loading import RULES
from support_agent.llm.types import Json
from support_agent.tools import registry


def instructions() -> str:
    if not settings.INSTRUCTIONS_FILE:
        return DEFAULT_INSTRUCTIONS
    try:
        return Path(settings.INSTRUCTIONS_FILE).read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise ImproperlyConfigured(
            f"Cannot read SUPPORT_AGENT_INSTRUCTIONS_FILE: {error}"
        ) from None


def current_prompt() -> Prompt:
    digest, content = _freeze(instructions(), tuple(map(_Same, (*registry.all_tools(), read_more))))
    prompt = Prompt(digest, content)
    if not _stored(digest):
        prepared.insert(prompt, ignore_conflicts=True)
    return prompt


class _Same:
    """A tool as a cache's key. An app's own class of tool need not be hashable."""

    def __init__(self, tool: Tool) -> None:
        self.tool = tool

    def __hash__(self) -> int:
        return id(self.tool)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.tool is self.tool


@lru_cache(maxsize=4)
def _freeze(text: str, keys: tuple[_Same, ...]) -> tuple[str, str]:
    tools = [key.tool for key in keys]
    frozen = {
        "instructions": text,
        "tools": [tool.definition for tool in tools],
        "unbound_only": [tool.name for tool in tools if not registry.keeps_to_one_customer(tool)],
    }
    content = json.dumps(frozen)
    return hashlib.sha256(content.encode()).hexdigest(), content


@prepared.query
def _stored(digest: str) -> QuerySet[Prompt, str]:
    return Prompt.objects.filter(digest=digest).values_list("digest", flat=True)


def frozen_prompt(conversation: Conversation) -> tuple[str, list[Json]]:
    """The instructions and tool definitions that every request of the conversation carries."""
    frozen = json.loads(conversation.prompt.content)
    withheld = frozen.get("unbound_only", ()) if conversation.customer_id else ()
    return frozen["instructions"], [t for t in frozen["tools"] if t["name"] not in withheld]


def agent_for(run: Run) -> Agent:
    conversation, planner = run.conversation, run.planner or settings.MODEL
    text, definitions = frozen_prompt(conversation)
    offered = {definition["name"] for definition in definitions}
    tools = [
        tool
        for tool in registry.all_tools()
        if (run.direct or tool.name in offered)
        and (not conversation.customer_id or registry.keeps_to_one_customer(tool))
    ]
    agent = Agent(planner, tools, text, **settings.BUDGETS)
    agent.definitions = definitions
    agent.ledger = partial(_ledger, conversation.pk)
    if settings.TOKENS_PER_DAY and planner != RULES:
        agent.veto = _day_is_spent
    return agent


def _ledger(conversation_id: UUID, others: Collection[str]) -> list[KnownRefund]:
    refunds = refunds_in(conversation_id)
    if elsewhere := set(others) - {refund.pk for refund in refunds}:
        refunds += Refund.objects.filter(pk__in=elsewhere).select_related("order")
    return [
        KnownRefund(
            refund.pk,
            refund.order.shop_id,
            Decimal(money.plain(refund.amount, refund.currency)),
            refund.currency,
            refund.status,
            refund.stream_id == conversation_id,
        )
        for refund in sorted(refunds, key=lambda refund: refund.created_at)
    ]


def _day_is_spent() -> str:
    midnight = timezone.localtime().replace(hour=0, minute=0, second=0, microsecond=0)
    today = Run.objects.filter(created_at__gte=midnight)
    used = today.aggregate(used=Sum(F("input_tokens") + F("output_tokens"), default=0))["used"]
    release_connection()
    if used < settings.TOKENS_PER_DAY:
        return ""
    return f"Today's {settings.TOKENS_PER_DAY:,.0f} tokens are used up, so the model was not asked."


def check_planner() -> None:
    """Refuse to start with settings under which every conversation would fail."""
    instructions()
    try:
        load_model(settings.MODEL)
    except ModelError as error:
        raise CommandError(str(error)) from None
    registry.prepare()
