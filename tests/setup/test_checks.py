import pytest
from django.utils import timezone

from orders.models import Store
from support_agent.mail import mailbox, transport
from support_agent.mail.models import Mailbox, Received
from support_agent.settings.mail import mailbox_account
from support_agent.setup import checks
from support_agent.webhooks.endpoints import add_endpoint
from tests.setup.reading import logged, press
from tests.setup.test_steps import state
from tests.support import messages_api
from tests.support.emails import email, fetch
from tests.support.messages_api import Fails
from tests.support.shop import add_order, every_stored_text, user

pytestmark = pytest.mark.any_database


def check(admin, name):
    return press(admin, f"/setup/check/{name}")


@pytest.mark.parametrize(
    ("name", "variable"),
    [("shopify", "SHOPIFY_SHOP"), ("stripe", "STRIPE_API_KEY"), ("mailbox", "MAILBOX_URL")],
)
def test_a_service_that_is_not_set_fails_and_names_its_variable(admin, name, variable):
    assert "Failed on" in check(admin, name)
    assert variable in checks.last_result(name).detail


def test_shopify_is_asked_and_the_check_is_logged(admin, shopify):
    page = check(admin, "shopify")
    assert "Passed on" in page
    assert f"{Store.objects.get().name} (" in page
    actor = f"user:{user('admin').pk}"
    assert logged("setup.checked") == [{"actor": actor, "check": "shopify", "ok": True}]


def test_a_wrong_shopify_secret_fails_the_step(admin, shopify, settings):
    settings.SHOPIFY_CLIENT_SECRET = "wrong"
    assert "Failed on" in check(admin, "shopify")
    assert state("orders") == "Not working"


def test_stripe_is_only_read(admin, stripe):
    assert "Passed on" in check(admin, "stripe")
    assert stripe.posts == []


def test_payments_at_stripe_need_its_webhook(admin, stripe):
    add_order(gateway="stripe")
    assert state("orders") == "To do"
    add_endpoint("stripe", "stripe", "whsec_theirs")
    assert state("orders") == "Done"


def test_a_key_that_stripe_refuses(admin, stripe, settings):
    settings.STRIPE_API_KEY = "sk_test_wrong"
    add_order(gateway="stripe")
    assert "Stripe refused the key" in check(admin, "stripe")
    assert state("orders") == "Not working"


def test_a_restricted_key_is_told_what_it_lacks(admin, stripe):
    stripe.forbidden.add("payment_intents")
    assert "STRIPE_API_KEY may not read payment intents" in check(admin, "stripe")


def test_a_result_is_void_once_the_key_changes(admin, stripe, monkeypatch):
    check(admin, "stripe")
    assert checks.last_result("stripe")
    monkeypatch.setenv("STRIPE_API_KEY", "sk_test_another")
    assert checks.last_result("stripe") is None


def test_the_model_is_asked_for_a_reply(admin, claude):
    claude.will("OK")
    assert "The model answered, using 120 tokens" in check(admin, "model")


def test_a_key_that_an_error_quotes_is_neither_shown_nor_stored(admin, claude):
    claude.will(Fails(400, "invalid_request_error", message=f"No such key {messages_api.KEY}"))
    assert "No such key [ANTHROPIC_API_KEY]" in check(admin, "model")
    assert messages_api.KEY not in every_stored_text()


def test_an_unknown_model_fails(admin, settings):
    settings.MODEL = "gpt"
    assert "Unknown model" in check(admin, "model")


def test_a_test_email_is_sent_and_finishes_the_step(admin, mail_server):
    assert state("email") == "To do"
    with mail_server.listening():
        press(admin, "/setup/email", to="lead@shop.example")
    assert mail_server.recipients == ["lead@shop.example"]
    assert mail_server.messages[0]["Auto-Submitted"] == "auto-generated"
    assert state("email") == "Done"


def test_a_refused_test_email_shows_even_if_the_step_was_skipped(admin, mail_server):
    admin.post("/setup/skip/email", {"on": "on"})
    mail_server.refused_addresses.add("lead@shop.example")
    with mail_server.listening():
        assert "refused the address (550)" in press(admin, "/setup/email", to="lead@shop.example")
    assert state("email") == "Not working"


def test_with_no_mail_server_nothing_is_said_to_be_sent(admin, settings):
    settings.EMAIL_BACKEND = transport.NO_BACKEND
    assert "No mail can be sent" in press(admin, "/setup/email", to="lead@shop.example")


def test_a_mistyped_address_is_kept_and_named(admin):
    page = admin.post("/setup/email", {"to": "lead@"}).text
    assert 'value="lead@"' in page
    assert "Send a test email to: Enter a valid email address" in page


def test_reading_the_mailbox_has_a_worker_fetch_at_once(admin, inbox):
    fetch()
    inbox.deliver(email().as_bytes())
    Mailbox.objects.update(due_at=timezone.now().replace(year=2200))
    assert "Passed on" in check(admin, "mailbox")
    mailbox.QUEUE.work_through()
    assert Received.objects.count() == 1


def test_a_wrong_mailbox_password(admin, inbox, settings):
    settings.MAILBOX = mailbox_account(inbox.url(password="wrong"), oauth=False)
    assert "refused the sign-in" in check(admin, "mailbox")


def test_checks_are_limited(admin, monkeypatch, time_machine):
    time_machine.move_to(timezone.now(), tick=False)
    monkeypatch.setattr(checks, "TESTS_PER_MINUTE", 1)
    check(admin, "model")
    assert "Try again in" in check(admin, "model")
    assert len(logged("setup.checked")) == 1
