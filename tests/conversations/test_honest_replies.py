import pytest

from orders import approvals
from orders.models import Refund
from tests.conversations.test_runs import refund_of
from tests.support import shop
from tests.support.factories import lines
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
    assert chat.say("Was I refunded?")["reply"].startswith(report)
    assert len(chat.entries("reply.withheld")) == 1
