"""What people do about Stripe payments that failed, are unknown, or have been overtaken."""

import pytest

from orders import approvals, policies
from orders.errors import Conflict, NotAllowed
from orders.models import Refund
from orders.refunds import payout_problems
from support_agent.conversations import ledger_updates
from tests.support.factories import lines
from tests.support.shop import (
    Api,
    add_order,
    ask_refund,
    fresh,
    later,
    left,
    refund,
    set_policy,
    user,
    work_later,
)
from tests.support.stripe_shop import GOODS, PAYMENT, TWENTY, keys, part, told


def test_only_the_failed_part_of_a_split_refund_is_tried_again(order, stripe):
    stripe.charges |= {"pi_1": 3000, "pi_2": 6000}
    payments = [{"id": f"pi_{n}", "gateway": "stripe", "amount": f"{30 * n}"} for n in (1, 2)]
    add_order(id="B", lines=lines("90"), payments=payments)
    stripe.faults = ["ok", "refuse"]
    result = ask_refund("B")["result"]
    assert [p["status"] for p in result["payments"]] == ["succeeded", "failed"]
    assert "30.00 USD was paid, and 60.00 USD failed" in result["statement"]

    made = Refund.objects.get(status="partially_failed")
    paid, failed = made.parts
    with pytest.raises(Conflict, match="Only a failed one"):
        payout_problems.retry(paid.pk, by=user("approver"))
    payout_problems.retry(failed.pk, by=user("approver"))
    with pytest.raises(Conflict, match="already been replaced"):
        payout_problems.retry(failed.pk, by=user("approver"))
    ledger_updates.follow_through(made.pk)
    assert (fresh(made).status, stripe.paid_out(), len(keys(stripe))) == ("succeeded", 9000, 3)


def test_a_failed_refund_cannot_be_retried_once_its_items_were_refunded_again(order, stripe):
    stripe.faults = ["refuse"]
    failed = refund(**TWENTY)
    refund(**TWENTY)
    with pytest.raises(Conflict, match="later refund"):
        payout_problems.retry(part(failed).pk, by=user("approver"))


def test_a_retry_is_held_to_the_approvers_limit(order, stripe):
    stripe.faults = ["refuse"]
    failed, ann = refund(**TWENTY), user("ann", "approver")
    ann.approval_limits.create(currency="USD", amount=1999)
    with pytest.raises(NotAllowed, match="above your approval limit"):
        payout_problems.retry(part(failed).pk, by=ann)

    ann.approval_limits.update(amount=2000)
    payout_problems.retry(part(failed).pk, by=ann)
    assert fresh(failed).status == "processing"


def test_a_person_gives_up_an_unknown_payment_only_after_asking_the_gateway(order, stripe):
    stripe.faults = ["500"]
    made, by = refund(**TWENTY), user("approver")
    with pytest.raises(Conflict, match="five minutes"):
        payout_problems.mark_failed(part(made).pk, by=by)
    with later(minutes=10):
        stripe.readable = False
        with pytest.raises(Conflict, match="could not be asked"):
            payout_problems.mark_failed(part(made).pk, by=by)
        stripe.readable = True
        payout_problems.mark_failed(part(made).pk, by=by, comment="Stripe support says no")
    assert (fresh(made).status, left(order)) == ("failed", 7900)

    # It turns up after all, so trying again must not pay.
    stripe.add_refund(PAYMENT, 2000, metadata={"support_agent_key": part(made).key})
    with pytest.raises(Conflict, match="succeeded"):
        payout_problems.retry(part(made).pk, by=by)
    assert (fresh(made).status, left(order)) == ("succeeded", 5900)


def test_a_pause_also_stops_what_was_allowed_but_not_yet_sent(order, stripe):
    stripe.faults = ["429"]
    made = refund()
    policies.set_paused(True, by=user("approver"))
    work_later(minutes=5)
    assert stripe.paid_out() == 0
    policies.set_paused(False, by=user("approver"))
    work_later(minutes=10)
    assert fresh(made).status == "succeeded"


def test_with_no_key_it_is_a_clear_error(order, settings):
    settings.STRIPE_API_KEY = ""
    error = ask_refund()["error"]
    assert (error["kind"], Refund.objects.count()) == ("tool_error", 0)
    assert "STRIPE_API_KEY is not set" in error["message"]


def test_three_decimals_are_rounded_to_what_stripe_takes_and_the_rest_comes_last(order, stripe):
    stripe.charges["pi_B"], stripe.details["pi_B"] = 29000, {"currency": "kwd"}
    add_order(id="B", gateway="stripe", currency="KWD", lines=lines("10", quantity=3), discount="1")
    assert [refund("B", **TWENTY).amount, refund("B").amount] == [9660, 19340]


def test_the_click_that_discovers_a_dashboard_refund_never_pays(order, stripe):
    set_policy(limits='[limits.USD]\nautomatic = "0"')
    held, approver = refund(**TWENTY), Api("approver")
    stripe.add_refund(PAYMENT, 2000)
    first = approver.post(f"refunds/{held.pk}/approve")
    assert (first.status_code, stripe.posts) == (409, [])
    assert "refunded elsewhere" in first.json()["detail"]
    assert approver.post(f"refunds/{held.pk}/approve").json()["status"] == "succeeded"


def test_nor_does_a_retry(order, stripe):
    stripe.faults = ["refuse"]
    failed = refund(**TWENTY)
    theirs = stripe.add_refund(PAYMENT, 2000)
    with pytest.raises(Conflict, match="refunded elsewhere"):
        payout_problems.retry(part(failed).pk, by=user("approver"))

    # It was the repair. Linked to the failed payment, it counts once.
    with pytest.raises(Conflict, match=theirs["id"]):
        payout_problems.mark_paid(part(failed).pk, by=user("approver"))
    payout_problems.mark_paid(part(failed).pk, by=user("approver"), reference=theirs["id"])
    work_later(hours=1)
    assert (fresh(failed).status, left(order), stripe.paid_out()) == ("succeeded", 5900, 2000)


def test_nor_do_goods_that_come_back(order, stripe):
    set_policy('[[rules]]\nname = "Goods first"\nreturn_first = true')
    waiting = refund(**TWENTY)
    stripe.add_refund(PAYMENT, 2000)
    approvals.receive_return(waiting.pk)
    assert (told(waiting)["refunds"][0]["status"], stripe.posts) == ("failed", [])


def test_a_failed_amount_cannot_be_retried_once_it_was_asked_for_again(order, stripe):
    stripe.faults = ["refuse"]
    failed = refund(amount="20.00")
    assert refund(amount="20.00").status == "succeeded"
    with pytest.raises(Conflict, match="is for the same thing"):
        payout_problems.retry(part(failed).pk, by=user("approver"))


@pytest.mark.parametrize("repaid_by_hand", [True, False])
def test_an_attempt_that_was_given_up_is_still_watched_for(order, stripe, repaid_by_hand):
    stripe.faults = ["500"]
    made, by = refund(**TWENTY), user("approver")
    first = part(made)
    with pytest.raises(Conflict, match="cannot be marked as paid"):
        payout_problems.mark_paid(first.pk, by=by)
    with later(minutes=10):
        payout_problems.mark_failed(first.pk, by=by)
        if repaid_by_hand:
            payout_problems.mark_paid(first.pk, by=by)
    stripe.add_refund(PAYMENT, 2000, metadata={"support_agent_key": first.key})
    work_later(days=2)
    assert "double refund" in told(made)["needs_person"]
    assert left(order) == (3900 if repaid_by_hand else 5900)


def test_a_refund_that_failed_late_is_not_mistaken_for_the_shops_own(order, stripe, notify):
    refund()
    add_order(gateway="stripe", lines=GOODS, payment={"refunded": "79.00"})
    stripe.refunds[0]["status"] = "failed"
    notify("refund.failed", stripe.refunds[0])
    add_order(gateway="stripe", lines=GOODS, payment={"refunded": "79.00"}, customer__name="M")
    assert left(order) == 7900


def test_a_failed_part_does_not_give_its_fee_back(order, stripe):
    set_policy('[[rules]]\nname = "Fee"\nfee_percent = 20')
    stripe.charges |= {"pi_1": 1000, "pi_9": 9000}
    payments = [{"id": f"pi_{n}", "gateway": "stripe", "amount": f"{n}0"} for n in (1, 9)]
    split = add_order(id="B", lines=lines("100"), payments=payments)
    stripe.faults = ["ok", "refuse"]
    assert (refund("B").status, left(split)) == ("partially_failed", 7200)
