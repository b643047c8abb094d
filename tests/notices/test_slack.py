import socket

import pytest

from audit import log
from support_agent.notices.models import SlackPost
from tests.console.reading import words
from tests.notices.conftest import SECRET
from tests.support.actions import AUTOMATIC, act, add_catalogue, shirt_order, step, swap
from tests.support.emails import email, receive
from tests.support.shop import (
    add_order,
    approve,
    at_once,
    every_stored_text,
    later,
    refund,
    set_policy,
    signed_in,
    work,
    work_later,
)


def send_test():
    return signed_in("admin").post(
        "/notices/slack/test", headers={"Referer": "http://testserver/notices"}, follow=True
    )


@pytest.fixture
def held(channel):
    channel.take("approvals")
    add_order()
    return refund()


def test_a_chosen_topic_is_posted_once_with_its_link(channel, held):
    at_once([work] * 3)

    [text] = channel.texts
    assert text.startswith("A refund of 79.00 USD needs approval\n")
    assert text.endswith(f"/approvals/{held.pk}")
    assert not SlackPost.objects.exists()


def test_other_topics_are_not_posted(channel):
    channel.take("failures")
    add_order()
    approve(refund())
    work()

    assert channel.texts == []


def test_what_was_decided_meanwhile_is_not_posted(channel, held):
    approve(held)
    work()

    assert channel.texts == []


def test_a_shops_text_stays_text(channel):
    channel.take("approvals")
    add_order(id="<!channel>&@here[a](b)")
    refund("<!channel>&@here[a](b)")
    work()

    assert "&lt;!channel&gt;&amp;@\u200bhere[a]\u200b(b)" in channel.texts[0]


def test_no_comment_goes_where_an_erasure_cannot_reach(channel):
    channel.take("failures")
    set_policy(AUTOMATIC)
    add_catalogue()
    shirt_order(gateway="manual")
    step("fail", act("exchange", swap("L")), comment="Maya Chen tore it.")
    assert "Maya" not in repr(list(SlackPost.objects.values()))
    work()

    assert "needs attention" in channel.texts[0]
    assert "Maya" not in channel.texts[0]


def test_hand_offs_are_posted_together_without_the_customers_words(channel, smtp):
    channel.take("hand_offs")
    with later(seconds=0) as clock:
        clock.move_to("2031-01-01T12:00:00+00:00")
        for name in ("ann", "bob", "cat"):
            receive(email("I want to talk to a person", sender=f"{name}@example.org"))
        assert len(channel.texts) == 1
        work_later(minutes=11)

    assert channel.texts[1].startswith("3 customers are waiting for a person")
    assert "talk" not in channel.texts[1]


def test_a_busy_webhook_is_tried_again_when_it_asks(channel, held):
    channel.answers, channel.headers = [429], {"Retry-After": "600"}
    work()
    work_later(minutes=5)
    assert len(channel.texts) == 1

    work_later(minutes=12)

    assert len(channel.texts) == 2
    assert not SlackPost.objects.exists()


@pytest.mark.parametrize("status", [302, 404])
def test_a_refusal_shows_on_the_page_and_can_be_sent_again(channel, held, status):
    channel.answers, admin = [status], signed_in("admin")
    work()
    work_later(hours=1)
    assert len(channel.texts) == 1
    page = words(admin.get("/notices").text)
    assert f"1 message could not be posted. The webhook answered HTTP {status}." in page

    admin.post("/notices/slack/again")
    work()

    assert len(channel.texts) == 2


def test_a_test_is_posted_and_logged(channel):
    assert "The test was posted" in send_test().text
    assert channel.texts[0].startswith("A test from support-agent")
    assert len(list(log.scan("slack.tested"))) == 1


def test_tests_are_limited(channel):
    with later(seconds=0) as clock:
        clock.move_to("2031-01-01T12:00:00+00:00")
        pages = [send_test().text for _ in range(6)]

    assert "At most 5 tests" in pages[-1]
    assert len(channel.texts) == 5


def test_a_private_address_is_refused(channel, settings):
    settings.SLACK_ALLOW_PRIVATE = False

    assert "SUPPORT_AGENT_SLACK_URL is private" in send_test().text
    assert channel.requests == []


def test_a_name_that_leads_to_a_private_address_is_refused(channel, settings, monkeypatch):
    port = int(channel.url.rpartition(":")[2])
    settings.SLACK_URL, settings.SLACK_ALLOW_PRIVATE = f"https://chat.example:{port}/in", False
    real = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: real("127.0.0.1", *a, **k))

    assert "leads to a private address" in send_test().text


def test_the_address_is_never_shown_stored_or_logged(channel, held, caplog):
    channel.answers = [404, 500]
    work()
    page = send_test().text

    assert "HTTP 500" in page
    assert SECRET not in page + every_stored_text() + caplog.text
