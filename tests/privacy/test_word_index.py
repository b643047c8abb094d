"""The preview skips rows by an index, and must still find all that an erasure would."""

import json

import pytest
from django.db import transaction
from hypothesis import assume, given
from hypothesis import strategies as st

from audit import log
from audit.models import Body
from orders.names import cases, pattern
from support_agent.conversations import intake
from support_agent.mail.models import Received
from support_agent.privacy import personal_data, word_index
from support_agent.privacy.erasure import erase_customer
from support_agent.privacy.models import WordFilter
from support_agent.privacy.text_search import holds, unescaped
from support_agent.privacy.word_index import LOG, terms
from support_agent.webhooks import manual_retries
from support_agent.webhooks.models import Delivery
from tests.support.actions import shirt_order
from tests.support.auditing import new_stream
from tests.support.factories import CustomerFactory, OrderFactory, days_ago
from tests.support.shop import later, signed_in, user, work

BLOCK = 4
AWKWARD = st.text("aAsSkKiI1 .,@-_\\\"'nußẞſ\u212aİıéÉσςΣﬁŉЯя山田\u0301😀", max_size=6)


@pytest.fixture
def shop(db, monkeypatch):
    monkeypatch.setattr(word_index, "BLOCK", BLOCK)


def buyer(name="Zoë Lee"):
    return shirt_order(customer=CustomerFactory(id="U-9", name=name, email="z@x.org")).customer


def conversation(text):
    with transaction.atomic():
        key = intake.open_conversation("api", "Chat", by=None, customer=None).pk
    log.record(key, "note", {"text": text})
    return key


def index_everything():
    new_stream(3 * BLOCK)
    with later(hours=2):
        while word_index.build():
            pass


def rows_to_read(word):
    return Body.objects.filter(word_index.may_hold(LOG, [word])).count()


@given(AWKWARD, AWKWARD, AWKWARD, st.sampled_from([str, str.upper, str.lower, str.swapcase]))
def test_no_match_of_the_search_lacks_its_terms(before, word, after, case):
    plain = f"{before} {case(word)} {after}"
    texts = [plain, before + case(word) + after, json.dumps(plain), json.dumps(json.dumps(plain))]
    matching = [text for text in texts if holds(text, pattern([word]))]
    assume(matching)

    for text in matching:
        indexed = terms(text) | terms(unescaped(text))
        assert any(terms(spelling) <= indexed for spelling in cases([word]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Zoë Lee", "Ask ZOË LEE"),
        ("Zoë Lee", "Ask Lee, Zoe"),
        ("Zoë Lee", json.dumps("Ask\nZoë Lee")),
        ("Zoë Lee", "Write to Z@X.ORG."),
        ("Zoë Lee", "At 12 elm street"),
        ("Jo Weiß", "JO WEISS rang"),
        ("山田太郎", "これは山田太郎さんです"),
        ("Анна Ли", "для АННА ЛИ"),
    ],
)
def test_the_preview_finds_a_mention_in_an_indexed_block(shop, name, text):
    buyer(name)
    conversation("Nobody")
    mention = conversation(text)
    index_everything()

    assert personal_data.preview("U-9").mentioning == {mention}


def test_the_preview_finds_what_came_after_the_index(shop):
    buyer()
    index_everything()
    mention = conversation("Zoë Lee rang")

    assert personal_data.preview("U-9").mentioning == {mention}


def test_the_preview_counts_the_same_events_and_mail_as_the_erasure(shop, hook):
    buyer()
    texts = ['{"data": {"customer_id": "U-9"}}', "z@x.org", "Zoe Lee", "12 Elm Street"]
    for n, text in enumerate(each for one in texts for each in (one, *["other"] * 2 * BLOCK)):
        Delivery.objects.create(endpoint=hook, event_id=n, body=text, due_at=None)
        Received.objects.create(digest=n, size=1, text=text, status="screened", due_at=None)
    index_everything()
    assert len(set(WordFilter.objects.values_list("source", flat=True))) == 3

    previewed, erased = personal_data.preview("U-9"), erase_customer("U-9")

    assert len(previewed.deliveries) == 4
    assert previewed.deliveries == erased.deliveries
    assert len(previewed.received_mail) == 3
    assert previewed.received_mail == erased.received_mail
    for source in (word_index.DELIVERIES, word_index.MAIL):
        with later(hours=2):
            word_index.build()
        assert source.rows.filter(word_index.may_hold(source, ["Zoe Lee"])).count() <= BLOCK


def test_ten_times_the_log_is_no_more_to_read(shop):
    conversation("Zoë Lee rang")
    new_stream(10 * BLOCK)
    index_everything()
    small = rows_to_read("Zoë Lee")
    new_stream(100 * BLOCK)
    index_everything()

    assert 0 < rows_to_read("Zoë Lee") == small <= 2 * BLOCK


def test_scattered_mentions_are_all_found_past_the_limit_on_ranges(shop, monkeypatch):
    monkeypatch.setattr(word_index, "MAX_RANGES", 2)
    buyer()
    mentions = {(new_stream(2 * BLOCK), conversation("Zoë Lee"))[1] for _ in range(5)}
    index_everything()

    assert personal_data.preview("U-9").mentioning == mentions


def test_a_block_waits_for_slow_transactions(shop):
    new_stream(3 * BLOCK)

    assert word_index.build() == 0


def test_mail_that_is_read_after_the_index_was_made_is_found(shop):
    buyer()
    unread = Received.objects.create(digest="unread", size=1)
    for n in range(2 * BLOCK):
        Received.objects.create(digest=n, size=1, text="other", status="screened", due_at=None)
    index_everything()
    Received.objects.filter(pk=unread.pk).update(text="Zoë Lee", due_at=None)

    assert personal_data.preview("U-9").received_mail == {unread.pk}


def test_an_erasure_leaves_no_filter_that_knows_the_name(shop):
    buyer()
    key = conversation("Zoë Lee rang")
    index_everything()
    block = Body.objects.get(entry__stream=key, entry__seq=2).pk // BLOCK
    assert WordFilter.objects.filter(source=LOG.label, block=block).exists()

    erase_customer("U-9")

    assert not WordFilter.objects.filter(source=LOG.label, block=block).exists()


def test_an_event_that_blanks_itself_when_run_again_leaves_no_filter(shop, hook):
    buyer()
    erase_customer("U-9")
    order = OrderFactory(id="OLD", placed_at=days_ago(9), customer={"id": "U-9", "name": "Zoe Lee"})
    event = {"endpoint": hook, "type": "order.upserted", "status": "handed_off", "due_at": None}
    body = json.dumps({"type": "order.upserted", "data": order})
    theirs = Delivery.objects.create(event_id="theirs", body=body, **event)
    for n in range(2 * BLOCK):
        Delivery.objects.create(event_id=n, body="other", **event)
    index_everything()

    manual_retries.run_again(theirs.pk, by=user("admin"))
    work()
    index_everything()

    assert Delivery.objects.get(pk=theirs.pk).body == ""
    claimed = Delivery.objects.filter(word_index.may_hold(word_index.DELIVERIES, ["Zoe Lee"]))
    assert theirs not in claimed


def test_filters_made_with_a_lost_key_hide_nothing_and_are_made_again(shop, settings):
    buyer()
    mention = conversation("Zoë Lee rang")
    new_stream(10 * BLOCK)
    index_everything()

    settings.ERASURE_KEYS = [bytes(32)]

    assert personal_data.preview("U-9").mentioning == {mention}
    index_everything()
    assert rows_to_read("Zoë Lee") <= 2 * BLOCK


def test_an_erasure_does_not_trust_the_index(shop):
    buyer()
    mention = conversation("Zoë Lee rang")
    index_everything()
    WordFilter.objects.update(bits=b"\0")

    assert erase_customer("U-9").mentioning == {mention}


def test_the_previews_conversations_are_paged(shop):
    customer = buyer()
    first, *_ = [conversation("Zoë Lee rang") for _ in range(31)]
    address, admin = f"/admin/orders/customer/{customer.pk}/change/", signed_in("admin")

    assert str(first) not in admin.get(address).text
    assert str(first) in admin.get(address, {"page": 2}).text
