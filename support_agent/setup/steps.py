"""The steps of setting a shop up. Each one's state is read from what is stored and set."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from django.conf import settings
from django.contrib.auth.models import User
from django.core.cache import caches
from django.db import transaction

from audit import log
from orders import policies
from orders.errors import NotFound
from orders.models import Order, Payment, Store
from orders.policy.format import Policy
from orders.policy.shop import Shop
from orders.shopify.client import settings_problem
from support_agent.access.accounts import can_sign_in
from support_agent.access.roles import Ability, people_who_can
from support_agent.conversations.models import Conversation
from support_agent.mail import mailbox, transport
from support_agent.mail.models import Received
from support_agent.setup import checks
from support_agent.setup.models import SkippedStep
from support_agent.webhooks.models import Endpoint

FINISHED_KEY = "setup.finished"
FINISHED_SECONDS = 60


class State(StrEnum):
    TO_DO = "To do"
    FAILING = "Not working"
    DONE = "Done"
    SKIPPED = "Skipped"


Found = tuple[State, str]


@dataclass(frozen=True)
class Step:
    name: str
    title: str
    path: str
    look: Callable[[], Found]
    optional: bool = False


@dataclass(frozen=True)
class Progress:
    step: Step
    state: State
    detail: str

    @property
    def settled(self) -> bool:
        return self.state in (State.DONE, State.SKIPPED)


def _shop() -> Found:
    shop = policies.active_policy()[1].shop
    if not shop.name:
        return State.TO_DO, "Customers see the name in emails and in the chat."
    hours = f"open {len(shop.hours)} of 7 days" if shop.hours else "always open"
    return State.DONE, f"{shop.name}, {hours}."


def _orders() -> Found:
    if settings.SHOPIFY_SHOP:
        store = Store.objects.filter(domain=settings.SHOPIFY_SHOP).first()
        if problem := settings_problem() or (store and store.error):
            return State.FAILING, problem
        if store and (errors := store.report.get("errors")):
            return State.FAILING, f"The last sync failed. {errors[0]}"
        if not (store and store.synced_at):
            return State.TO_DO, "Shopify is set, and its first sync has not finished."
    elif not Order.objects.exists():
        return State.TO_DO, "Connect Shopify, or upload a file of orders."
    done = "Shopify is connected." if settings.SHOPIFY_SHOP else "Orders are here."
    return _stripe_problem() or (State.DONE, done)


def _stripe_problem() -> Found | None:
    if not Payment.objects.filter(gateway=Payment.Gateway.STRIPE).exists():
        return None
    if not settings.STRIPE_API_KEY:
        return State.FAILING, "Some orders were paid through Stripe, and STRIPE_API_KEY is not set."
    if (tried := checks.last_result("stripe")) and not tried.ok:
        return State.FAILING, tried.detail
    if not Endpoint.objects.filter(kind=Endpoint.Kind.STRIPE, active=True).exists():
        return State.TO_DO, "Nothing tells us of disputes. Add Stripe’s webhook."
    return None


def _policy() -> Found:
    if policies.is_altered():
        return State.FAILING, f"{policies.ALTERED}, so every refund waits."
    version, policy = policies.active_policy()
    # The shop's name and hours are stored in the policy too, and are another step.
    if replace(policy, shop=Shop()) == Policy():
        return State.TO_DO, "Until you set one, every refund waits for a person."
    return State.DONE, f"Version {version} is active."


def _email() -> Found:
    box = mailbox.current()
    if box and box.error:
        return State.FAILING, box.error
    if not transport.is_set_up():
        if box:
            return State.FAILING, "Customers’ emails are read, but no answer can be sent."
        return State.TO_DO, "For customers’ emails, sign-in codes, invitations and notices."
    if not (sent := checks.last_result("sending")):
        return State.TO_DO, "Sending is set up. Send a test email."
    if not sent.ok:
        return State.FAILING, sent.detail
    if box and not box.read_at:
        return State.TO_DO, "The test email was sent. The mailbox has not been read yet."
    if box or Received.objects.exists():
        return State.DONE, "Mail is sent and received."
    return State.DONE, "Mail is sent. None has been received, and no mailbox is connected."


def _widget() -> Found:
    if not settings.CHAT_IS_ON:
        return State.DONE, "The chat is switched off."
    if not settings.CHAT_ORIGINS:
        return State.TO_DO, "No site may show the chat yet."
    sites = ", ".join(settings.CHAT_ORIGINS)
    if not last_chat():
        return State.TO_DO, f"Allowed on {sites}. Nobody has written in it yet."
    return State.DONE, f"Allowed on {sites}, and it has been used."


def _team() -> Found:
    if (count := sum(map(can_sign_in, people_who_can(Ability.READ)))) < 2:
        return State.TO_DO, "You are the only one here. Invite those who answer and approve."
    return State.DONE, f"{count} people have a role."


STEPS = (
    Step("shop", "The shop’s name and hours", "/policy/shop", _shop),
    Step("orders", "Connect or upload", "/setup/orders", _orders),
    Step("policy", "The policy", "/policy", _policy),
    Step("email", "Email", "/setup/email", _email, optional=True),
    Step("widget", "The chat widget", "/setup/widget", _widget, optional=True),
    Step("team", "The team", "/people", _team, optional=True),
)


def last_chat() -> datetime | None:
    chats = Conversation.objects.filter(channel=Conversation.Channel.CHAT)
    return chats.order_by("-created_at").values_list("created_at", flat=True).first()


def _progress() -> Iterator[Progress]:
    skipped = set(SkippedStep.objects.values_list("name", flat=True))
    for step in STEPS:
        state, detail = step.look()
        # Skipping a step does not hide that it is broken.
        if state == State.TO_DO and step.name in skipped:
            state = State.SKIPPED
        yield Progress(step, state, detail)


def progress() -> list[Progress]:
    found = list(_progress())
    caches["process"].set(FINISHED_KEY, all(each.settled for each in found), FINISHED_SECONDS)
    return found


def is_finished() -> bool:
    """It is asked on every page, so each process keeps the answer for a minute."""
    return bool(
        caches["process"].get_or_set(
            FINISHED_KEY, lambda: all(each.settled for each in _progress()), FINISHED_SECONDS
        )
    )


@transaction.atomic
def set_skipped(name: str, skipped: bool, *, by: User) -> None:
    if not any(step.name == name and step.optional for step in STEPS):
        raise NotFound("That step cannot be skipped.")
    log.lock(log.system_stream(checks.STREAM))
    if skipped and SkippedStep.objects.get_or_create(name=name)[1]:
        checks.record("setup.skipped", by, step=name)
    elif not skipped and SkippedStep.objects.filter(name=name).delete()[0]:
        checks.record("setup.resumed", by, step=name)
