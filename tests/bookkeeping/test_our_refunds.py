from importlib import import_module

import pytest
from django.apps import apps
from hypothesis import given
from hypothesis import strategies as st

from orders import money, requests
from orders.models import Payout, Posting, Refund, RefundLine
from orders.refunds import payout_problems
from orders.refunds.postings import AMOUNTS, share_of
from tests.bookkeeping.reading import APRIL, MARCH, amounts, column, exported, on
from tests.support.actions import AUTOMATIC, act, add_catalogue, shirt_order, step, swap
from tests.support.factories import lines
from tests.support.shop import add_order, approve, fresh, refund, set_policy, user, work
from tests.support.stripe_shop import part

pytestmark = pytest.mark.usefixtures("db")

FEE = '[[rules]]\nname = "Restocking"\nfee_percent = 10\n'
TWO_PAYMENTS = [
    {"id": "a", "gateway": "sandbox", "amount": "60.00"},
    {"id": "b", "gateway": "manual", "amount": "40.00"},
]


def test_a_refund_is_split_into_items_tax_shipping_and_fee():
    set_policy(FEE)
    add_order(lines=lines("100.00"), tax="8.00", shipping="5.00")
    made = refund(units={"1": 1}, shipping=True)

    [row] = exported()

    assert amounts(row) == {
        "items": "100.00",
        "tax": "8.00",
        "shipping": "5.00",
        "fee": "10.80",
        "amount": "102.20",
    }
    assert row["description"] == "1 × Item 1"
    assert row["gateway_id"] == made.parts[0].gateway_id
    assert row["automatic"] == "yes"
    assert row["sandbox"] == "yes"


def test_a_refund_belongs_to_the_month_in_which_it_was_paid_and_names_its_approver():
    with on("2027-03-31 12:00"):
        add_order()
        held = refund()
    assert exported() == []
    with on("2027-04-01 12:00"):
        approve(held, "ann")

    assert exported(MARCH) == []
    [row] = exported(APRIL)
    assert row["date_paid"] == "2027-04-01"
    assert row["approved_by"] == "ann"
    assert row["automatic"] == "no"


def test_each_part_of_a_split_refund_has_its_own_day():
    with on("2027-03-31 12:00"):
        set_policy()
        add_order(lines=lines("90.00"), tax="10.00", payments=TWO_PAYMENTS)
        made = refund()
    with on("2027-04-02 12:00"):
        payout_problems.mark_paid(made.parts[1].pk, by=user("approver"), reference="bank-7")

    [first], [second] = exported(MARCH), exported(APRIL)
    assert amounts(first) == {"items": "54.00", "tax": "6.00", "amount": "60.00"}
    assert amounts(second) == {"items": "36.00", "tax": "4.00", "amount": "40.00"}
    assert second["gateway_id"] == "bank-7"
    assert second["sandbox"] == "no"


def test_only_the_paid_part_of_a_partly_failed_refund_counts():
    set_policy()
    add_order(lines=lines("100.00"), payments=TWO_PAYMENTS)
    made = refund()
    payout_problems.mark_failed(made.parts[1].pk, by=user("approver"))

    assert fresh(made).status == "partially_failed"
    assert column("amount") == ["60.00"]


def pay_bounce_and_pay_again(stripe, notify, status="failed"):
    with on("2027-03-30 12:00"):
        made = refund()
    march = exported(MARCH)
    with on("2027-04-02 12:00"):
        stripe.refunds[0]["status"] = status
        notify("refund.updated", stripe.refunds[0])
    with on("2027-04-05 12:00"):
        if status == "failed":
            payout_problems.retry(part(made).pk, by=user("approver"))
        else:
            stripe.refunds[0]["status"] = "succeeded"
        work()
    return march


@pytest.mark.parametrize("status", ["failed", "requires_action"])
def test_a_refund_that_comes_back_leaves_its_month_as_it_was(order, stripe, notify, status):
    march = pay_bounce_and_pay_again(stripe, notify, status)

    assert [row["amount"] for row in march] == ["79.00"]
    assert exported(MARCH) == march
    assert column("amount", APRIL) == ["-79.00", "79.00"]
    assert column("came_back", APRIL) == ["yes", "no"]


def test_the_upgrade_dates_earlier_payouts_from_the_log(order, stripe, notify):
    pay_bounce_and_pay_again(stripe, notify)
    before = [row | {"paid_at": ""} for row in exported()]
    Posting.objects.all().delete()

    import_module("orders.migrations.0016_earlier_postings").post_earlier_payouts(apps, None)

    assert len(before) == 3
    assert [row | {"paid_at": ""} for row in exported()] == before


def test_store_credit_counts_once_it_is_issued():
    set_policy()
    add_order(gateway="manual")
    credit = refund(everything=True, to="store_credit")
    assert exported() == []

    requests.complete(credit.pk)

    assert column("kind") == ["store_credit"]


def test_goodwill_is_neither_items_nor_tax():
    add_order(tax="7.00")
    approve(refund(amount="5.00", reason="other"))

    assert amounts(exported()[0]) == {"other": "5.00", "amount": "5.00"}


def test_an_exchange_gives_a_row_only_for_the_difference_that_goes_back():
    set_policy()
    add_catalogue()
    shirt_order(2, tax="8.00")
    step("approve", act("exchange", swap("L")))
    cheaper = step("approve", act("exchange", swap("S")))

    [row] = exported()

    assert amounts(row) == {"items": "10.00", "tax": "1.00", "amount": "11.00"}
    assert row["description"] == "Difference on exchanging Shirt"
    assert row["action_id"] == cheaper.pk
    assert row["approved_by"] == "approver"


def test_the_refund_of_an_automatic_cancellation_has_no_approver():
    set_policy(AUTOMATIC)
    shirt_order(status="paid")
    act("cancel_order")

    assert column("automatic") == ["yes"]


@given(
    st.lists(st.integers(0, 5000), min_size=4, max_size=4).filter(any),
    st.lists(st.integers(1, 100), min_size=1, max_size=4),
    st.integers(0, 99),
)
def test_shares_add_up_by_payment_and_by_refund(parts, weights, percent):
    items, tax, shipping, goodwill = parts
    fee = sum(parts) * percent // 100
    used = money.share(sum(parts), weights)
    payouts = [
        Payout(payment_id=n, amount=whole - kept, fee=kept)
        for n, (whole, kept) in enumerate(zip(used, money.share(fee, used), strict=True))
    ]
    made, goods = Refund(shipping=shipping, goodwill=goodwill), RefundLine(tax=tax)
    goods.amount = items + tax

    shares = [share_of(each, made, [goods], payouts) for each in payouts if each.amount]

    for share in shares:
        assert sum(share[name] for name in AMOUNTS[:4]) - share["fee"] == share["amount"]
    totals = [sum(share[name] for share in shares) for name in AMOUNTS]
    assert totals == [*parts, fee, sum(parts) - fee]
