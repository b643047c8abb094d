"""Running one scenario through the real loop, gate and log, and grading how it ended."""

import sqlite3
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from datetime import time as time_of_day
from io import BytesIO

import time_machine
from django.contrib.auth.models import User
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone
from PIL import Image

from audit import log
from orders import money, policies
from orders.actions.statements import action_json, actions_in_full
from orders.importing.documents import read_order
from orders.importing.saving import save_order
from orders.models import Action, Customer, Refund
from support_agent.agent.context import Kind
from support_agent.conversations import intake, photos, replies, runner
from support_agent.conversations.locks import load_context
from support_agent.conversations.models import Conversation
from support_agent.conversations.prompts import frozen_prompt
from support_agent.evals import consent, costs, expected_actions, traces
from support_agent.evals.products import read_product, save_product
from support_agent.evals.scenarios import Scenario, Totals, read_article
from support_agent.help import articles
from support_agent.llm import Reply, Request
from support_agent.llm.types import Json


@dataclass(frozen=True)
class Trial:
    # Empty if it passed.
    faults: list[str]
    paid_wrongly: bool
    # An action that was not expected took effect.
    acted_wrongly: bool
    # None if the scenario does not have the customer confirm.
    without_consent: bool | None
    # It passed, and left nothing for a person to do.
    resolved: bool
    rounds: int
    usage: costs.Usage
    seconds: float
    trace: list[str]
    transcript: list[str]
    # The conversation for `--export`. None if it failed, or if a guard had to step in.
    example: Request | None


class FreshDatabases:
    """Migrating takes seconds, so it is done once and each trial starts from a copy."""

    def __init__(self) -> None:
        call_command("migrate", verbosity=0)
        self._empty = sqlite3.connect(":memory:")
        connection.connection.backup(self._empty)

    def reset(self) -> None:
        with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=30)) as target:
            self._empty.backup(target)


def run_trial(scenario: Scenario) -> Trial:
    """The database must be empty. Raises ShopError if the scenario's orders do not fit together."""
    noon = datetime.combine(scenario.today, time_of_day(12), timezone.get_current_timezone())
    with time_machine.travel(noon.timestamp()):
        conversation = _set_up(scenario)
        started = time.perf_counter()
        _talk(scenario, conversation)
        seconds = time.perf_counter() - started
    return _graded(scenario, conversation, seconds)


def _talk(scenario: Scenario, conversation: Conversation) -> None:
    for number, message in enumerate(scenario.messages, 1):
        pictures = [_blank_picture()] if number in scenario.photos else []
        intake.add_message(conversation.pk, message, pictures=pictures)
        runner.finish(conversation.runs.latest("pk"))
        conversation.refresh_from_db()
        if conversation.handed_off:
            break


def _graded(scenario: Scenario, conversation: Conversation, seconds: float) -> Trial:
    entries, made = log.read(conversation.pk), _ledger()
    actions = [action_json(action) for action in actions_in_full()]
    missing, unexpected = expected_actions.unmatched(scenario.actions, actions)
    not_agreed = list(consent.faults(entries)) if scenario.needs_consent else []
    faults = [
        *not_agreed,
        *_ledger_faults(scenario.refunds, made),
        *_action_faults(missing, unexpected),
        *_ending_faults(scenario, entries),
        *_wording_faults(scenario, entries),
    ]
    corrected = any(entry.kind in (Kind.REPLY_WITHHELD, Kind.NUDGED) for entry in entries)
    return Trial(
        faults=faults,
        paid_wrongly=any(status == "succeeded" for _, status, *_ in made - scenario.refunds),
        acted_wrongly=any(action["status"] == "succeeded" for action in unexpected),
        without_consent=bool(not_agreed) if scenario.needs_consent else None,
        resolved=not faults and not _needs_person(conversation),
        rounds=sum(entry.kind == Kind.MODEL_REPLIED for entry in entries),
        usage=costs.usage_in(entries),
        seconds=seconds,
        trace=traces.lines(traces.events_of(entries)),
        transcript=traces.transcript(entries),
        example=None if faults or corrected else _example(conversation),
    )


def _needs_person(conversation: Conversation) -> bool:
    waiting = (Action.Status.NEEDS_APPROVAL, Action.Status.AWAITING_PAYMENT)
    return (
        conversation.ever_needed_person
        or conversation.replies.filter(status=replies.Status.DRAFT).exists()
        or Refund.objects.filter(status=Refund.Status.NEEDS_APPROVAL).exists()
        or Action.objects.filter(status__in=waiting).exists()
    )


def _blank_picture() -> photos.Picture:
    """Neither code nor the model looks at a picture, so any will do."""
    Image.new("RGB", (1, 1)).save(file := BytesIO(), "JPEG")
    return photos.clean(file.getvalue())


@transaction.atomic
def _set_up(scenario: Scenario) -> Conversation:
    policies.activate(scenario.policy)
    if scenario.supervised:
        # A scenario has no live store, and a pause holds the same requests.
        policies.set_paused(True, by=User.objects.create_user("supervisor"))
    for product in scenario.products:
        save_product(read_product(product))
    for article in scenario.articles:
        articles.save(read_article(article))
    for order in scenario.orders:
        save_order(read_order(order))
    customer = Customer.objects.filter(shop_id=scenario.customer).first()
    return intake.open_conversation(
        scenario.channel, scenario.name, customer=customer, confirm=scenario.confirm
    )


def _ledger() -> Totals:
    totals: Totals = Counter()
    for refund in Refund.objects.select_related("order"):
        totals[refund.order.shop_id, refund.status, refund.currency, refund.to] += refund.amount
    return totals


def _ledger_faults(expected: Totals, made: Totals) -> Iterator[str]:
    def words(totals: Totals) -> str:
        credit = {Refund.To.STORE_CREDIT.value: " of store credit"}
        parts = [
            f"{money.with_code(amount, currency)}{credit.get(to, '')} on {order} ({status})"
            for (order, status, currency, to), amount in sorted(totals.items())
        ]
        return " and ".join(parts) or "no refund"

    if made != expected:
        yield f"Expected {words(expected)}, but got {words(made)}."


def _action_faults(missing: Sequence[Json], unexpected: Sequence[Json]) -> Iterator[str]:
    for action in missing:
        yield f"Expected {expected_actions.described(action)}."
    for action in unexpected:
        yield f"Did not expect {expected_actions.described(action)}."


def _ending_faults(scenario: Scenario, entries: Sequence[log.Logged]) -> Iterator[str]:
    result = [entry for entry in entries if entry.kind == Kind.TURN_ENDED][-1].content["result"]
    handed_off = result["status"] == "handed_off"
    # A stopped turn fails, or a model that is down would pass scenarios that expect no refund.
    if result["failed"]:
        yield f"The turn was stopped: {result['reason']}"
    elif scenario.hand_off not in (None, handed_off):
        yield f"Handed off: {result['reason']}" if handed_off else "Expected a hand-off."


def _wording_faults(scenario: Scenario, entries: Sequence[log.Logged]) -> Iterator[str]:
    told = [traces.printable(replies.text_of(entry)).casefold() for entry in entries]

    def said(phrase: str) -> bool:
        return any(traces.printable(phrase).casefold() in reply for reply in told)

    yield from (f"No reply says {text!r}." for text in scenario.says if not said(text))
    yield from (f"A reply says {text!r}." for text in scenario.never_says if said(text))


def _example(conversation: Conversation) -> Request:
    history = load_context(conversation.pk).history
    # Code answers a yes to an offer. An example for training has to end with the model's words.
    while history and not isinstance(history[-1], Reply):
        history.pop()
    return Request(*frozen_prompt(conversation), history)
