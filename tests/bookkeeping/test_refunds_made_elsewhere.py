from decimal import Decimal

import pytest

from orders import requests
from orders.models import Order, OutsideRefund, Payout
from orders.refunds import payout_problems, settlement
from tests.bookkeeping.reading import APRIL, MARCH, amounts, column, exported, on
from tests.orders.shopify.test_changes_in_the_shop import approved
from tests.support.shop import add_order, later, refund, set_policy, user
from tests.support.shopify.refunds import Plan
from tests.support.shopify_shop import days_ago, sync
from tests.support.stripe_shop import GOODS, PAYMENT, TWENTY

pytestmark = pytest.mark.usefixtures("db")

IN_MARCH = {"gateway": "manual", "placed_at": "2027-03-10T12:00:00Z", "delivered_at": None}


def test_a_refund_in_stripe_has_stripes_date_however_late_we_hear(order, stripe, notify):
    with on("2027-03-31 12:00"):
        made = stripe.add_refund(PAYMENT, 1500)
    with on("2027-04-03 12:00"):
        notify("refund.created", made)

    [row] = exported(MARCH)

    assert row["made"] == "elsewhere"
    assert row["gateway_id"] == made["id"]
    assert row["tax"] == ""
    assert row["other"] == row["amount"] == "15.00"
    assert exported(APRIL) == []


def test_a_refund_stored_without_its_date_gets_it_when_stripe_is_next_asked(order, stripe, notify):
    notify("refund.created", stripe.add_refund(PAYMENT, 1500))
    OutsideRefund.objects.update(made_at=None)

    settlement.sync_payment(order.payments.get())

    assert column("date_paid") != [""]


def test_a_refund_that_failed_in_stripe_is_left_out(order, stripe, notify):
    notify("refund.failed", stripe.add_refund(PAYMENT, 1500, "failed"))

    assert exported() == []


def test_what_an_import_repeats_is_counted_once(order, stripe, notify):
    refund(**TWENTY)
    notify("refund.created", stripe.add_refund(PAYMENT, 1500))
    listed = [{"id": stripe.refunds[0]["id"], "amount": "20.00"}]
    add_order(gateway="stripe", lines=GOODS, payment={"refunded": "35.00", "refunds": listed})

    assert sorted(column("amount")) == ["15.00", "20.00"]


def test_a_refund_paid_by_hand_under_the_shops_reference_is_counted_once():
    set_policy()
    add_order(gateway="manual", lines=GOODS)
    made = refund(**TWENTY)
    add_order(gateway="manual", lines=GOODS, payment={"refunds": [{"id": "r1", "amount": "20"}]})
    payout_problems.mark_paid(made.parts[0].pk, by=user("approver"), reference="r1")

    assert column("made") == ["here"]


def test_imported_refunds_have_no_date_and_go_with_their_orders_month():
    payment = {"refunded": "30.00", "refunds": [{"id": "r1", "amount": "10.00"}]}
    add_order(**IN_MARCH, payment=payment)

    assert column("amount", MARCH) == ["10.00", "20.00"]
    assert column("date_paid", MARCH) == ["", ""]
    assert exported(APRIL) == []
    assert column("amount", APRIL | {"earlier": "on"}) == ["10.00", "20.00"]


def test_an_undated_refund_of_an_undated_order_can_still_be_listed():
    add_order(**IN_MARCH | {"placed_at": None}, payment={"refunded": "30.00"})

    assert exported() == []
    assert column("amount", MARCH | {"earlier": "on"}) == ["30.00"]


def test_a_refund_in_shopify_has_its_date_and_its_parts_and_ours_counts_once(api):
    goods = [{"title": "Cup", "price": 20, "tax": 2}, {"title": "Pot", "price": 30}]
    made = api.add_order(goods, shipping=5, delivered=True)
    sync()
    refund("#1001", units={"2": 1})
    api.refund(made, {made.lineItems[0]: 1}, shipping=5, at=days_ago(2))
    sync()

    theirs, ours = exported()

    assert theirs["made"] == "elsewhere"
    assert theirs["date_paid"] == days_ago(2).date().isoformat()
    assert amounts(theirs) == {
        "items": "20.00",
        "tax": "2.00",
        "shipping": "5.00",
        "fee": "",
        "amount": "27.00",
    }
    assert ours["made"] == "here"
    assert ours["amount"] == "30.00"


def test_a_refund_in_shopify_to_two_payments_shares_its_tax(api):
    payments = [{"amount": 33}, {"amount": 11}]
    made = api.add_order([{"price": 40, "tax": 4}], payments=payments, delivered=True)
    api.refund(made)
    sync()

    assert sorted(column("tax")) == ["1.00", "3.00"]
    assert column("other") == ["0.00", "0.00"]


def test_a_refund_in_shopify_that_is_part_store_credit_has_a_row_for_each(api):
    made = api.add_order([{"price": 50}], delivered=True)
    with api.lock:
        plan = Plan(made)
        plan.payouts, plan.credit = plan.spread(Decimal(20)), Decimal(10)
        plan.carry_out(None)
    sync()

    assert {row["kind"]: row["amount"] for row in exported()} == {
        "refund": "20.00",
        "store_credit": "10.00",
    }


def sync_until_nothing_is_new():
    """A sync also reads what changed in the five minutes before the one before it."""
    for minutes in (10, 20):
        with later(minutes=minutes):
            sync()


def test_a_refund_made_in_shopify_and_then_marked_as_paid_here_counts_once(api):
    order = api.add_order([{"price": 20}], payments=[{"gateway": "manual"}], delivered=True)
    made = refund("#1001")
    theirs = api.refund(order)
    sync_until_nothing_is_new()
    with later(minutes=30):
        number = theirs.id.rpartition("/")[2]
        payout_problems.mark_paid(made.parts[0].pk, by=user("approver"), reference=number)
    with later(minutes=35):
        sync()

    assert column("made") == ["here"]


def test_credit_issued_in_shopify_and_then_marked_as_done_here_counts_once(api):
    api.store_credit_enabled = False
    order = api.add_order([{"price": 20}], delivered=True)
    credit = approved(refund("#1001", everything=True, to="store_credit"))
    with api.lock:
        plan = Plan(order)
        plan.credit = Decimal(20)
        plan.carry_out(None)
    sync_until_nothing_is_new()
    with later(minutes=30):
        requests.complete(credit.pk, by=user("approver"))
    with later(minutes=35):
        sync()
    read_at = Order.objects.get().fetched_at
    with later(minutes=40):
        sync()

    assert column("made") == ["here"]
    assert Order.objects.get().fetched_at == read_at


def test_a_refund_in_shopify_that_was_stored_without_its_date_gets_it_from_a_sync(api):
    api.refund(api.add_order([{"price": 20}], delivered=True), at=days_ago(2))
    sync_until_nothing_is_new()
    OutsideRefund.objects.update(made_at=None, items=None, tax=None, shipping=None)
    with later(hours=7):
        sync()

    assert column("date_paid") == [days_ago(2).date().isoformat()]
    assert column("items") == ["20.00"]


def test_a_second_payment_by_shopify_under_our_key_has_its_date(api):
    api.add_order([{"price": 20}], delivered=True)
    made = refund("#1001")
    payout = Payout.objects.get()
    Payout.objects.update(gateway_id="gid://shopify/Refund/0")
    settlement.catch_up(made.order)
    dates = {row["made"]: row["date_paid"] for row in exported()}
    Payout.objects.update(gateway_id=payout.gateway_id)

    assert dates["elsewhere"] == dates["here"]
