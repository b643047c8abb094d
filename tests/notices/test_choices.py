import pytest
from django.contrib.auth.models import Group
from django.test import Client

from audit import log
from orders import approvals
from orders.refunds import payout_problems
from support_agent.mail.models import Choice
from tests.console.reading import words
from tests.support.emails import email, receive
from tests.support.shop import add_order, refund, set_policy, signed_in, user

pytestmark = pytest.mark.usefixtures("db")


def choose(role, *topics, name=None):
    return signed_in(role, name).post("/notices", {"topics": topics})


def recipients(messages):
    return [message["to"].partition("@")[0] for message in messages]


def boxes(role):
    form = signed_in(role).get("/notices").context["form"]
    return {topic.value: ticked for topic, _, ticked in form.boxes()}


def test_each_role_is_offered_its_own_topics_with_all_but_the_summary_on():
    assert boxes("auditor") == {"summary": False}
    assert boxes("staff") == {"hand_offs": True, "decisions": True, "summary": False}
    assert boxes("approver") == boxes("staff") | {"approvals": True, "failures": True}


def test_a_topic_beyond_the_role_is_refused_and_the_rest_is_kept():
    response = choose("staff", "approvals", "summary")

    assert "Topics: “approvals” cannot be chosen here." in words(response.text)
    assert 'value="summary" checked' in response.text
    assert not Choice.objects.exists()


def test_approvals_and_failures_are_chosen_apart(mail):
    choose("approver", "approvals", name="ann")
    choose("approver", "failures", name="bob")
    add_order()
    refund()
    assert recipients(mail()) == ["ann"]

    set_policy()
    add_order(id="B", gateway="manual", customer={"id": "U-2"})
    payout_problems.mark_failed(refund("B").parts[0].pk, by=user("ann"))
    assert recipients(mail()) == ["bob"]


def test_whoever_asked_can_do_without_the_decision(mail):
    choose("staff")
    add_order()
    approvals.reject(refund().pk, by=user("approver"))

    assert mail() == []


def test_hand_offs_go_only_to_those_who_want_them(smtp):
    choose("staff", name="ann")
    user("bob", "staff")

    receive(email("I want to talk to a person"))

    assert [m["to"] for m in smtp.messages if "waiting" in m["subject"]] == ["bob@example.com"]


def test_a_waiting_email_is_dropped_when_its_recipient_loses_the_role(mail):
    ann = user("ann", "approver")
    add_order()
    refund()
    ann.groups.clear()

    assert mail() == []


def test_a_new_role_starts_with_its_defaults():
    choose("staff")
    user("staff").groups.add(Group.objects.get(name="approver"))

    assert boxes("staff")["approvals"]


def test_a_choice_is_logged():
    choose("staff", "summary")

    assert [entry.content for entry in log.scan("notices.chosen")] == [{"topics": ["summary"]}]


@pytest.mark.parametrize("path", ["/notices/slack", "/notices/slack/test", "/notices/slack/again"])
def test_only_an_administrator_manages_slack(path):
    for role in ("staff", "approver", "auditor"):
        assert signed_in(role).post(path).status_code == 403
    assert signed_in("admin").post(path).status_code == 302


def test_the_page_needs_a_sign_in():
    assert Client().get("/notices").status_code == 302


def test_the_page_says_when_alerts_can_reach_nobody(settings):
    settings.EMAIL_BACKEND = "django.core.mail.backends.dummy.EmailBackend"
    page = signed_in("staff").get("/notices").text

    assert "Email is not set up" in page
    assert "No administrator has an email address" in page


def test_the_page_has_no_such_warning_otherwise(mail_server):
    page = signed_in("admin").get("/notices").text

    assert "Email is not set up" not in page
    assert "No administrator has" not in page
