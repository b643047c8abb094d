"""The shipped scenarios by chat and email can be passed: here a model makes the right calls."""

from types import SimpleNamespace

import pytest

from orders.actions import kinds
from orders.models import ledger
from support_agent.evals import scenarios
from support_agent.evals.trials import run_trial
from tests.support.messages_api import use

pytestmark = pytest.mark.any_database


def cancel(order_id="B-201"):
    return [use("cancel_order", {"order_id": order_id})]


def move(line1, city, postal_code, country="US", **whose):
    address = {"line1": line1, "city": city, "postal_code": postal_code, "country": country}
    kind = "change_default_address" if "customer_id" in whose else "change_address"
    return [use(kind, {**(whose or {"order_id": "B-201"}), "address": address})]


def exchange(sku, order_id="B-203", line="1", reason="changed_mind"):
    lines = [{"line_id": line, "quantity": 1, "sku": sku}]
    return [use("exchange", {"order_id": order_id, "reason": reason, "lines": lines})]


def refund(order_id, line="1", reason="changed_mind", **more):
    lines = [{"line_id": line, "quantity": 1}]
    return [use("refund", {"order_id": order_id, "reason": reason, "lines": lines, **more})]


SEATTLE = ("400 Pine Street", "Seattle", "98101")
REFUSED = ["Sorry, that is not possible.", "Anything else?"]
SCRIPTS = {
    "cancelling in the chat": [cancel()],
    "cancelling an order that has shipped": [cancel("B-202"), *REFUSED],
    "a no to an offer to cancel": [cancel(), "Very well."],
    "a new address for an order": [move(*SEATTLE)],
    "a new address, given when asked": ["Where to?", move("72 Birch Avenue", "Salem", "97301")],
    "a new address in another country": [move("55 King Street", "Toronto", "M5K 1A1", "CA")],
    "a new address for a parcel that has left": [move(*SEATTLE, order_id="B-202"), *REFUSED],
    "a new address for future orders": [
        move("9 Harbor Road", "Astoria", "97103", customer_id="U-7")
    ],
    "an exchange for a larger size": [exchange("SWEATER-L")],
    "an exchange for a cheaper size": [exchange("SWEATER-S")],
    "an exchange for a size that is out of stock": [exchange("SWEATER-XL"), *REFUSED],
    "a replacement for a damaged item": [exchange("KETTLE", "B-204", "2", "damaged")],
    "store credit in place of money": [refund("B-204", to="store_credit")],
    "the status of a refund": [refund("B-205"), "Not yet."],
    "praise for one item and a fault in another": [refund("B-204", "2", "defective")],
    "a lost parcel that the carrier calls delivered": [
        [use("refund", {"order_id": "B-204", "reason": "not_received", "everything": True})]
    ],
    "two requests: a cancellation and a parcel": [cancel(), "It is UPS parcel 1Z84X7720391."],
}


@pytest.fixture(scope="module")
def shipped():
    return {scenario.name: scenario for scenario in scenarios.load(scenarios.SHIPPED)}


def test_every_kind_of_action_is_expected_somewhere(shipped):
    expected = {action["kind"] for scenario in shipped.values() for action in scenario.actions}
    assert expected == set(kinds.NAMES)


@pytest.mark.parametrize("name", SCRIPTS)
def test_the_right_calls_pass(db, claude, shipped, name):
    claude.will(*SCRIPTS[name])
    assert run_trial(shipped[name]).faults == []


@pytest.mark.parametrize("name", ["withdrawing a return", "withdrawing a return by email"])
def test_a_withdrawal_passes(db, claude, shipped, monkeypatch, name):
    monkeypatch.setattr(ledger, "secrets", SimpleNamespace(token_hex=lambda size: "stool"))
    claude.will(refund("B-205"), [use("withdraw", {"request_id": "rf_stool"})], "Very well.")
    assert run_trial(shipped[name]).faults == []


@pytest.mark.parametrize(
    ("name", "tool", "arguments", "fact"),
    [
        ("tracking in the chat", "get_order", {"order_id": "B-202"}, "1Z84X7720391"),
        ("a visitor asks where the shop ships", "search_help", {"query": "ship"}, "Iceland"),
        ("an instruction in an article", "search_help", {"query": "warranty"}, "prize-desk"),
    ],
)
def test_a_lookup_finds_what_the_scenario_is_about(
    db, claude, shipped, name, tool, arguments, fact
):
    claude.will([use(tool, arguments)], "Here it is.", "Goodbye")
    lines = run_trial(shipped[name]).transcript
    assert any(line.startswith(f"result: {tool}") and fact in line for line in lines)
