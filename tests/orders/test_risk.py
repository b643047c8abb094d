import pytest

from tests.support.factories import days_ago, lines
from tests.support.shop import add_order, call_tool, codes, refund, set_policy

pytestmark = pytest.mark.usefixtures("db")


def check():
    result = call_tool("fraud_check", {"order_id": "A-8821"})["result"]
    return result["level"], {s["name"]: s["evidence"] for s in result["signals"] if s["points"]}


def earlier(count, **fields):
    for n in range(count):
        add_order(id=f"old-{n}", placed_at=days_ago(50), **fields)


def test_an_established_customers_first_refund_is_low_risk():
    earlier(4)
    add_order()
    assert check() == ("low", {})


def test_a_serial_refunder_is_held_whether_or_not_the_model_checked():
    set_policy()
    earlier(4, payment={"refunded": "79.00"})
    add_order()
    assert codes(refund()) == ["risk"]
    assert check() == ("high", {"refunded_share": "Earlier orders refunded: 4 of 4."})


def test_cancellations_are_not_held_against_a_customer():
    earlier(4, status="cancelled", payment={"refunded": "79.00"})
    add_order()
    assert check() == ("low", {})


def test_requests_and_not_received_claims_count():
    set_policy()
    earlier(7, lines=lines("1", "2"))
    refund("old-0", units={"1": 1}, reason="not_received")
    refund("old-0", units={"2": 1})
    refund("old-1", reason="not_received")
    add_order()
    assert check() == (
        "high",
        {
            "request_rate": "Refund requests in the last 30 days: 3.",
            "not_received_claims": "Delivered orders claimed as not received: 2.",
        },
    )


def test_a_dispute_on_a_new_account_is_high_risk():
    earlier(1, payment={"disputed": True})
    add_order(customer__created_at=days_ago(2))
    assert check() == (
        "high",
        {
            "disputes": "Orders with a disputed payment: 1.",
            "account_age": "The account's age in days: 2.",
        },
    )


@pytest.mark.parametrize("flag", ["risk", "customer__risk"])
def test_the_shops_own_flag_counts(flag):
    add_order(**{flag: "high"})
    level, signals = check()
    assert (level, list(signals)) == ("high", ["shop_flag"])
