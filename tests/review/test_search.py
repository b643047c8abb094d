import pytest
from django.db import connection, transaction

from support_agent.console import filters
from support_agent.review import views
from support_agent.review.search import Search
from tests.support.factories import CustomerFactory, LineFactory
from tests.support.messages_api import use
from tests.support.shop import Chat, add_order, call_tool, signed_in, user

pytestmark = pytest.mark.usefixtures("db")


def conversations(**query):
    form = Search(query)
    assert form.is_valid()
    return form.conversations()


def test_a_tool_is_found_by_its_own_name_and_not_by_one_in_its_result():
    add_order(customer=CustomerFactory(name="hand_off"), lines=[LineFactory(name="refund")])
    call_tool("get_order", {"order_id": "A-8821"})

    names = ("get_order", "Get_Order", "get", "refund", "hand_off")
    assert [len(conversations(tool=name)) for name in names] == [1, 1, 0, 0, 0]


@pytest.mark.parametrize(
    ("invented", "other"), [('a"b', 'a"c'), ("é" * 100, "é" * 99), ("\\" * 60, "\\" * 61)]
)
def test_a_tool_that_a_model_invented_is_found_too(claude, invented, other):
    claude.will([use(invented, {})], "Sorry.")
    Chat().say("Hello")

    assert [len(conversations(tool=name)) for name in (invented, other)] == [1, 0]


def test_a_long_list_is_paged_to_its_end_and_exported_whole(monkeypatch):
    monkeypatch.setattr(views, "PER_PAGE", 1)
    monkeypatch.setattr(filters, "MAX_COUNTED", 2)
    made, auditor = [str(Chat().id) for _ in range(5)], signed_in("auditor")

    assert "2+ conversations" in auditor.get("/admin/audit/conversations/").text
    last = auditor.get("/admin/audit/conversations/?page=5").text
    assert ("5–5 of 5" in last, made[0] in last) == (True, True)
    exported = auditor.post("/admin/audit/conversations/export/").getvalue().decode()
    assert [key in exported for key in made] == [True] * 5


@pytest.mark.postgresql
@pytest.mark.parametrize(
    ("query", "index"),
    [
        ({"tool": "hand_off"}, "calls_by_tool"),
        ({"outcome": "denied"}, "denying_entries"),
        ({"outcome": "tool_failure"}, "failed_calls"),
        ({"outcome": "model_mistake"}, "model_mistakes"),
        ({"person": "staff"}, "entries_by_person"),
    ],
)
def test_searches_can_use_their_indexes(query, index):
    user("staff")
    add_order()
    for _ in range(30):
        call_tool("get_order", {"order_id": "A-8821"}, by=user("admin"))
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("ANALYZE audit_entry, audit_body, conversations_conversation")
        cursor.execute("SET LOCAL enable_seqscan = off")
        assert index in conversations(**query).order_by().explain()
