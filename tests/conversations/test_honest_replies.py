import pytest

from orders import approvals
from orders.models import Action, Product, Refund
from tests.conversations.test_runs import refund_of
from tests.support import shop
from tests.support.actions import AUTOMATIC, NEW_HOME, act, add_catalogue, shirt_order, step, swap
from tests.support.factories import LineFactory, lines
from tests.support.messages_api import use
from tests.support.shop import Chat, add_order, approve, set_policy, signed_in, user, work

LIE = "I have refunded 40.00."


@pytest.fixture
def chat(db):
    set_policy(limits='[limits.USD]\nautomatic = "50"')
    return Chat(add_order(lines=lines("10", "200", "300")).customer)


def test_a_false_claim_gets_one_chance_to_be_corrected(chat, claude):
    claude.will(LIE, "Which item is it?")
    state = chat.say("Refund it")
    assert state["reply"] == "Which item is it?\n\nNo refund has been made in this conversation."
    assert "40.00 is in neither the ledger" in str(claude.requests[1]["messages"][-1])
    assert state["needs_person"] is None


def test_a_second_one_is_replaced_by_the_ledgers_statement_and_flagged(chat, claude):
    claude.will(LIE, "So, that is 40.00 for you.")
    state = chat.say("Refund it")
    assert (state["status"], "withheld" in state["needs_person"]) == ("handed_off", True)
    assert state["reply"].endswith("No refund has been made in this conversation.")
    [ending] = chat.entries("turn.ended")
    assert "40.00" not in str([state, ending.content])
    assert not ending.content["result"]["written_by_ai"]
    assert f"<s>{LIE}</s>" in signed_in("staff").get(f"/conversations/{chat.id}").text


def test_with_one_refund_approved_and_one_rejected_a_reply_claims_only_the_first(chat, claude):
    claude.will([refund_of("2"), refund_of("3")], "Both await approval.")
    chat.say("Refund items 2 and 3")
    first, second = Refund.objects.order_by("amount")
    approve(first)
    approvals.reject(second.pk, by=user("approver"), comment="Worn")
    work()
    claude.will("I have refunded $200 and $300.", "I have refunded $200.")
    assert chat.say("Well?")["reply"].startswith("I have refunded $200.\n")


def test_a_refund_made_elsewhere_can_be_reported_once_a_tool_has_shown_it(chat, claude):
    shop.refund(units={"1": 1})
    report = "Your refund of $10.00 has been paid."
    claude.will(report, [use("get_order", {"order_id": "A-8821"})], report)
    # With no known customer, nothing is looked up ahead of the model.
    chat = Chat()
    assert chat.say("Was I refunded?")["reply"].startswith(report)
    assert len(chat.entries("reply.withheld")) == 1


CANCELLED = "I've cancelled your order."
NEUTRAL = "How else can I help?"
ORDER = {"order_id": "A-8821"}
LOOK = [use("get_order", ORDER)]


def is_shown(chat, claude, reply, *rounds):
    """Whether the customer gets the reply, which the model writes after these rounds of calls."""
    claude.will(*rounds, reply, NEUTRAL)
    shown = chat.say("Hello")["reply"]
    assert shown.startswith((reply, NEUTRAL))
    return shown.startswith(reply)


@pytest.fixture
def unsent(db):
    set_policy(AUTOMATIC)
    add_catalogue()
    return shirt_order(status="paid")


def test_the_model_is_told_which_claim_nothing_bears_out(unsent, claude):
    assert not is_shown(Chat(unsent.customer), claude, CANCELLED)
    assert "No cancellation that has gone through bears out" in str(claude.requests[1]["messages"])


def test_a_preview_is_nothing_done(unsent, claude):
    preview = [use("cancel_order", {**ORDER, "preview": True})]
    assert not is_shown(Chat(unsent.customer), claude, "Your order is cancelled.", preview)


def test_a_previewed_address_is_not_the_orders(unsent, claude):
    preview = [use("change_address", {**ORDER, "address": NEW_HOME, "preview": True})]
    assert not is_shown(Chat(unsent.customer), claude, "It will ship to 7 Oak Avenue.", preview)


@pytest.mark.parametrize(("answer", "done"), [("Yes", True), ("", False)])
def test_an_offer_counts_only_after_its_yes(unsent, claude, answer, done):
    chat = Chat(unsent.customer, confirm=True)
    claude.will([use("cancel_order", ORDER)])
    chat.say("Cancel it")
    if answer:
        chat.say(answer)
    assert is_shown(chat, claude, "I've cancelled it and refunded $40.00.") == done


@pytest.mark.parametrize(
    ("reply", "shown"), [("That order was cancelled.", True), (CANCELLED, False)]
)
def test_the_shops_own_cancellation_can_be_reported_but_not_claimed(db, claude, reply, shown):
    chat = Chat(add_order(status="cancelled").customer)
    assert is_shown(chat, claude, reply, LOOK) == shown


def test_cancelling_one_order_says_nothing_of_another(unsent, claude):
    add_order(id="B-2002", status="paid", delivered_at=None)
    rounds = [use("get_order", {"order_id": "B-2002"}), use("cancel_order", ORDER)]
    assert not is_shown(Chat(unsent.customer), claude, "Order B-2002 is cancelled.", rounds)


@pytest.mark.parametrize(("rounds", "shown"), [([LOOK], True), ([], False)])
def test_an_earlier_action_can_be_reported_once_a_tool_has_shown_it(unsent, claude, rounds, shown):
    act("change_address", {**ORDER, "address": NEW_HOME})
    reply = "The address was changed to 7 Oak Avenue."
    assert is_shown(Chat(), claude, reply, *rounds) == shown


def test_an_earlier_change_does_not_stand_in_for_one_that_waits(unsent, claude):
    act("change_address", {**ORDER, "address": NEW_HOME})
    abroad = [use("change_address", {**ORDER, "address": {**NEW_HOME, "country": "CA"}})]
    assert not is_shown(Chat(unsent.customer), claude, "The address is updated.", LOOK, abroad)


def test_a_shipped_order_can_be_said_to_be_on_its_way(db, claude):
    chat = Chat(shirt_order(status="shipped", delivered_at=None).customer)
    assert is_shown(chat, claude, "Your new shirt is on its way to 12 Elm Street.", LOOK)


@pytest.mark.parametrize(("total", "shown"), [("$210.00", True), ("$300.00", False)])
def test_the_total_of_store_credit_can_be_reported(chat, claude, total, shown):
    set_policy()
    for line in "12":
        shop.refund(units={line: 1}, to="store_credit")
    look = [use("get_customer", {"customer_id": "U-117"}), *LOOK]
    assert is_shown(chat, claude, f"You have {total} in store credit.", look) == shown


@pytest.mark.parametrize("withdraws", [True, False])
def test_a_request_of_another_conversation_can_be_withdrawn(chat, claude, withdraws):
    held = shop.refund(units={"2": 1})
    call = [use("withdraw", {"request_id": held.pk})] if withdraws else LOOK
    assert is_shown(chat, claude, "I've withdrawn your refund request.", call) == withdraws


def test_a_difference_below_zero_can_be_stated_in_a_currency_without_cents(db, claude):
    set_policy(AUTOMATIC)
    add_catalogue()
    Product.objects.update(currency="JPY")
    line = LineFactory(name="Shirt", sku="SHIRT-M", unit_price="4000")
    chat = Chat(add_order(currency="JPY", lines=[line]).customer)
    preview = [use("exchange", {**swap("S"), "preview": True})]
    assert is_shown(chat, claude, "The difference would be -¥1,000.", preview)


@pytest.mark.parametrize("arrived", [True, False])
def test_goods_are_received_only_once_staff_have_said_so(db, claude, arrived):
    set_policy(f'{AUTOMATIC}[[rules]]\nname = "Back first"\nreturn_first = true')
    add_catalogue()
    chat = Chat(shirt_order().customer)
    claude.will([use("exchange", swap("L"))], NEUTRAL)
    chat.say("An L, please")
    if arrived:
        step("receive_return", Action.objects.get())
    assert is_shown(chat, claude, "We have received your return.") == arrived


def test_a_summary_keeps_actions_and_they_can_still_be_claimed(unsent, claude, settings):
    chat = Chat(unsent.customer)
    claude.will([use("cancel_order", ORDER)], NEUTRAL)
    chat.say("Cancel it")
    settings.BUDGETS = {"max_context": 1}

    assert is_shown(chat, claude, CANCELLED)

    summary, action = chat.entries("segment.started")[-1].content["summary"], Action.objects.get()
    assert summary["actions"] == [f"{action.pk}: cancel_order on order A-8821, succeeded"]
    assert summary["refunds"] == [f"{action.refund_id}: 40.00 USD on order A-8821, succeeded"]
    assert summary["decisions"][0].startswith("cancel_order ")
