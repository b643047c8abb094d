import csv
import io
import re
from uuid import uuid4

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from orders import policies
from orders.models import Customer, Line, Order, Pause, PolicyVersion, Refund
from support_agent.console import filters, search
from support_agent.console.filters import customer_named
from support_agent.conversations import heartbeats, staff_actions
from support_agent.conversations.models import Conversation
from tests.support.actions import act
from tests.support.factories import LineFactory, days_ago, lines
from tests.support.shop import (
    Chat,
    add_order,
    approve,
    call_tool,
    denial,
    fresh,
    later,
    refund,
    set_policy,
    signed_in,
    user,
    work,
)

pytestmark = pytest.mark.usefixtures("db")

POLICY = ("window_days = 30", '[limits.USD]\nautomatic = "100"')
QUERIES = {
    "/": 23,
    "/?q=refund": 24,
    "/status": 13,
    "/conversations/new": 23,
    "/conversations/{chat}": 52,
    "/approvals/{held}": 55,
    "/actions": 18,
    "/refunds": 18,
    "/refunds.csv": 18,
    "/refunds/attention": 18,
    "/refunds/denied": 16,
    "/refunds/{held}": 29,
    "/orders": 16,
    "/orders/{order}": 51,
    "/orders/{order}/refund": 19,
    "/customers": 15,
    "/customers/{customer}": 33,
    "/overview": 25,
    "/policy": 19,
    "/password": 14,
}


def rows(page):
    return re.findall(r'id="row-([\w-]+)"', page.text)


def test_each_page_makes_a_fixed_number_of_queries_however_many_rows_there_are():
    order = add_order(lines=lines("1", "200", quantity=50))
    chat, client = Chat(order.customer, user()), signed_in("admin")

    def grow(n):
        set_policy(f"# {n}\n{POLICY[0]}", POLICY[1])
        chat.say("Refund one of line 1 on A-8821")
        chat.say("yes")
        staff_actions.add_note(chat.id, "Seen", by=user(f"colleague{n}", "staff"), nonce=uuid4())
        approve(refund(units={"2": 1}))
        add_order(id=f"late{n}", delivered_at=days_ago(40))
        denial(f"late{n}")
        add_order(id=f"manual{n}", customer__id=f"C{n}", gateway="manual")
        refund(f"manual{n}")
        add_order(id=f"unsent{n}", status="paid", delivered_at=None)
        act("cancel_order", {"order_id": f"unsent{n}"})
        return refund(units={"2": 1})

    def measure():
        counts = {}
        for page in QUERIES:
            with CaptureQueriesContext(connection) as queries:
                assert client.get(page.format(**keys)).status_code == 200, page
            counts[page] = sum(not q["sql"].startswith(("BEGIN", "COMMIT")) for q in queries)
        return counts

    keys = {"chat": chat.id, "order": order.pk, "customer": order.customer_id, "held": grow(0).pk}
    # So that there is a later conversation with the same customer from the start.
    grow(1)
    # The first logged read also creates the reader's stream.
    measure()
    few = measure()
    for n in range(2, 5):
        grow(n)
    assert few == measure()
    assert few == QUERIES


def test_an_empty_install_says_what_to_do_first():
    client = signed_in("admin")
    page = client.get("/").text
    assert all(step in page for step in ("Import your orders", "Set a policy", "See all the steps"))
    simple = [page for page in QUERIES if "{" not in page]
    assert {client.get(page).status_code for page in [*simple, "/approvals"]} == {200}


def test_banners_say_what_is_not_real_or_not_running(settings):
    def banners():
        page = signed_in("staff").get("/status").text
        return [
            w for w in ("No worker", "are paused", "Rules planner", "Sandbox gateway") if w in page
        ]

    assert banners() == ["No worker", "Rules planner"]
    settings.MODEL = "anthropic"
    heartbeats.beat(uuid4())
    add_order()
    policies.set_paused(True, by=user("approver"))
    assert banners() == ["are paused", "Sandbox gateway"]
    assert f"Paused by {Pause.objects.get().by}," in signed_in("staff").get("/policy").text
    with later(seconds=30):
        assert "No worker" in banners()


def test_queues_search_and_casework():
    client, order = signed_in("staff"), add_order()
    asked, held = Chat(), Chat(order.customer)
    asked.say("My Überraschung needs a real person")
    for words in ("Refund the headphones", "yes"):
        held.say(words)
    call_tool("get_order", {"order_id": "A-8821"})

    def listed(**query):
        return {key for key in (asked, held) if str(key.id) in rows(client.get("/", query))}

    assert len(rows(client.get("/"))) == 2
    assert [listed(queue=q) for q in ("mine", "person", "approval")] == [set(), {asked}, {held}]
    assert [listed(q=q) for q in ("a-8821", "maya", "überraschung person", "%")] == [
        *({held}, {held}, {asked}, set())
    ]
    client.post(f"/conversations/{asked.id}/assign", {"to": "staff"})
    assert listed(queue="mine") == {asked}
    client.post(f"/conversations/{asked.id}/close")
    assert listed(queue="mine") | listed(queue="person") == set()
    client.post(f"/conversations/{asked.id}/reopen")
    assert listed(queue="mine") == {asked}


@pytest.mark.postgresql
def test_searches_can_use_their_indexes():
    with transaction.atomic(), connection.cursor() as cursor:
        # Either way of reading a whole table is cheapest for an empty one.
        cursor.execute("SET LOCAL enable_seqscan = off")
        cursor.execute("SET LOCAL enable_indexscan = off")
        said = Conversation.objects.filter(search.conversations("kettle")[0])
        assert "conversations_by_words" in said.explain()
        assert "customers_by_words" in Customer.objects.filter(customer_named("maya")).explain()
        assert "lines_by_words" in Line.objects.filter(name__icontains="kettle").explain()
        numbered, by_item, _ = (Order.objects.filter(c) for c in search.orders("kettle"))
        assert "orders_by_words" in numbered.explain()
        assert "lines_by_words" in by_item.explain()


def test_orders_are_found_by_part_of_a_number_an_item_or_a_buyer():
    add_order(id="K-7710", lines=[LineFactory(name="Copper kettle", sku="CK1")])
    add_order(id="M-42", customer={"id": "U-9", "name": "Bo Yu"}, lines=lines("5"))
    client = signed_in("staff")

    def found(words):
        page = client.get("/orders", {"q": words}).context["page"]
        return [order.shop_id for order in page]

    assert [found(words) for words in ("771", "KETTLE", "CK1", "bo y", "zebra")] == [
        *[["K-7710"]] * 3,
        ["M-42"],
        [],
    ]


@pytest.mark.parametrize("counted", [2, 1000])
def test_a_search_that_matches_in_several_ways_lists_each_once_and_in_order(monkeypatch, counted):
    monkeypatch.setattr(filters, "PAGE_SIZE", 2)
    monkeypatch.setattr(filters, "MAX_COUNTED", counted)
    ages = [7, 2, 11, 0, 5, 9, 1, 12, 4, 8, 3, 10, 6]
    for age in ages:
        number, buyer, item = ("kettle" if age % n == 0 else "plain" for n in (2, 3, 5))
        add_order(
            id=f"{number}-{age}",
            customer={"id": f"U-{age}", "name": buyer},
            lines=[LineFactory(id=key, name=item) for key in "12"],
            placed_at=days_ago(20 + age),
        )
    client = signed_in("staff")

    def listed(number):
        page = client.get("/orders", {"q": "kettle", "page": number}).context["page"]
        return [int(order.shop_id.partition("-")[2]) for order in page], page.paginator.total

    pages, totals = zip(*map(listed, range(1, 6)), strict=True)
    assert pages == ([0, 2], [3, 4], [5, 6], [8, 9], [10, 12])
    assert (totals[0], totals[-1]) == ("2+" if counted == 2 else "10", "10")
    assert listed(99) == ([10, 12], "10")


def test_refunds_are_found_and_exported_by_their_id_order_or_buyer():
    add_order(id="M-42", customer={"id": "U-9", "name": "Bo Yu"})
    add_order()
    wanted, other, client = refund("M-42").pk, refund().pk, signed_in("staff")

    for words in (wanted, "m-42", "bo y"):
        assert [row.pk for row in client.get("/refunds", {"q": words}).context["page"]] == [wanted]
        exported = client.get("/refunds.csv", {"q": words}).getvalue().decode()
        assert (wanted in exported, other in exported) == (True, False)


def test_the_inbox_is_paged():
    made, client = {str(Chat().id) for _ in range(31)}, signed_in("staff")
    first, second = (rows(client.get("/", {"page": n})) for n in (1, 2))
    assert (len(first), {*first, *second}) == (30, made)


@pytest.mark.parametrize("words", ["", "kettle"])
def test_conversations_of_one_moment_are_each_on_one_page(monkeypatch, words):
    monkeypatch.setattr(filters, "PAGE_SIZE", 2)
    monkeypatch.setattr(filters, "MAX_COUNTED", 2)
    made, client = [Chat().id for _ in range(12)], signed_in("staff")
    Conversation.objects.update(updated_at=days_ago(1), search_text="kettle")

    pages = [client.get("/", {"q": words, "page": n}).context["page"] for n in range(1, 7)]
    assert [row.pk for page in pages for row in page] == sorted(made, reverse=True)


def test_a_form_sent_twice_counts_once_and_a_note_stays_with_staff(claude):
    client, form = signed_in("staff"), {"nonce": uuid4(), "text": "Hello"}
    assert len({client.post("/conversations/new", form).url for _ in range(2)}) == 1
    key = Conversation.objects.get().pk
    for mode, text in [("note", "Seems odd")] * 2 + [("message", "Again")] * 2:
        client.post(f"/conversations/{key}/send", {**form, "mode": mode, "text": text})
    claude.will("One", "Two")
    work()
    page = client.get(f"/conversations/{key}").text
    assert (page.count("Seems odd"), len(claude.requests)) == (1, 2)
    assert "Seems odd" not in str(claude.requests)


def test_a_quote_is_confirmed_once_or_cancelled():
    set_policy()
    client, chat = signed_in("staff"), Chat(add_order(lines=lines("10", quantity=3)).customer)

    def quote():
        chat.say("Refund one of line 1 on A-8821")
        chat.say("1")
        [address] = re.findall(
            r'action="([^"]+/quotes/\d+)"', client.get(f"/conversations/{chat.id}").text
        )
        return address

    cancelled = quote()
    for answer in ("cancel", "confirm"):
        client.post(cancelled, {"answer": answer})
    assert Refund.objects.count() == 0
    confirmed = quote()
    for _ in range(2):
        client.post(confirmed, {"answer": "confirm"})
    chat.say("yes")
    assert [(r.status, r.requested_by) for r in Refund.objects.all()] == [("succeeded", user())]


def test_a_refund_by_hand_passes_the_same_gate_and_is_logged_the_same_way():
    set_policy(*POLICY)
    order, client = add_order(lines=lines("60", quantity=2)), signed_in("staff")
    page = f"/orders/{order.pk}/refund"
    form = {"nonce": uuid4(), "reason": "damaged", f"line-{order.lines.get().pk}": "2"}
    assert "Will need approval" in client.post(f"{page}/quote", form).text
    client.post(f"{page}/confirm", {**form, "expected_amount": "60.00"})
    assert Refund.objects.count() == 0
    for _ in range(2):
        client.post(f"{page}/confirm", {**form, "expected_amount": "120.00"})
    made = Refund.objects.get()
    assert (made.status, made.amount) == ("needs_approval", 12000)
    assert made.stream.entries.get(kind="tool.called").actor == f"user:{user().pk}"
    goodwill = {"kind": "goodwill", "reason": "goodwill", "amount": "1,5"}
    assert "Write the amount like 5.00" in client.post(f"{page}/quote", goodwill).text


def test_approvals_come_oldest_first_and_the_second_to_decide_is_told_who_was_first():
    add_order(lines=lines("1", "2"))
    older, newer = refund(units={"1": 1}), refund(units={"2": 1})
    ann, bob = signed_in("approver", "ann"), signed_in("approver", "bob")
    assert rows(ann.get("/approvals", follow=True)) == [older.pk, newer.pk]
    ann.post(f"/approvals/{older.pk}/decide", {"verdict": "approve"})
    page = bob.post(f"/approvals/{older.pk}/decide", {"verdict": "reject"}, follow=True)
    assert "ann has already approved this refund" in page.text


def test_a_manual_refund_stays_processing_until_a_person_marks_it_paid():
    set_policy()
    add_order(gateway="manual")
    made, client = refund(), signed_in("approver")
    work()
    assert "Waiting to be paid by hand" in client.get("/refunds/attention").text
    assert fresh(made).status == "processing"
    client.post(f"/payouts/{made.parts[0].pk}", {"act": "mark_paid", "reference": "TX-9"})
    assert (fresh(made).status, made.parts[0].gateway_id) == ("succeeded", "TX-9")
    assert made.stream.entries.get(kind="payout.resolved").actor == f"user:{user('approver').pk}"


def test_a_denial_is_overridden_from_its_conversation():
    set_policy(*POLICY)
    add_order(delivered_at=days_ago(40))
    denial()
    client = signed_in("approver")
    page = client.get(f"/conversations/{Conversation.objects.get().pk}").text
    client.post(re.search(r'action="([^"]+/override)"', page)[1], {"comment": "Fair"})
    assert Refund.objects.get().status == "succeeded"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", 'a";=1'])
def test_customers_text_cannot_become_a_formula_in_the_export(text):
    set_policy()
    add_order(customer__name=text)
    refund(everything=True, note=text)
    data = b"".join(signed_in("auditor").get("/refunds.csv").streaming_content).decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(data))
    assert (row["amount"], row["gateway"]) == ("79.00", "sandbox")
    assert row["note"] == (text if text.startswith("a") else f"'{text}")
    assert row["customer"][0] in "'a"


def test_a_policy_is_checked_and_backtested_before_it_can_be_activated():
    set_policy(*POLICY)
    add_order()
    refund()
    client, source = signed_in("admin"), '[limits.USD]\r\nautomatic = "5"'
    assert (
        "Unknown key windo"
        in client.post("/policy", {"source": "windo = 1", "act": "activate"}).text
    )
    page = client.post("/policy", {"source": source, "act": "activate", "checked": "other"}).text
    assert ("1 of 1" in page, "+$79.00" in page, PolicyVersion.objects.count()) == (True, True, 1)
    client.post("/policy", {"source": source, "act": "activate", "checked": source})
    assert policies.active_version().created_by == user("admin")


def test_orders_and_customers_are_searched_and_lead_to_their_conversations():
    order, client = add_order(), signed_in("auditor")
    add_order(id="B", customer__id="U-2", customer__name="Other", lines=[LineFactory(name="Mug")])
    chat = Chat()
    chat.say("Where is A-8821?")
    for words in ("#8821", "maya", "headph"):
        assert [o.pk for o in client.get("/orders", {"q": words}).context["page"]] == [order.pk]
    assert list(client.get("/customers", {"q": "U-117@"}).context["page"]) == [order.customer]
    for page in (f"/orders/{order.pk}", f"/customers/{order.customer_id}"):
        assert str(chat.id) in client.get(page).text


def test_a_long_list_is_counted_only_so_far_and_can_still_be_paged_to_its_end(monkeypatch):
    monkeypatch.setattr("support_agent.console.filters.PAGE_SIZE", 1)
    monkeypatch.setattr("support_agent.console.filters.MAX_COUNTED", 2)
    for n in range(5):
        add_order(id=f"N-{n}")
    client = signed_in("staff")

    assert "1–1 of 2+" in client.get("/orders").text
    assert "5–5 of 5" in client.get("/orders", {"page": 5}).text
