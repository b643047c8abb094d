import html
from datetime import UTC, date, datetime

import pytest
import time_machine

from orders import approvals
from orders.models import Payout, Refund
from orders.refunds import payout_problems
from support_agent.console.figures import Figures
from support_agent.conversations import intake, runner, staff_actions
from support_agent.conversations.models import Conversation
from support_agent.privacy.erasure import erase_customer
from tests.support.factories import days_ago, lines
from tests.support.shop import (
    Chat,
    add_order,
    approve,
    call_tool,
    denial,
    later,
    refund,
    set_policy,
    signed_in,
    user,
    work,
    work_later,
)

pytestmark = pytest.mark.usefixtures("db")

POLICY = ("window_days = 30", '[limits.USD]\nautomatic = "100"')


def shown():
    """The main figures, once each has been found to equal the rows that it links to."""
    # A conversation is resolved at once only if the customer says that it helped.
    Conversation.objects.update(helped=True)
    figures, client = Figures(7), signed_in("staff")
    linked = [figures.conversations, *figures.outcomes, *figures.reasons, *figures.waits]
    expected = {f.link: f.value for f in linked} | {figures.resolved.link: figures.resolved.part}
    assert {link: client.get(link).context["page"].paginator.count for link in expected} == expected
    return {
        "cases": figures.conversations.value,
        "resolved": figures.resolved.part,
        **{figure.label: figure.value for figure in figures.outcomes},
        **{total["currency"]: total["amount"] for total in figures.money},
    }


def test_each_figure_of_the_overview_is_right_and_links_to_its_rows(claude):
    set_policy(*POLICY)
    add_order(lines=lines("10", "200", "300"))
    add_order(id="late", delivered_at=days_ago(40))
    with later(days=-10):
        intake.start_conversation("api", "Too old to count")
        Conversation.objects.get().runs.update(due_at=None)
    claude.will("Hello")
    Chat().say("Hi")
    refund(units={"1": 1}, reason="damaged")
    first, second = refund(units={"2": 1}), refund(units={"3": 1})
    denial("late")
    Refund.objects.filter(pk=first.pk).update(created_at=days_ago(30 / 1440))
    approve(first)
    approvals.reject(second.pk, by=user("approver"))
    work()
    Conversation.objects.update(helped=True)

    figures, client = Figures(7), signed_in("staff")
    assert figures.conversations.value == 4
    assert figures.resolved.value == 25
    assert figures.tokens.value == 120
    assert figures.tokens_by_day[-1].part == 20
    assert {f.label: f.value for f in figures.outcomes} == {
        "Refunded": 2,
        "Rejected": 1,
        "Denied by policy": 1,
    }
    assert {f.label: f.value for f in figures.reasons} == {"Changed mind": 2, "Damaged": 1}
    [paid] = figures.money
    assert paid["currency"] == "USD"
    assert paid["amount"] == 21000
    assert paid["sandbox"] is True
    assert [f.value for f in figures.waits] == [1, 1, 0, 0, 0]

    counted = [figures.conversations, *figures.outcomes, *figures.reasons, *figures.waits]
    expected = {f.link: f.value for f in [*counted, figures.conversations_by_day[-1]]}
    expected |= {figures.resolved.link: 1, figures.tokens.link: 1, figures.money[0]["link"]: 2}
    page = html.unescape(client.get("/overview", {"days": 7}).text)
    for link, count in expected.items():
        assert f'"{link}"' in page
        assert client.get(link).context["page"].paginator.count == count


def test_the_figures_follow_each_change_to_a_case(stripe):
    set_policy(*POLICY)
    order = add_order(gateway="stripe", lines=lines("200"))
    add_order(id="B", gateway="stripe", lines=lines("10"))
    stripe.charges |= {"pi_A-8821": 20000, "pi_B": 1000}
    call_tool("get_order", {"order_id": "A-8821"})
    assert shown() == {"cases": 0, "resolved": 0}

    chat = intake.start_conversation("api", "Where is order A-8821?").pk
    assert shown() == {"cases": 1, "resolved": 0}
    runner.work_on(chat)
    assert shown() == {"cases": 1, "resolved": 1}
    staff_actions.take_over(chat, by=user())
    assert shown() == {"cases": 1, "resolved": 0}

    held = refund()
    work()
    assert shown() == {"cases": 2, "resolved": 0, "Needs approval": 1}
    approve(held)
    paid = {"Refunded": 1, "USD": 20000}
    assert shown() == {"cases": 2, "resolved": 0, **paid}

    stripe.faults = ["pending", "refuse"]
    refund("B")
    assert shown() == {"cases": 3, "resolved": 0, "Processing": 1, **paid}
    stripe.refunds[-1]["status"] = "failed"
    work_later(hours=1)
    assert shown() == {"cases": 3, "resolved": 0, "Failed": 1, **paid}
    refund("B")
    work()
    assert shown() == {"cases": 4, "resolved": 0, "Failed": 2, **paid}

    first, second = Payout.objects.filter(status="failed")
    payout_problems.dismiss(first.pk, by=user("approver"))
    payout_problems.retry(second.pk, by=user("approver"))
    work_later(hours=2)
    ending = {"cases": 4, "resolved": 0, "Failed": 1, "Refunded": 2, "USD": 21000}
    assert shown() == ending
    erase_customer(order.customer.shop_id, by=user("admin"))
    assert shown() == ending


def test_the_median_wait_is_of_the_waits_as_they_are_shown():
    set_policy(*POLICY)
    add_order(lines=lines(*["200"] * 5))
    medians = []
    for line, seconds in enumerate([7300, 20, 610, 590, 3 * 86400], 1):
        with time_machine.travel(began := days_ago(4), tick=False):
            held = refund(units={str(line): 1})
        with time_machine.travel(datetime.fromisoformat(began).timestamp() + seconds, tick=False):
            approve(held)
        medians.append(Figures(7).median_wait.value)
    assert medians == [7200, 3610, 600, 600, 600]
    assert [figure.value for figure in Figures(7).waits] == [3, 0, 1, 0, 1]


def test_days_are_those_of_the_shops_time_zone(settings, claude):
    def days(figures):
        return {figure.label: figure.value for figure in figures if figure.value}

    with time_machine.travel(datetime(2027, 3, 1, 23, 30, tzinfo=UTC)):
        claude.will("Hello")
        Chat().say("Hi")
        assert days(Figures(7).conversations_by_day) == {date(2027, 3, 1): 1}
        settings.TIME_ZONE = "Asia/Kathmandu"
        assert days(Figures(7).conversations_by_day) == {date(2027, 3, 2): 1}
        assert days(Figures(7).tokens_by_day) == {date(2027, 3, 2): 120}


def test_money_is_summed_by_currency_with_real_payments_before_the_sandbox(stripe):
    set_policy()
    add_order(id="A", customer__id="U-A", lines=lines("10"))
    add_order(id="B", customer__id="U-B", lines=lines("5"))
    add_order(id="C", customer__id="U-C", currency="JPY", lines=lines("700"))
    add_order(id="D", customer__id="U-D", gateway="stripe", lines=lines("20"))
    add_order(id="unpaid", customer__id="U-unpaid", gateway="manual", lines=lines("40"))
    stripe.charges["pi_D"] = 2000
    for number in ("A", "B", "C", "D", "unpaid"):
        refund(number)

    totals = Figures(7).money

    assert [total["currency"] for total in totals] == ["USD", "JPY", "USD"]
    assert [total["amount"] for total in totals] == [2000, 700, 1500]
    assert [total["sandbox"] for total in totals] == [False, True, True]


def test_nothing_from_before_the_period_is_counted():
    set_policy(*POLICY)
    add_order(lines=lines("200"))
    add_order(id="late", delivered_at=days_ago(40))
    approve(refund())
    denial("late")

    with later(days=6):
        assert shown() == {
            "cases": 1,
            "resolved": 0,
            "Refunded": 1,
            "Denied by policy": 1,
            "USD": 20000,
        }
    with later(days=7):
        assert shown() == {"cases": 0, "resolved": 0}
        assert Figures(7).reasons == []
        assert Figures(7).median_wait is None
