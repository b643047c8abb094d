"""Choosing scenarios, and following a run as it goes."""

import pytest

from support_agent.evals import choosing, scenarios
from support_agent.evals.trials import run_trial
from tests.conversations.test_runs import refund_of
from tests.evals.test_evaluate import EXAMPLE
from tests.support.messages_api import text, use
from tests.support.product import command


@pytest.fixture(scope="module")
def shipped():
    return scenarios.load(scenarios.SHIPPED)


def names(chosen):
    return {scenario.name for scenario in chosen}


def test_a_sample_depends_on_its_seed_and_not_on_the_order(shipped):
    chosen = names(choosing.sample(shipped, 10, 1))
    assert len(chosen) == 10
    assert names(choosing.sample(shipped[::-1], 10, 1)) == chosen
    assert names(choosing.sample(shipped, 10, 2)) != chosen
    assert names(choosing.sample(shipped, 11, 1)) > chosen


def test_an_empty_sample_is_refused(shipped):
    with pytest.raises(ValueError, match="at least 1"):
        choosing.sample(shipped, 0, 1)


def test_scenarios_are_chosen_by_any_part_of_their_name(shipped):
    chosen = choosing.named(shipped, ["DOUBLE CHARGE", "a double", "never bought"])
    assert [each.name for each in chosen] == ["a double charge", "an item that was never bought"]


def test_a_name_that_matches_nothing_is_refused(shipped):
    with pytest.raises(ValueError, match="No scenario has 'dubble'"):
        choosing.named(shipped, ["double", "dubble"])


@pytest.mark.any_database
def test_a_transcript_has_results_drafts_and_whole_replies(db, claude):
    looking = [text("One moment."), use("get_order", {"order_id": "A-8821"})]
    claude.will(looking, "I have refunded you.", "Sure?", [refund_of("1")], "Done")

    lines = run_trial(scenarios.load(EXAMPLE)[0]).transcript

    assert "not shown: One moment." in lines
    assert any(line.startswith("result: get_order") and "headphones" in line for line in lines)
    assert "withheld: I have refunded you." in lines
    assert lines[-1].startswith("reply: Done")
    assert "79.00" in lines[-1]


def test_a_trial_is_on_disk_before_the_next_one_starts(claude, tmp_path, monkeypatch):
    file, seen, next_step = tmp_path / "trials.txt", [], claude.next_step

    def look_and_answer(request):
        seen.append(file.read_text())
        return next_step(request)

    monkeypatch.setattr(claude, "next_step", look_and_answer)
    claude.will("First answer", "Second answer", "Third answer")
    only = ("--only", "in two words", "--only", "never bought", "--only", "double charge")

    done = command("evaluate", *only, "--sample", 2, "--seed", 3, "--transcripts", file)

    assert "reply: First answer" in seen[-1]
    headings = [line for line in file.read_text().splitlines() if line.startswith("[")]
    assert [heading[:5] for heading in headings] == ["[1/2]", "[2/2]"]
    assert done.stderr.splitlines()[:2] == headings
    assert "fault: Expected a hand-off." in file.read_text()
