"""The overview calls a conversation resolved only if it was."""

import html

import pytest

from support_agent.console.figures import Figures
from support_agent.conversations import staff_actions
from support_agent.conversations.models import Conversation
from tests.conversations.test_runs import refund_of
from tests.support.messages_api import use
from tests.support.shop import Chat, add_order, later, set_policy, signed_in, user

WHERE, RETURN = "Where is my order?", "I want to return the headphones"


@pytest.fixture
def customer(db):
    set_policy("window_days = 30")
    return add_order().customer


def outcomes(days=4):
    """After so many days. Each count is first found to equal the list that it links to."""
    with later(days=days):
        figures, client = Figures(30), signed_in("staff")
        for _, counts in figures.by_topic:
            for figure in counts:
                assert client.get(figure.link).context["page"].paginator.count == figure.value
        return {figure.label: figure.value for figure in figures.by_outcome if figure.value}


@pytest.mark.parametrize(
    ("messages", "outcome", "topic"),
    [
        ([WHERE], "Resolved", "tracking"),
        ([WHERE, "Thanks!"], "Resolved", "tracking"),
        ([RETURN, "yes"], "Resolved", "return"),
        (["What is your return policy?"], "Resolved", "question"),
        ([RETURN], "Abandoned", "return"),
        ([WHERE, RETURN], "Abandoned", "tracking"),
        (["Hello"], "Abandoned", "other"),
        (["Cancel my newsletter"], "Abandoned", "other"),
        (["I was charged twice"], "Handed off", "billing"),
    ],
)
def test_with_the_rules(customer, messages, outcome, topic):
    chat = Chat(customer, confirm=True)
    for message in messages:
        chat.say(message)

    assert outcomes() == {outcome: 1}
    assert Conversation.objects.get().topic == topic


@pytest.mark.any_database
@pytest.mark.parametrize(
    ("message", "script", "outcome"),
    [
        (WHERE, ["It was delivered. Anything else I can do?"], "Resolved"),
        (WHERE, ["Which order do you mean?"], "Abandoned"),
        (RETURN, [[refund_of("1")], "I have refunded it."], "Resolved"),
        (RETURN, ["Your order was delivered last week."], "Abandoned"),
        ("Do you ship to Norway?", ["We ship everywhere."], "Abandoned"),
        ("Do you ship to Norway?", [[use("search_help", {"query": "Norway"})], "No."], "Abandoned"),
    ],
)
def test_a_models_calls_have_to_show_it(customer, claude, message, script, outcome):
    claude.will(*script)
    Chat(customer).say(message)

    assert outcomes() == {outcome: 1}


def test_it_is_open_for_three_days_unless_the_customer_says_that_it_helped(customer):
    Chat(customer).say(WHERE)
    assert outcomes(days=2) == {"Still open": 1}

    Conversation.objects.update(helped=True)
    assert outcomes(days=0) == {"Resolved": 1}

    Conversation.objects.update(helped=False)
    assert outcomes() == {"Not helped": 1}


@pytest.mark.parametrize(
    ("hours", "words", "outcome"),
    [(5, WHERE, "Not helped"), (5, "Thank you!", "Resolved"), (80, WHERE, "Resolved")],
)
def test_coming_back_in_the_same_conversation(customer, hours, words, outcome):
    chat = Chat(customer)
    chat.say(WHERE)
    with later(hours=hours):
        chat.say(words)

    assert outcomes(days=10) == {outcome: 1}


@pytest.mark.parametrize(
    ("days", "expected"), [(2, {"Resolved": 1, "Not helped": 1}), (4, {"Resolved": 2})]
)
def test_coming_back_in_a_new_conversation(customer, days, expected):
    Chat(customer).say(WHERE)
    with later(days=days):
        Chat(customer).say(WHERE)

    assert outcomes(days=10) == expected


def test_another_customers_message_is_no_comeback(customer):
    Chat(customer).say(WHERE)
    Chat(add_order(id="B-2", customer__id="U-2").customer).say(WHERE)

    assert outcomes() == {"Resolved": 2}


def test_a_person_who_steps_in_later_takes_it_out_of_the_resolved(customer):
    chat = Chat(customer)
    chat.say(WHERE)
    staff_actions.take_over(chat.id, by=user())

    assert outcomes() == {"Handed off": 1}


def test_a_visitor_who_was_told_to_sign_in_was_not_served(customer):
    Chat(channel="chat").say(WHERE)

    assert outcomes() == {"Abandoned": 1}


def test_the_page_shows_each_topic_and_links_its_counts(customer):
    Chat(customer).say("I was charged twice")

    page = html.unescape(signed_in("staff").get("/overview").text)

    assert "Charges and invoices" in page
    assert "outcome=handed_off&topic=billing" in page
