import pytest
from django.utils import timezone

from audit import failures
from orders.models import Store
from orders.shopify.sync import sync_now
from support_agent.mail import mailbox
from support_agent.notices import alerts
from support_agent.review import audit_jobs
from support_agent.settings.mail import mailbox_account
from tests.support.servers import free_port
from tests.support.shop import (
    add_order,
    approve,
    at_once,
    later,
    refund,
    signed_in,
    user,
    work,
)

TOO_LONG = "Work has waited for over 24 hours"


@pytest.fixture(autouse=True)
def administrator_who_wants_nothing(db):
    signed_in("admin").post("/notices")


@pytest.fixture
def checked(mail):
    def subjects(**span):
        with later(**span):
            alerts.check()
            return [message["subject"] for message in mail() if message["to"].startswith("admin@")]

    return subjects


@pytest.fixture
def failing_mailbox(settings):
    settings.MAILBOX = mailbox_account(f"imap://a:b@127.0.0.1:{free_port()}/INBOX", oauth=False)
    row = mailbox.current()
    type(row).objects.update(error="The mailbox cannot be read: ConnectionRefusedError.")
    return type(row).objects


def test_work_that_waits_a_day_is_reported_daily_until_it_is_done(checked):
    add_order()
    held = refund()

    assert checked(hours=23) == []
    assert checked(hours=25) == [TOO_LONG]
    assert checked(hours=48) == []
    assert checked(hours=50) == [TOO_LONG]
    assert TOO_LONG in signed_in("admin").get("/notices").text
    approve(held)
    assert checked(hours=80) == []
    assert TOO_LONG not in signed_in("admin").get("/notices").text


def test_workers_that_race_report_it_once(mail):
    add_order()
    refund()
    with later(hours=25):
        assert at_once([alerts.check] * 4) == [None] * 4
        [message] = mail()

    assert "Requests waiting for approval: 1." in message.get_content()


def test_a_mailbox_is_reported_once_it_has_failed_for_ten_minutes(checked, failing_mailbox):
    assert checked(minutes=0) == []
    assert checked(minutes=9) == []
    assert checked(minutes=11) == ["The mailbox cannot be read"]
    assert checked(minutes=90) == []


def test_a_problem_that_comes_and_goes_is_reported_at_most_hourly(checked, failing_mailbox):
    checked(minutes=0)
    checked(minutes=11)
    failing_mailbox.update(error="")
    checked(minutes=12)
    failing_mailbox.update(error="It failed again.")
    checked(minutes=13)

    assert checked(minutes=30) == []
    assert checked(minutes=72) == ["The mailbox cannot be read"]


def test_an_alert_waits_until_an_administrator_has_an_address(checked, failing_mailbox):
    admins = type(user("admin")).objects
    admins.update(email="")
    checked(minutes=0)
    checked(minutes=11)
    admins.update(email="admin@example.com")

    assert checked(minutes=12) == ["The mailbox cannot be read"]


def test_a_shop_that_refuses_us_is_reported(checked, shopify, settings):
    sync_now()
    assert checked(minutes=0) == checked(minutes=11) == []
    settings.SHOPIFY_CLIENT_SECRET = settings.SHOPIFY_ACCESS_TOKEN = "wrong"
    with later(minutes=12):
        sync_now()

    assert checked(minutes=12) == []
    assert checked(minutes=23) == ["The connection to Shopify is not working"]


def test_workers_that_are_behind_are_reported(mail):
    Store.objects.create(platform="other", due_at=timezone.now())
    for minutes in (16, 27):
        with later(minutes=minutes):
            alerts.check()
    with later(minutes=28):
        [message] = mail()

    assert "in these queues: sync." in message.get_content()


def test_a_broken_log_is_emailed_once_and_posted_once(mail, channel):
    channel.take("alerts")
    failures.remember("Entry 3 was changed")
    for _ in range(2):
        audit_jobs.alert()
        alerts.check()
    work()

    assert [message["subject"] for message in mail()] == ["The audit log needs attention"]
    [text] = channel.texts
    assert "Entry 3 was changed" in text
