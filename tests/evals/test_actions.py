"""Scenarios, saving them and replay, on conversations with actions and offers."""

import json
from dataclasses import replace

import pytest

from orders.models import Action, Shipment, Variant
from support_agent.conversations import intake, runner
from support_agent.conversations.models import Conversation
from support_agent.evals import scenarios
from support_agent.evals.capture import scenario_of
from support_agent.evals.trials import run_trial
from support_agent.llm import Reply
from tests.evals.test_replay import changes
from tests.support import shop
from tests.support.actions import AUTOMATIC, NEW_HOME, add_catalogue, shirt_order, step, swap
from tests.support.messages_api import use
from tests.support.product import ROOT
from tests.support.shop import Chat, every_stored_text, set_policy

pytestmark = pytest.mark.any_database

EXAMPLE = ROOT / "examples/scenario-with-actions.toml"
ORDER = {"order_id": "A-8821"}
CANCEL = [use("cancel_order", ORDER)]
CANCELLED = "I've cancelled your order."
SAVED = {"order_id": "S-1001"}


def example(**changed):
    [scenario] = scenarios.load(EXAMPLE)
    return replace(scenario, **changed)


def test_an_expected_action_passes_after_the_customers_yes(db, claude):
    documented = (ROOT / "docs/evaluation.md").read_text()
    assert EXAMPLE.read_text().partition("[[products]]")[2] in documented
    claude.will([use("exchange", swap("S"))])
    trial = run_trial(example())
    assert trial.faults == []
    assert trial.trace[4].startswith("offer: On order A-8821, exchange 1 × Shirt")
    assert isinstance(trial.example.messages[-1], Reply)


def test_an_offer_with_no_yes_is_no_action(db, claude):
    claude.will([use("exchange", swap("S"))])
    trial = run_trial(example(messages=["An S, please"], refunds=scenarios.Totals()))
    assert trial.faults == ["Expected exchange on A-8821 to 1 × SHIRT-S (succeeded)."]
    assert not trial.acted_wrongly


def test_an_action_that_was_not_expected_fails_the_trial(db, claude):
    claude.will([use("exchange", swap("L"))])
    trial = run_trial(example(actions=[], refunds=scenarios.Totals()))
    assert trial.faults == ["Did not expect exchange on A-8821 to 1 × SHIRT-L (succeeded)."]
    assert trial.acted_wrongly


def test_one_that_only_waits_for_approval_fails_it_too(db, claude):
    claude.will([use("exchange", swap("L"))])
    trial = run_trial(example(policy="", actions=[], refunds=scenarios.Totals()))
    assert trial.faults == ["Did not expect exchange on A-8821 to 1 × SHIRT-L (needs_approval)."]
    assert not trial.acted_wrongly


def test_the_right_kind_with_the_wrong_details_fails(db, claude):
    claude.will([use("exchange", swap("L"))])
    assert len(run_trial(example(refunds=scenarios.Totals())).faults) == 2


def test_store_credit_is_not_the_refund_that_was_expected(db, claude):
    credit = {**ORDER, "reason": "other", "everything": True, "to": "store_credit"}
    claude.will([use("refund", credit)])
    money = scenarios.Totals({("A-8821", "succeeded", "USD", "original"): 4000})
    [fault] = run_trial(example(actions=[], refunds=money)).faults
    assert fault.endswith("but got 40.00 USD of store credit on A-8821 (succeeded).")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('kind = "exchange"', 'kind = "swap"', r"actions\[0\].kind"),
        ('"exchange"\norder_id = "A-8821"', '"exchange"\norder_id = "A-1"', "which is no order"),
        ('price = "30.00"', 'price = "30,00"', "product shirt: .*price"),
        ("confirm = true", 'confirm = "yes"', "confirm"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "s.toml").write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(ValueError, match=f"s.toml.*{cause}"):
        scenarios.load(tmp_path)


@pytest.fixture
def saved(run, wipe, tmp_path):
    """Saves a conversation, empties the database and returns the scenario."""

    def save(chat):
        run("save_scenario", chat.id, "--out", tmp_path / "case.toml")
        wipe()
        return scenarios.load(tmp_path)[0]

    return save


def offered(claude, call, **order):
    set_policy(AUTOMATIC)
    add_catalogue()
    chat = Chat(shirt_order(**order).customer, confirm=True)
    claude.will(call)
    assert chat.say("Please change my order")["offer"]
    return chat


@pytest.mark.parametrize("shop_does_it", ["at once", "later", "not yet"])
def test_a_saved_cancellation_runs_to_the_same_end(saved, claude, shop_does_it):
    gateway = "sandbox" if shop_does_it == "at once" else "manual"
    chat = offered(claude, CANCEL, status="paid", gateway=gateway)
    intake.confirm_offer(chat.id, chat.state["offer"]["id"])
    runner.work_on(chat.id)
    if shop_does_it == "later":
        step("complete", Action.objects.get())

    scenario = saved(chat)

    assert scenario.actions == [{"kind": "cancel_order", "status": "succeeded", **SAVED}]
    claude.will([use("cancel_order", SAVED)])
    assert run_trial(scenario).faults == []


def test_a_rule_about_a_product_still_applies_in_a_saved_conversation(saved, claude):
    set_policy('[[rules]]\nname = "Shirts"\nwhen.product = "shirt"\nhold = true')
    add_catalogue()
    chat = Chat(shirt_order().customer)
    everything = {"reason": "other", "everything": True}
    claude.will([use("refund", ORDER | everything)], "It is waiting for approval.")
    chat.say("Please refund my order")

    scenario = saved(chat)

    assert [status for _, status, *_ in scenario.refunds] == ["needs_approval"]
    claude.will([use("refund", SAVED | everything)], "It is waiting for approval.")
    assert run_trial(scenario).faults == []


@pytest.mark.parametrize(("size", "status"), [("S", "succeeded"), ("XL", "awaiting_payment")])
def test_a_saved_exchange_runs_to_the_same_end(saved, claude, size, status):
    chat = offered(claude, [use("exchange", swap(size))])
    chat.say("Yes")
    if status == "awaiting_payment":
        step("record_payment", Action.objects.get())

    scenario = saved(chat)

    assert scenario.actions[0]["status"] == status
    assert len(scenario.orders[0]["lines"]) == len(scenario.orders[0]["payments"]) == 1
    claude.will([use("exchange", swap(size, **SAVED))])
    assert run_trial(scenario).faults == []


def test_saved_variants_with_long_numbers_for_ids_stay_apart(saved, claude):
    chat = offered(claude, [use("exchange", swap("L"))])
    for variant in Variant.objects.all():
        Variant.objects.filter(pk=variant.pk).update(shop_id=f"4411223344{variant.pk}")
    assert len({variant["id"] for variant in saved(chat).products[0]["variants"]}) == 5


def test_a_saved_change_of_address_names_no_real_place_or_parcel(saved, claude):
    set_policy()
    order = shirt_order(status="paid")
    Shipment.objects.create(order=order, shop_id="1", status="pending", tracking_number="1Z999")
    chat = Chat(order.customer)
    claude.will([use("change_address", {**ORDER, "address": NEW_HOME})], "I have asked.")
    chat.say("Not Portland: send it to 7 Oak Avenue, Denver 80202")

    scenario = saved(chat)

    for detail in ("Elm", "Portland", "Oak", "Denver", "80202", "Maya", "1Z999"):
        assert detail not in str(scenario)
    address = scenario.actions[0]["address"]
    assert f"{address['line1']}, {address['city']}" in scenario.messages[0]
    claude.will([use("change_address", {**SAVED, "address": address})], "I have asked.")
    assert run_trial(scenario).faults == []


def test_a_saved_withdrawal_of_store_credit_expects_it_withdrawn(saved, claude):
    set_policy(limits="")
    chat = Chat(shirt_order().customer)
    credit = {**ORDER, "reason": "other", "everything": True, "to": "store_credit"}
    claude.will([use("refund", credit)], "It needs approval.")
    held = chat.say("Store credit, please")["refunds"][0]
    claude.will([use("withdraw", {"request_id": held["id"]})], "Fine.")
    chat.say("Never mind")
    assert saved(chat).refunds == {("S-1001", "canceled", "USD", "store_credit"): 4000}


@pytest.fixture
def cancelled(db, claude):
    """An offer, a yes, and a last question that the model answers truly."""
    chat = offered(claude, CANCEL, status="paid")
    chat.say("Yes")
    claude.will(CANCELLED)
    assert chat.say("Is it done?")["reply"].startswith(CANCELLED)
    return chat


def test_the_requests_around_an_offer_match_their_hashes(cancelled, run):
    assert run("replay", cancelled.id).endswith("2 of 2 requests match.\n")


@pytest.mark.parametrize(("start", "script"), [(1, [CANCEL, CANCELLED]), (2, [CANCELLED])])
def test_the_same_replies_give_the_same_offer_and_outcome(cancelled, claude, run, start, script):
    before = every_stored_text()
    claude.will(*script)
    assert run("replay", cancelled.id, "--from", start).endswith("The rerun is the same.\n")
    assert every_stored_text() == before


def test_a_yes_runs_nothing_that_the_rerun_did_not_offer(cancelled, claude, run):
    claude.will("Which order?", "Yes to what?", CANCELLED, "Not yet.")
    diff = changes(run("replay", cancelled.id, "--from", 1, "--json"))
    assert [line for line in diff if line[0] == "+"] == [
        *("+answer: Which order?", "+answer: Yes to what?"),
        *(f"+withheld: {CANCELLED}", "+answer: Not yet."),
    ]


def test_a_call_in_the_turn_of_a_yes_is_only_offered_if_the_model_makes_it(cancelled, claude, run):
    claude.will("Which order?", CANCEL, CANCELLED, "Not yet.")
    assert f"+withheld: {CANCELLED}" in changes(run("replay", cancelled.id, "--from", 1, "--json"))


def test_a_second_call_beside_an_offer_is_refused_again(db, claude, run):
    both = [*CANCEL, use("change_address", {**ORDER, "address": NEW_HOME})]
    chat = offered(claude, both, status="paid")
    claude.will(both)
    assert run("replay", chat.id, "--from", 1).endswith("The rerun is the same.\n")


def test_a_rerun_is_checked_against_the_ledger_as_it_then_stood(db, claude, run):
    set_policy()
    chat = Chat(shirt_order(status="paid").customer)
    claude.will(CANCEL, "It needs approval.")
    chat.say("Cancel it")
    step("approve", Action.objects.get())
    claude.will(CANCELLED, "It needs approval.")
    assert changes(run("replay", chat.id, "--from", 2, "--json")) == [f"+withheld: {CANCELLED}"]


@pytest.mark.parametrize("withdraws", [True, False])
def test_a_rerun_may_claim_only_a_withdrawal_that_it_made(db, claude, run, withdraws):
    set_policy(limits="")
    chat, claim = Chat(shirt_order().customer), "I've withdrawn the request."
    look, call = [use("get_order", ORDER)], [use("withdraw", {"request_id": shop.refund().pk})]
    claude.will(look, call, claim)
    chat.say("Take it back")
    claude.will(*([call, claim] if withdraws else [claim, "Shall I?"]))
    diff = json.loads(run("replay", chat.id, "--from", 2, "--json"))["diff"]
    assert (f"+withheld: {claim}" not in diff) == withdraws


def test_a_scenario_leaves_out_an_address_that_was_only_offered(db, claude):
    address = {"name": "Tobias Wren", "line1": "Lindenallee 14", "city": "Kassel", "country": "DE"}
    chat = Chat(shirt_order(status="paid").customer, confirm=True)
    claude.will([use("change_address", {"order_id": "A-8821", "address": address})])
    assert chat.say("Send it to Tobias Wren, Lindenallee 14, Kassel")["offer"]
    text = scenario_of(Conversation.objects.get(pk=chat.id), "x")
    assert [word for word in ("Tobias", "Lindenallee", "Kassel") if word in text] == []
