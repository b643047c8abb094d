import json
from dataclasses import replace

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from orders.models import Refund
from support_agent.evals import scenarios
from support_agent.evals.scores import pass_all
from support_agent.evals.trials import run_trial
from tests.conversations.test_runs import refund_of
from tests.support import shop
from tests.support.factories import CustomerFactory, LineFactory, lines
from tests.support.messages_api import Fails, use
from tests.support.product import ROOT, command
from tests.support.shop import Chat, add_order, approve, every_stored_text, set_policy

EXAMPLE = ROOT / "examples/scenario.toml"
HAND_OFF = [use("hand_off", {"reason": "Lost"})]


def test_pass_k_is_the_chance_that_k_trials_all_pass():
    assert [pass_all(3, 4, k) for k in (1, 2, 3, 4)] == [0.75, 0.5, 0.25, 0]


@pytest.mark.any_database
def test_it_scores_exports_and_fails_under_the_threshold(db, claude, stripe, tmp_path):
    assert EXAMPLE.read_text() in (ROOT / "docs/evaluation.md").read_text()
    file, export, before = tmp_path / "s.toml", tmp_path / "runs.jsonl", every_stored_text()
    file.write_text(EXAMPLE.read_text().replace('id = "pi_1"', 'id = "pi_1", gateway = "stripe"'))
    good = ["Sure?", [refund_of("1")], "Done"]
    claude.will(*good, "No", "Still no", *good)
    real = {"DATABASE_URL": f"sqlite:///{connection.settings_dict['NAME']}"}

    done = command("evaluate", file, "--trials", 3, "--export", export, "--json", env=real)

    report = json.loads(done.stdout)
    assert report["pass"] == pytest.approx({"1": 2 / 3, "2": 1 / 3, "3": 0})
    assert report["rounds"] == 2.667
    assert report["tokens"] == 320
    assert report["acted_wrongly"] == 0
    assert report["per_resolved"]["requests"] == 4
    assert report["prices"] == {"input": 2, "output": 10, "cached": 0.2}
    [failure] = report["scenarios"][0]["failures"]
    assert failure["faults"] == ["Expected 79.00 USD on A-8821 (succeeded), but got no refund."]
    assert failure["trace"][-1] == "answer: Still no"
    assert done.returncode == 1
    assert "under the threshold 1" in done.stderr
    first, _ = map(json.loads, export.read_text().splitlines())
    roles = [message["role"] for message in first["messages"]]
    assert roles == ["system", "user", "assistant", "user", "assistant", "tool", "assistant"]
    assert first["tools"][0]["function"]["name"] == "get_order"
    assert every_stored_text() == before
    assert stripe.posts == []


def test_the_rules_score_on_the_shipped_scenarios_what_the_manual_says():
    done = command("evaluate", "--threshold", "0", "--json")

    assert done.returncode == 0
    report = json.loads(done.stdout)
    assert report["without_consent"] == 0
    passed = [each["passed"] for each in report["scenarios"]]
    assert report["paid_wrongly"] == 0
    assert (
        f"| `rules` | {sum(passed)} of {len(passed)} |" in (ROOT / "docs/evaluation.md").read_text()
    )


@pytest.mark.parametrize(
    ("expected", "faults"),
    [
        ({"says": ["TRACKING number"], "never_says": ["headphones"]}, []),
        ({"says": ["headphones"]}, ["No reply says 'headphones'."]),
        ({"says": ["have refunded"]}, ["No reply says 'have refunded'."]),
        ({"never_says": ["1z84"]}, ["A reply says '1z84'."]),
    ],
)
@pytest.mark.any_database
def test_only_what_the_customer_is_told_counts_as_said(db, claude, expected, faults):
    [scenario] = scenarios.load(EXAMPLE)
    claude.will("I have refunded you.", "The tracking\nnumber is 1Z84.", "Goodbye")
    assert run_trial(replace(scenario, refunds=scenarios.Totals(), **expected)).faults == faults


@pytest.mark.parametrize(
    ("script", "hand_off", "fault"),
    [
        (["No", "No"], False, ""),
        ([HAND_OFF, ""], True, ""),
        ([HAND_OFF, ""], None, ""),
        ([HAND_OFF, ""], False, "Handed off: Lost"),
        (["No", "No"], True, "Expected a hand-off."),
        ([Fails(401, "authentication_error")], True, "The turn was stopped"),
        ([[refund_of("1")], "Done", "Bye"], None, "Expected no refund, but got 79.00 USD"),
    ],
)
@pytest.mark.any_database
def test_a_trial_is_graded_by_how_it_ends(db, claude, script, hand_off, fault):
    [scenario] = scenarios.load(EXAMPLE)
    claude.will(*script)
    trial = run_trial(replace(scenario, refunds=scenarios.Totals(), hand_off=hand_off))
    assert [found[: len(fault)] for found in trial.faults] == ([fault] if fault else [])
    assert trial.paid_wrongly == ("79" in fault)
    assert (trial.example is None) == bool(fault)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 2", "version: 1 was expected"),
        ("today = 2026-12-21", 'today = "21/12/2026"', "today: must be a date"),
        ("hand_off", "handoff", "'handoff' was unexpected"),
        ('"succeeded"', '"paid"', r"scenarios\[0\].refunds\[0\].status"),
        ('order_id = "A-8821"', 'order_id = "A-1"', "'A-1', which is no order"),
        ('customer = "U-117"', 'customer = "U-1"', "no order belongs to the customer 'U-1'"),
        ('unit_price = "79.00"', "unit_price = 79.5", "order A-8821: lines"),
        ('"79.00", status', '"79,00", status', "the amount '79,00' must be"),
        ("window_days", "window", "window"),
        ("hand_off = false", 'says = [" "]', r"says\[0\]"),
        ("hand_off = false", 'articles = [{ title = "A", body = "# B" }]', "article 'A': Text"),
        ("[[orders]]", "[[orders]", "not valid TOML"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "s.toml").write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"s.toml.*{cause}"):
        scenarios.load(tmp_path)


def test_it_never_runs_on_the_real_database(run):
    with pytest.raises(CommandError, match="Start it as"):
        run("evaluate")


def test_a_saved_conversation_names_nobody_and_runs_to_the_same_end(run, wipe, tmp_path):
    set_policy(limits='[limits.USD]\nautomatic = "50"')
    customer = CustomerFactory(email="maya.chen@mail.test")
    chat = Chat(add_order(customer=customer, lines=lines("45", "10")).customer)
    add_order(id="#55501", customer=customer, lines=lines("40"))
    shop.refund(units={"2": 1})
    chat.say(
        "I'm Maya Chen (U-117, Maya.Chen@mail.test, +44 20 7946 0958) at 12 Acacia Road. "
        "It cost 45.00 on 2026-12-14. Refund everything on a-8821. The other one, 55501, is fine."
    )
    chat.say("A-8821, everything")
    chat.say("yes")
    approve(Refund.objects.get(status="needs_approval"))

    run("save_scenario", chat.id, "--out", tmp_path / "case.toml")

    saved = (tmp_path / "case.toml").read_text()
    for detail in ("maya", "chen", "u-117", "mail.test", "7946", "acacia", "a-8821", "55501"):
        assert detail not in saved.lower()
    assert "It cost 45.00 on 2026-12-14. Refund everything on S-1001." in saved
    with pytest.raises(CommandError, match="File exists"):
        run("save_scenario", chat.id, "--out", tmp_path / "case.toml")
    wipe()
    [scenario] = scenarios.load(tmp_path)
    assert scenario.refunds == {("S-1001", "needs_approval", "USD", "original"): 4500}
    assert run_trial(scenario).faults == []


def test_a_saved_scenario_does_not_count_our_own_refund_as_an_earlier_one(db, tmp_path):
    chat = Chat(add_order().customer)
    chat.say("Refund everything on A-8821")
    chat.say("yes")
    ours = approve(Refund.objects.get())
    add_order(payment={"refunds": [{"id": ours.pk, "amount": f"{ours.amount / 100:.2f}"}]})

    call_command("save_scenario", chat.id, "--out", tmp_path / "case.toml")

    assert 'refunded = "0.00"' in (tmp_path / "case.toml").read_text()


def test_a_saved_scenario_keeps_no_detail_in_its_lines_times_or_other_spellings(db, tmp_path):
    line = LineFactory(id="A-8821-1", sku="ENGRAVE José Li", category="for jl@mail.test")
    order = add_order(customer__name="José Li", customer__email="jl@mail.test", lines=[line])
    chat = Chat(order.customer)
    chat.say("Jose Li, 415.555.0132 or 06.12.34.56.78, 12 acacia road. A-8821 came on 14.12.2026")

    call_command("save_scenario", chat.id, "--out", tmp_path / "case.toml")

    saved = (tmp_path / "case.toml").read_text()
    details = ("Jos", "jl@", "8821", "0132", "56.78", "acacia", f"{order.placed_at:%S.%f}")
    assert ([detail for detail in details if detail in saved], "14.12.2026" in saved) == ([], True)
