import ipaddress
import ssl
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import standardwebhooks
from django.core.management import CommandError, call_command
from django.db import transaction
from django.utils import timezone

from orders import approvals
from support_agent.webhooks import addresses, outbound
from support_agent.webhooks.endpoints import add_subscription, rotate_secret
from support_agent.webhooks.models import Attempt, OutgoingEvent, Subscription
from support_agent.webhooks.tasks import send_event
from tests.support import servers
from tests.support.certificates import certificate_for_localhost
from tests.support.dripping import Dripping
from tests.support.shop import (
    Chat,
    add_order,
    approve,
    at_once,
    deliver,
    later,
    refund,
    set_policy,
    signed_in,
    user,
    work,
    work_later,
)
from tests.support.subscriber import Subscriber

REFUND, REPLY, HAND_OFF = "refund.status_changed", "conversation.replied", "conversation.handed_off"


def one_event():
    add_order()
    refund()
    return OutgoingEvent.objects.get()


def results():
    return list(Attempt.objects.values_list("result", flat=True))


def test_each_status_of_a_refund_is_one_event(subscriber):
    add_order()
    approve(refund())
    work()

    steps = [(d["previous_status"], d["refund"]["status"]) for d in subscriber.data(REFUND)]
    assert steps == [
        (None, "needs_approval"),
        ("needs_approval", "processing"),
        ("processing", "succeeded"),
    ]
    assert subscriber.events(REPLY) == []


def test_a_reply_names_its_thread_and_says_whether_an_ai_wrote_it(subscriber, hook, claude):
    set_policy()
    add_order()
    claude.will("Hello there.")
    message = {"customer_id": "U-117", "message": "Hi", "thread_id": 7}
    deliver(hook, "message.received", message, event_id="first")
    work()
    request = {"customer_id": "U-117", "order_id": "A-8821", "reason": "other", "everything": True}
    deliver(hook, "refund.requested", request)
    work()

    by_model, by_rules = (event["data"] for event in subscriber.events(REPLY))
    assert by_model["reply"] == "Hello there.\n\nNo refund has been made in this conversation."
    assert by_model["origin"] == {"webhook": "shop", "event_id": "first", "thread_id": 7}
    assert (by_model["written_by_ai"], by_rules["written_by_ai"]) == (True, False)
    assert by_rules["customer_id"] == "U-117"


def test_a_hand_off_carries_its_reason_and_the_event_behind_it(subscriber, hook):
    deliver(hook, "refund.requested", {"customer_id": "U-1"}, event_id="broken")
    work()

    [handed_off] = subscriber.data(HAND_OFF)
    assert ("order_id" in handed_off["reason"], handed_off["origin"]["event_id"]) == (
        True,
        "broken",
    )


def test_a_subscriber_gets_only_the_types_that_it_asked_for(subscriber):
    Subscription.objects.update(types=[HAND_OFF])
    Chat().say("I want to talk to a person")
    work()

    assert [event["type"] for event in subscriber.events()] == [HAND_OFF]


def test_an_event_stands_or_falls_with_its_change(subscriber):
    held = one_event().conversation.stream.refunds.get()
    with transaction.atomic():
        approvals.reject(held.pk, by=user("approver"))
        assert OutgoingEvent.objects.count() == 2
        transaction.set_rollback(True)

    assert OutgoingEvent.objects.count() == 1


def test_workers_that_race_send_an_event_once(subscriber):
    key = one_event().pk
    at_once([lambda: send_event(key)] * 8)

    assert len(subscriber.events()) == 1


def test_a_failure_is_tried_again_ever_later_under_one_id_and_then_given_up(subscriber):
    subscriber.answers = [500] * 10
    event, waits = one_event(), []
    while event.due_at:
        with later(seconds=(event.due_at - timezone.now()).total_seconds() + 1):
            sent_at = timezone.now()
            send_event(event.pk)
            send_event(event.pk)
        event.refresh_from_db()
        waits += [(event.due_at - sent_at) / timedelta(minutes=1)] if event.due_at else []

    for wait, least in zip(waits, [5 / 60, 5, 30, 120, 300, 600, 840, 1200, 1440], strict=True):
        assert least <= wait <= least * 1.1 + 1
    assert event.status == "failed"
    assert results() == ["HTTP 500"] * 10
    assert {sent.headers["webhook-id"] for sent in subscriber.requests} == {event.event_id}


def test_a_send_whose_worker_died_is_made_again(subscriber, monkeypatch):
    key = one_event().pk
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(outbound, "post", lambda event, client: exit())
        send_event(key)
    work()
    assert subscriber.requests == []

    work_later(seconds=61)
    assert OutgoingEvent.objects.get().status == "delivered"


@pytest.mark.parametrize(
    ("header", "least", "most"),
    [
        ("600", 600, 660),
        (format_datetime(datetime(2031, 1, 1, 0, 10, tzinfo=UTC), usegmt=True), 600, 660),
        ("9" * 400, 86400, 86400 * 1.1),
        ("1", 5, 5.5),
        ("soon", 5, 5.5),
        ("-600", 5, 5.5),
    ],
    ids=["seconds", "date", "huge", "sooner than our own wait", "words", "negative"],
)
def test_retry_after_is_honoured(subscriber, time_machine, header, least, most):
    time_machine.move_to("2031-01-01T00:00Z", tick=False)
    subscriber.answers, subscriber.headers = [429], {"Retry-After": header}
    one_event()
    work()

    assert least <= (OutgoingEvent.objects.get().due_at - timezone.now()).total_seconds() <= most


def test_retry_after_holds_back_the_subscribers_other_events_too(subscriber):
    subscriber.answers, subscriber.headers = [503], {"Retry-After": "600"}
    add_order()
    approve(refund())
    work()
    Chat().say("Thanks")
    work_later(minutes=9)
    assert len(subscriber.requests) == 1

    work_later(minutes=12)
    assert OutgoingEvent.objects.filter(status="delivered").count() == 4


def test_an_answer_that_drips_is_cut_off_at_the_deadline(db, monkeypatch):
    monkeypatch.setattr(outbound, "DEADLINE_SECONDS", 2)
    with servers.serving(Dripping()) as slow:
        add_subscription("slow", slow.url, allow_private=True)
        one_event()
        work()
        assert slow.hung_up.wait(60)

    assert results() == ["No answer: TimeoutError, not finished in 2 seconds"]


def test_a_redirect_is_not_followed(subscriber):
    subscriber.answers = [307]
    one_event()
    work()

    assert [sent.path for sent in subscriber.requests] == ["/in"]
    assert results() == ["HTTP 307. Redirects are not followed."]


def test_410_switches_the_subscription_off_until_an_admin_sends_again(subscriber):
    subscriber.answers = [410]
    event, admin = one_event(), signed_in("admin")
    work()
    again = {"action": "send_again", "_selected_action": [event.pk]}
    assert "switched off." in admin.post("/admin/webhooks/outgoingevent/", again, follow=True).text

    page = f"/admin/webhooks/subscription/{event.subscription_id}/change/"
    shown = admin.get(page).text + admin.get("/admin/webhooks/subscription/").text
    assert (subscriber.secret[6:] in shown, f"{subscriber.url}/in" in shown) == (False, False)
    admin.post(page, {"active": "on"})
    admin.post("/admin/webhooks/outgoingevent/", again)
    work()
    log_page = admin.get(f"/admin/webhooks/outgoingevent/{event.pk}/change/").text
    assert ("HTTP 410" in log_page, "HTTP 200" in log_page) == (True, True)


def test_during_a_rotation_either_secret_verifies(subscriber):
    new = rotate_secret("desk", timedelta(hours=1)).secret
    one_event()
    work()
    assert subscriber.events() == subscriber.events(secret=new) != []

    subscriber.requests.clear()
    with later(hours=2):
        Chat().say("Hello")
        work()
        assert subscriber.events(secret=new)
        with pytest.raises(standardwebhooks.WebhookVerificationError):
            subscriber.events()


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "2130706433"])
def test_a_name_that_leads_to_a_private_address_gets_no_connection(subscriber, host):
    url = subscriber.url.replace("127.0.0.1", host)
    Subscription.objects.update(url=url, allow_private=False)
    one_event()
    work()

    assert (subscriber.requests, "leads to a private address" in results()[0]) == ([], True)


@pytest.mark.parametrize(
    ("address", "public"),
    [
        *((private, False) for private in ("10.0.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1")),
        *((private, False) for private in ("::1", "fe80::1", "fec0::1", "fd00::1", "2002:a00:1::")),
        *((wrapped, False) for wrapped in ("::ffff:10.0.0.1", "64:ff9b::a00:1", "::127.0.0.1")),
        *((open_, True) for open_ in ("11.0.0.1", "2600::1", "64:ff9b::b00:1")),
    ],
)
def test_which_addresses_are_public(address, public):
    assert addresses.is_public(ipaddress.ip_address(address)) == public


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://127.0.0.1/", "private address"),
        ("https://localhost/", "private address"),
        ("http://desk.example.com/", "Plain http"),
        ("file:///etc/passwd", "must be like"),
        ("https://desk.example.com:99999/", "must be like"),
        ("https://desk.example.com/\r\nX: y", "must be like"),
    ],
)
def test_a_url_that_cannot_be_used_is_refused_when_it_is_added(db, url, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("add_subscription", "desk", url)


def test_tls_is_checked_against_the_name_and_not_the_address(db, tmp_path, monkeypatch):
    pem, tls = certificate_for_localhost(tmp_path / "pem"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    monkeypatch.setattr(outbound, "_trusted", lambda: ssl.create_default_context(cafile=pem))
    with servers.serving(Subscriber(), tls) as stand_in:
        port = stand_in.url.rpartition(":")[2]
        add_subscription("named", f"https://ann:pw@localhost:{port}", allow_private=True)
        add_subscription("numbered", f"https://127.0.0.1:{port}", allow_private=True)
        add_order()
        refund()
        work()

    [sent] = stand_in.requests
    assert (sent.headers["host"], sent.headers["authorization"]) == (
        f"localhost:{port}",
        "Basic YW5uOnB3",
    )
    assert (results()[0], "CERTIFICATE_VERIFY_FAILED" in results()[1]) == ("HTTP 200", True)
