"""Who is waiting, as the inbox, the menu, the overview and the metrics tell it."""

import re

import pytest

from support_agent.console.figures import Figures
from support_agent.conversations import replies, staff_actions, staff_replies
from support_agent.conversations.models import Conversation, Reply
from tests.console.acting import read
from tests.console.reading import links, words
from tests.support.pictures import Thread
from tests.support.shop import Api, Chat, add_order, later, set_policy, signed_in, user

STATUS = "Where is order A-8821?"


@pytest.fixture
def customer(db):
    set_policy()
    return add_order().customer


def rows(query):
    return [words(link) for _, link in links(read(f"/?{query}")) if 'class="row"' in link]


def test_the_longest_wait_comes_first_and_every_count_agrees(customer):
    with later(hours=-3):
        oldest = Thread("chat", visitor_email="bo@example.org")
        oldest.say("I want a human")
    with later(minutes=-20):
        Thread("email", customer).say(STATUS)
    Thread("chat", customer).say(STATUS)
    oldest.say("Hello?")
    staff_actions.take_over(oldest.id, by=user())

    visitor, draft = rows("queue=person")

    assert visitor.startswith("bo@example.org Waiting 3 h")
    assert "Chat · visitor" in visitor
    assert draft == f"{customer} Waiting 20 min Hello Draft Email · A-8821"
    assert rows("queue=drafts") == [draft]
    assert "Inbox 2 " in words(read("/orders"))
    assert "Waiting now 2 the longest for 3 h" in words(read("/overview"))
    metrics = Api("staff").client.get("/metrics").text
    values = dict(re.findall(r"^support_agent_(\w+) (\S+)$", metrics, re.MULTILINE))
    assert values["needs_person"] == "2.0"
    assert values["drafts"] == "1.0"
    assert float(values["longest_wait_seconds"]) >= 3 * 3600


@pytest.mark.any_database
def test_taking_over_ends_the_wait_where_there_is_no_customer_to_answer(customer):
    own = Chat(customer, user(), channel="console")
    own.say("I want a human")
    assert len(rows("queue=person")) == 1

    staff_actions.take_over(own.id, by=user())

    assert rows("queue=person") == []


def test_a_visitor_is_found_by_their_address(customer):
    Thread("chat", visitor_email="Zoë.Ng@example.org").say("Hello")
    Thread("chat").say("Hello")

    assert len(rows("q=zoe.ng@example.org")) == 1
    assert len(rows("q=hello+ZOË")) == 1


def resolved():
    with later(days=3, minutes=1):
        return resolved_now()


def resolved_now():
    """The overview's count, once the lists behind it have been found to agree."""
    count, client = Figures(7).resolved.part, signed_in("staff")
    yes, no = (len(client.get("/", {"unaided": value}).context["page"]) for value in ("yes", "no"))
    assert yes == count
    assert yes + no == Conversation.objects.count()
    return count


def test_a_draft_resolves_nothing_until_it_has_been_sent(customer):
    sent, discarded = Thread("email", customer), Thread("email", customer)
    assert resolved() == 0
    for thread in (sent, discarded):
        thread.say(STATUS)
    assert resolved() == 0

    staff_replies.send_draft(sent.id, sent.row.replies.get().seq, by=user())
    staff_replies.discard_draft(discarded.id, discarded.row.replies.get().seq, by=user())
    staff_actions.close(discarded.id, by=user())
    assert resolved() == 0

    replies.mark_sent(Reply.objects.get(conversation=sent.id))
    assert resolved() == 1


@pytest.mark.parametrize(
    ("signed_in", "helped", "count"),
    [(True, None, 1), (True, False, 0), (False, None, 0), (False, True, 0)],
)
def test_a_chat_is_resolved_by_an_answer_unless_the_customer_says_otherwise(
    customer, signed_in, helped, count
):
    Thread("chat", customer if signed_in else None).say(STATUS)
    Conversation.objects.update(helped=helped)

    assert resolved() == count
    rated = Figures(7).rated
    assert rated.part == (helped is True)
    assert len(rows(rated.link.removeprefix("/?"))) == rated.value == (helped is not None)
