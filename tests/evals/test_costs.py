from dataclasses import replace

import pytest

from support_agent.evals import scenarios, scores, summary
from support_agent.evals.costs import Prices, Usage, prices_for
from support_agent.evals.trials import run_trial
from tests.conversations.test_runs import refund_of
from tests.evals.test_evaluate import EXAMPLE, HAND_OFF
from tests.support.messages_api import Fails

pytestmark = pytest.mark.any_database

NOT_GIVEN = (None, None, None)


def example(**changed):
    return replace(scenarios.load(EXAMPLE)[0], **changed)


def report_of(*trials, prices=None):
    return {"planner": "a model", **scores.report({"a": trials}, prices)}


@pytest.fixture
def resolved(db, claude):
    claude.will("Sure?", [refund_of("1")], "Done")
    return run_trial(example())


def test_each_kind_of_token_has_its_price():
    usage = Usage(1, 1_000_000, 100_000, cached_tokens=500_000, cache_write_tokens=400_000)
    assert Prices(2, 10, 0.2).cost(usage) == pytest.approx(0.2 + 1 + 0.1 + 1)


@pytest.mark.parametrize(
    ("planner", "given", "prices"),
    [
        ("anthropic", NOT_GIVEN, Prices(2, 10, 0.2)),
        ("anthropic:claude-sonnet-5-5", (None, 8, 0), Prices(2, 8, 0)),
        ("anthropic:claude-opus-5-6", NOT_GIVEN, None),
        ("openai:claude-sonnet-5-6", NOT_GIVEN, None),
        ("openai:local", (1, 4, None), Prices(1, 4, 1)),
    ],
)
def test_only_known_models_have_default_prices(planner, given, prices):
    assert prices_for(planner, *given) == prices


@pytest.mark.parametrize(
    ("given", "cause"),
    [((1, None, None), "--output-price"), ((-1, 1, 1), "from 0"), ((1, float("nan"), 1), "from 0")],
)
def test_faulty_prices_are_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        prices_for("openai:local", *given)


def test_resolved_cases_bear_the_cost_of_every_trial(resolved):
    failed = replace(resolved, faults=["Wrong"], resolved=False, usage=Usage(5, 600, 40))

    report = report_of(resolved, resolved, failed, prices=Prices(1000, 2000, 1000))

    assert report["per_resolved"]["requests"] == 5.5
    assert report["per_resolved"]["tokens"] == 680
    # It includes a quarter more for the tokens that the stand-in says it wrote to the cache.
    assert report["per_resolved"]["cost"] == 0.7825
    assert report["scenarios"][0]["requests"] == 3.667
    assert "Per resolved case: 5.5 model requests, 680 tokens" in summary.of_report(report)


def test_an_unknown_price_is_not_shown_as_nothing(resolved):
    report = report_of(resolved)
    assert report["per_resolved"]["cost"] is None
    assert "No price is known" in summary.of_report(report)


def test_the_rules_make_no_model_requests(db):
    report = report_of(run_trial(example()))
    assert report["rounds"] > 0
    assert report["per_resolved"]["requests"] == 0
    assert "No model requests were made." in summary.of_report(report)


def test_a_request_that_failed_counts(db, claude):
    claude.will(Fails(401, "authentication_error"))
    report = report_of(run_trial(example()))
    assert report["total"]["requests"] == 1
    assert report["per_resolved"] is None


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ([HAND_OFF, ""], {"hand_off": True, "refunds": scenarios.Totals()}),
        (["No", "No"], {"channel": "email", "refunds": scenarios.Totals()}),
        (
            ["Sure?", [refund_of("1")], "Thanks"],
            {
                "policy": "",
                "refunds": scenarios.Totals(
                    {("A-8821", "needs_approval", "USD", "original"): 7900}
                ),
            },
        ),
    ],
    ids=["hand-off", "draft", "approval"],
)
def test_a_pass_that_needs_a_person_is_not_resolved(db, claude, script, changed):
    claude.will(*script)
    trial = run_trial(example(**changed))
    assert trial.faults == []
    assert not trial.resolved
