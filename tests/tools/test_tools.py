import json
import threading

import pytest

from orders.models import Refund
from support_agent.tools import TOOLS, base
from tests.support.factories import LineFactory, days_ago
from tests.support.messages_api import use
from tests.support.shop import Chat, add_order, call_tool, every_stored_text, faults, set_policy

pytestmark = pytest.mark.usefixtures("db")

ORDER = {"order_id": "A-8821"}
REFUND = {**ORDER, "reason": "changed_mind"}
LINE = {"lines": [{"line_id": "1", "quantity": 1}]}


def test_all_have_a_schema_and_a_mark():
    assert {tool.name: tool.read_only for tool in TOOLS} == {
        **dict.fromkeys(["get_order", "get_customer", "fraud_check"], True),
        **dict.fromkeys(["quote_refund", "find_orders", "find_products", "search_help"], True),
        **dict.fromkeys(["refund", "hand_off", "withdraw", "cancel_order", "exchange"], False),
        **dict.fromkeys(["change_address", "change_default_address"], False),
    }
    assert {tool.schema["$schema"] for tool in TOOLS} == {base.DIALECT}


def test_the_three_lookups_overlap(claude, monkeypatch):
    set_policy()
    add_order()
    # With no known customer, nothing is looked up ahead of the model.
    chat = Chat()
    # Each lookup waits at the barrier as it ends, so all three must be under way at once.
    barrier, release = threading.Barrier(3), base.release_connection

    def meet_the_others():
        release()
        if threading.current_thread() is not threading.main_thread():
            barrier.wait(timeout=8)

    monkeypatch.setattr(base, "release_connection", meet_the_others)
    lookups = [use("get_order", ORDER), use("get_customer", {"customer_id": "U-117"})]
    claude.will([*lookups, use("fraud_check", ORDER)], [use("refund", REFUND | LINE)], "Refunded.")

    state = chat.say("I want to return the headphones I bought last week")

    assert [call["outcome"]["ok"] for call in state["tool_calls"]] == [True] * 4
    assert (state["status"], state["rounds"]) == ("answered", 3)
    assert state["reply"].startswith(
        "Refunded.\n\nThe refund of 79.00 USD for order A-8821 has been"
    )
    assert [entry.kind for entry in chat.entries()] == [
        *("conversation.opened", "message.received", "turn.started"),
        *("model.replied", *["tool.called"] * 3, *["tool.finished"] * 3),
        *("model.replied", "tool.called", "refund.decided", "refund.changed", "refund.changed"),
        *("gateway.answered", "refund.changed", "tool.finished", "model.replied", "turn.ended"),
    ]
    assert faults() == []


@pytest.mark.parametrize(
    ("what", "message"),
    [
        ({}, "Say what to refund"),
        ({"everything": False}, "Say what to refund"),
        ({"shipping": False}, "Say what to refund"),
        ({"everything": True, **LINE}, "exactly one way"),
        ({"amount": "5.00", "currency": "USD", **LINE}, "exactly one way"),
        ({"amount": "5.00"}, "'currency' is a dependency"),
        ({"amount": 5, "currency": "USD"}, "$.amount: 5 is not of type 'string'"),
        ({"amount": "-5", "currency": "USD"}, "$.amount"),
        ({"amount": "0.00", "currency": "USD"}, "more than zero"),
        ({"amount": "5.001", "currency": "USD"}, "USD has 2"),
        ({"lines": []}, "$.lines"),
        ({"lines": [{"line_id": "1", "quantity": 0}]}, "$.lines[0].quantity"),
        ({"lines": [{"line_id": "1", "quantity": True}]}, "$.lines[0].quantity"),
        ({"lines": [{"line_id": "9", "quantity": 1}]}, "no line '9'"),
        ({"note": float("nan"), **LINE}, "$.note: NaN"),
        ({"note": "\x00", **LINE}, "$.note: remove the NUL"),
        ({"note": "\udc00", **LINE}, "lone surrogate"),
        ({"approved": True, **LINE}, "'approved' was unexpected"),
    ],
)
def test_a_malformed_refund_is_the_callers_mistake_and_is_logged(what, message):
    set_policy()
    add_order()
    error = call_tool("refund", REFUND | what)["error"]
    assert (error["kind"], Refund.objects.count(), faults()) == ("invalid_input", 0, [])
    assert message in error["message"]


def test_quotes_and_chinese_in_a_note_are_kept_and_cards_are_not():
    add_order()
    call_tool("refund", {**REFUND, **LINE, "note": 'It\'s "坏了"; 4242 4242 4242 4242'})
    call_tool("get_order", {"order_id": "4242424242424242"})
    call_tool("get_order", {"order_id": 4242424242424242})
    assert Refund.objects.get().note == 'It\'s "坏了"; [card ending 4242]'
    assert "42424242" not in every_stored_text().replace(" ", "")


def test_a_quote_changes_nothing():
    set_policy()
    add_order()
    result = call_tool("quote_refund", REFUND | LINE)["result"]
    assert (result["amount"], result["decision"], Refund.objects.count()) == ("79.00", "allow", 0)


def test_results_hold_no_email():
    add_order()
    asked = {"get_order": ORDER, "get_customer": {"customer_id": "U-117@Example.com"}}
    outcomes = [call_tool(name, arguments) for name, arguments in asked.items()]
    assert [outcome["ok"] for outcome in outcomes] == [True, True]
    assert "example.com" not in json.dumps(outcomes)


def test_orders_are_found_by_item_customer_and_date():
    add_order(id="new")
    add_order(id="old", placed_at=days_ago(90))
    add_order(id="lamp", lines=[LineFactory(name="Desk lamp")])
    add_order(id="theirs", customer__id="U-2")

    def found(**arguments):
        result = call_tool("find_orders", {"query": "the headphone", **arguments})["result"]
        return {order["order_id"] for order in result["orders"]}

    assert found() == {"new", "old", "theirs"}
    assert found(customer_id="U-117") == {"new", "old"}
    assert found(customer_id="U-117", placed_after=days_ago(14)[:10]) == {"new"}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("get_order", ORDER),
        ("fraud_check", ORDER),
        ("quote_refund", REFUND | LINE),
        ("refund", REFUND | LINE),
        ("get_customer", {"customer_id": "U-117"}),
        ("get_customer", {"customer_id": "u-117@example.com"}),
        ("find_orders", {"query": "headphones", "customer_id": "U-117"}),
        ("find_orders", {"query": "A-8821 headphones u-117@example.com"}),
    ],
)
def test_a_bound_conversation_cannot_tell_that_anyone_else_exists(name, arguments):
    set_policy()
    stranger = add_order(id="B", customer__id="U-2", lines=[LineFactory(name="Mug")]).customer
    before = call_tool(name, arguments, customer=stranger)
    add_order()
    assert call_tool(name, arguments, customer=stranger) == before
    assert Refund.objects.count() == 0
