"""Trying an outside service from a page: what `doctor` checks, and then a real request."""

from collections.abc import Callable

from django.conf import settings
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured
from django.core.mail import EmailMessage
from django.core.management.base import CommandError
from django.db import transaction
from django.utils import timezone

from audit import log
from orders import gateways
from orders.database import release_connection
from orders.errors import Conflict
from orders.gateways.base import GatewayError
from orders.shopify.client import settings_problem
from support_agent.lib.limits import seconds_over_rate
from support_agent.llm import ModelError, Request, load_model
from support_agent.llm.loading import RULES
from support_agent.llm.types import UserMessage
from support_agent.mail import checks as mail_checks
from support_agent.mail import composing, mailbox, transport
from support_agent.mail.models import Mailbox
from support_agent.operations import diagnostics
from support_agent.operations.diagnostics import CheckFailed
from support_agent.setup import variables
from support_agent.setup.models import CheckResult

STREAM = "setup"
TESTS_PER_MINUTE = 10
FAILURES = (CheckFailed, CommandError, ImproperlyConfigured, GatewayError, ModelError)
GREETING = Request("This is a test of the connection.", [], [UserMessage("Reply with: OK")])


def shopify() -> str:
    if problem := settings_problem():
        raise CheckFailed(problem)
    release_connection()
    return diagnostics.shopify()


def stripe() -> str:
    if not settings.STRIPE_API_KEY.startswith(("sk_", "rk_")):
        raise CheckFailed("Set STRIPE_API_KEY to a secret or restricted key.")
    release_connection()
    gateways.stripe().check_key()
    return "Stripe accepts the key for reading. Only a refund can show that it may write."


def model() -> str:
    diagnostics.model()
    if settings.MODEL == RULES:
        return "The rules planner is ready. It is plain code, so no request was sent."
    release_connection()
    reply = load_model(settings.MODEL).respond(GREETING, lambda piece: None)
    if not reply.text.strip():
        raise CheckFailed("The model answered, but its reply had no words.")
    return f"The model answered, using {reply.input_tokens + reply.output_tokens:,} tokens."


def read_mailbox() -> str:
    if not (row := mailbox.current()):
        raise CheckFailed("No mailbox is connected. Set MAILBOX_URL.")
    # After failures a worker waits for minutes, and the person wants to see their fix work.
    Mailbox.objects.filter(pk=row.pk, lease=None).update(due_at=timezone.now())
    return mail_checks.reading()


def send_email(to: str) -> str:
    if not transport.is_set_up():
        raise CheckFailed("No mail can be sent. Set EMAIL_URL.")
    mail_checks.sending()
    # The headers keep the agent from answering it, if it is sent to the shop's own mailbox.
    message = EmailMessage(
        "A test from support-agent",
        "An administrator sent this from the Setup page. It shows that sending email works.\n",
        composing.sender(),
        [to],
        headers=composing.automatic_headers(),
    )
    try:
        transport.send(message)
    except transport.ERRORS as error:
        raise CheckFailed(transport.describe(error)) from None
    return "The mail server took the test email. See that it arrived, and not as spam."


def run(name: str, check: Callable[[], str], *, by: User) -> None:
    """Keep and log the result."""
    limit_rate(by)
    try:
        ok, detail = True, check()
    except FAILURES as error:
        ok, detail = False, str(error)
    result = CheckResult(
        name=name,
        ok=ok,
        detail=variables.without_secrets(detail, name),
        fingerprint=variables.fingerprint(name),
    )
    with transaction.atomic():
        record("setup.checked", by, check=name, ok=ok)
        result.save()


def last_result(name: str) -> CheckResult | None:
    return CheckResult.objects.filter(name=name, fingerprint=variables.fingerprint(name)).first()


def limit_rate(by: User) -> None:
    if wait := seconds_over_rate(f"setup:{by.pk}", TESTS_PER_MINUTE):
        raise Conflict(f"At most {TESTS_PER_MINUTE} tests a minute. Try again in {wait} seconds.")


def record(kind: str, by: User, **content: object) -> None:
    log.record(log.system_stream(STREAM), kind, content, log.actor_of(by.pk))
