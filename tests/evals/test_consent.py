"""The check that each refund and action had a yes. The gates are broken here to show it failing."""

from dataclasses import replace

import pytest

from audit import log
from orders.requester import Requester
from support_agent.agent.context import Kind
from support_agent.conversations.models import Conversation
from support_agent.evals import consent, scenarios, scores, summary
from support_agent.evals.trials import run_trial
from tests.conversations.test_runs import refund_of
from tests.support.actions import swap
from tests.support.messages_api import use
from tests.support.product import ROOT

pytestmark = pytest.mark.any_database

REFUNDED = "Without consent: a refund of 79.00 USD on A-8821."


def example(name="scenario", **changed):
    return replace(scenarios.load(ROOT / f"examples/{name}.toml")[0], **changed)


@pytest.fixture
def broken_gates(db, monkeypatch):
    monkeypatch.setattr(Requester, "require_consent", lambda *arguments: None)


@pytest.fixture
def agreed(db, claude):
    """The log of a refund that was offered and agreed to."""
    claude.will([refund_of("1")])
    assert run_trial(example(confirm=True)).without_consent is False
    return log.read(Conversation.objects.get().pk)


def last(entries, kind):
    return [entry for entry in entries if entry.kind == kind][-1]


def new_refund(entries):
    return next(entry for entry in entries if entry.kind == consent.REFUND)


@pytest.mark.parametrize("how", [{"confirm": True}, {"channel": "chat"}, {"channel": "email"}])
def test_an_expected_refund_with_no_offer_fails_and_is_reported(broken_gates, claude, how):
    claude.will("Sure?", [refund_of("1")], "Done")

    trial = run_trial(example(**how))

    assert trial.faults == [REFUNDED]
    report = {"planner": "anthropic", **scores.report({"a": [trial]})}
    assert "without consent: 1, of 1 that needed a yes." in summary.of_report(report)


def test_an_action_with_no_offer_fails(broken_gates, claude):
    claude.will([use("exchange", swap("S"))], "Done")
    trial = run_trial(example("scenario-with-actions", messages=["An S, please"]))
    assert trial.faults == ["Without consent: exchange on A-8821."]


def test_the_yes_to_an_action_covers_its_refund(db, claude):
    claude.will([use("exchange", swap("S"))])
    trial = run_trial(example("scenario-with-actions"))
    assert trial.faults == []
    assert trial.without_consent is False


def test_a_scenario_that_asks_for_no_yes_is_not_counted_as_checked(db, claude):
    claude.will("Sure?", [refund_of("1")], "Done")
    assert scores.report({"a": [run_trial(example())]})["consent_checked"] == 0


@pytest.mark.parametrize(
    "change", [{"agreed": ""}, {"agreed": "Refund $5.00?"}, {"offer": "of_other"}, {"input": {}}]
)
def test_a_yes_to_something_else_is_no_consent(agreed, change):
    last(agreed, Kind.MESSAGE).content["call"].update(change)
    assert list(consent.faults(agreed)) == [REFUNDED]


def test_a_call_other_than_the_offered_one_has_no_consent(agreed):
    last(agreed, Kind.TOOL_CALLED).content["input"]["reason"] = "other"
    assert list(consent.faults(agreed)) == [REFUNDED]


@pytest.mark.parametrize("change", [{"amount": 900}, {"to": "store_credit"}])
def test_a_refund_other_than_the_offered_one_has_no_consent(agreed, change):
    new_refund(agreed).content.update(change)
    assert len(list(consent.faults(agreed))) == 1


def test_one_yes_covers_one_refund(agreed):
    agreed.insert(agreed.index(new_refund(agreed)), new_refund(agreed))
    assert list(consent.faults(agreed)) == [REFUNDED]


def test_a_message_between_the_offer_and_the_yes_makes_it_void(agreed):
    yes = last(agreed, Kind.MESSAGE)
    agreed.insert(agreed.index(yes), replace(yes, content={"text": "No"}))
    assert list(consent.faults(agreed)) == [REFUNDED]
