"""Today's code, on what the first release stored. README.md says how that was made."""

import json
import re

import pytest
import time_machine
from django.apps import apps
from django.utils.module_loading import import_string

from support_agent.celery import app
from tests.support.servers import eventually
from tests.support.signing import signed_headers
from tests.upgrade.conftest import FACTS, RELEASED, Installation

# One worker runs them all, so that the upgrade is done once.
pytestmark = pytest.mark.xdist_group("upgrade")

CALLS = json.loads((RELEASED / "calls.json").read_text())
APPROVERS = ["admin@example.com", "approver@example.com"]


def released_part(answer, released):
    """An answer without the fields that have been added since the release."""
    if isinstance(answer, str):
        # The statement of an awaited return now ends by saying how to send the goods.
        return answer.partition(" Send the goods back by ")[0]
    if isinstance(answer, dict) and isinstance(released, dict):
        return {key: released_part(answer[key], released[key]) for key in answer if key in released}
    if isinstance(answer, list) and isinstance(released, list) and len(answer) == len(released):
        return list(map(released_part, answer, released))
    return answer


def stripe_refunds(shop, order):
    return [r["amount"] for r in shop.stripe.refunds if r["payment_intent"] == f"pi_{order}"]


def reply_with(shop, name, words):
    return eventually(lambda: words in (shop.conversation(name)["reply"] or ""))


def events(shop):
    # The signatures carry the product's time.
    with time_machine.travel(shop.now()):
        return shop.subscriber.events()


def replies_sent(shop, name):
    replies = [event["data"] for event in events(shop) if event["type"] == "conversation.replied"]
    ours = [data for data in replies if data["conversation_id"] == FACTS["conversations"][name]]
    return [data["reply"] for data in sorted(ours, key=lambda data: data["seq"])]


def submit(shop, path, **fields):
    """Post a page's form with its hidden fields, as a browser would."""
    page = shop.http.get(path).raise_for_status().text
    hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', page))
    assert shop.http.post(path, data={**hidden, **fields}).status_code == 302


def test_the_log_verifies_before_and_after_the_queued_work(shop):
    assert "The audit log verifies" in shop.first_verification
    assert "Entries not yet sealed" in shop.first_verification
    shop.run("audit_seal")
    assert "The audit log verifies" in shop.run("audit_verify")


def test_what_the_release_paid_is_posted_for_the_report(shop):
    posted = "SELECT payout_id, sum(amount) FROM orders_posting GROUP BY 1 HAVING sum(amount) <> 0"
    paid = shop.sql("SELECT id, amount FROM orders_payout WHERE status = 'succeeded'")
    assert paid
    assert sorted(shop.sql(posted)) == sorted(paid)


def test_the_released_bundle_verifies(shop):
    output = shop.run(
        "audit_verify", "--bundle", RELEASED / "bundle.html", "--key", FACTS["audit_key"]
    )
    assert f"The bundle verifies: conversation {FACTS['conversations']['PAID-1']}" in output


def test_the_policy_is_still_in_force(shop):
    asked = {"order_id": "DENIED-1", "reason": "damaged", "everything": True}
    outcome = shop.call("POST", "tools/refund", body=asked).json()
    assert outcome["error"]["kind"] == "denied"
    assert "Final sale" in outcome["error"]["message"]


def test_old_api_calls_get_the_answers_that_the_release_gave(shop):
    for call in CALLS:
        response = shop.call(*(call[name] for name in ("method", "path", "role", "body", "key")))
        assert response.status_code == call["status"], call["path"]
        assert released_part(response.json(), call["answer"]) == call["answer"], call["path"]
    assert stripe_refunds(shop, "TOOL-1") == [2100]


def test_a_queued_run_is_answered(shop):
    conversation = shop.conversation("QUEUED-1")
    assert conversation["status"] == "answered"
    assert "QUEUED-1 (Item 1) was delivered" in conversation["reply"]


def test_a_run_whose_worker_died_after_stripe_paid_does_not_pay_again(shop):
    assert reply_with(shop, "KILLED-1", "35.00 USD for order KILLED-1 has been paid")
    assert [refund["status"] for refund in shop.conversation("KILLED-1")["refunds"]] == [
        "succeeded"
    ]
    assert stripe_refunds(shop, "KILLED-1") == [3500]


def test_a_due_payout_is_paid_once_and_its_conversation_is_told(shop):
    assert shop.refund("APPROVED-1")["status"] == "succeeded"
    assert stripe_refunds(shop, "APPROVED-1") == [13200]
    assert reply_with(shop, "APPROVED-1", "has been paid")


def test_a_refund_that_was_pending_at_stripe_is_settled(shop):
    assert shop.refund("PENDING-1")["status"] == "succeeded"
    assert stripe_refunds(shop, "PENDING-1") == [3700]


def test_waiting_webhook_deliveries_take_effect(shop):
    assert shop.get("orders/UPSERTED-1")["lines"][0]["unit_price"] == "39.00"
    assert stripe_refunds(shop, "EARLY-1") == [3600]


def test_no_and_then_ok_in_one_thread_pays_nothing(shop):
    first, second = eventually(lambda: len(sent := replies_sent(shop, "NO-1")) == 2 and sent)
    assert "I will not refund or change anything" in first
    assert "There is no quote waiting for a yes" in second
    assert shop.conversation("NO-1")["refunds"] == []
    assert stripe_refunds(shop, "NO-1") == []


def test_the_subscriber_gets_the_waiting_events_and_none_of_the_sent_ones(shop):
    received = {sent.headers["webhook-id"]: sent.body.decode() for sent in shop.subscriber.requests}
    for event_id, body in FACTS["waiting_events"].items():
        assert received[event_id] == body
        assert json.loads(body) in events(shop)
    assert received.keys().isdisjoint(FACTS["sent_events"])


def test_unsent_mail_and_mail_for_unhandled_events_arrives_and_no_old_mail_does(shop):
    expected = {
        "A refund of 134.00 USD needs approval": APPROVERS,
        "A refund of 132.00 USD was approved": ["staff@example.com"],
        "A refund of 133.00 USD was approved": ["staff@example.com"],
        "A refund of 133.00 USD needs attention": APPROVERS,
    }
    eventually(lambda: len(shop.mailbox.received) >= 6)
    for subject, recipients in expected.items():
        assert shop.mailbox.recipients(subject) == recipients
    # A later test approves this one.
    subjects = {message["Subject"] for _, message in shop.mailbox.received}
    assert subjects - {"A refund of 122.00 USD was approved"} == set(expected)


def test_an_unhandled_failure_reaches_a_person(shop):
    assert "A refund failed" in eventually(lambda: shop.conversation("REFUSED-1")["needs_person"])
    assert stripe_refunds(shop, "REFUSED-1") == []


def test_released_conversations_are_no_visitors_and_those_who_need_a_person_are_waiting(shop):
    table = "FROM conversations_conversation"
    speakers = shop.sql(f"SELECT DISTINCT speaker, customer_id IS NULL {table}")
    waiting = shop.sql(f"SELECT DISTINCT needs_person != '', waiting_since IS NOT NULL {table}")
    assert set(speakers) == {("staff", True), ("customer", False)}
    assert set(waiting) == {(True, True), (False, False)}


def test_an_erasure_is_followed_up(shop):
    eventually(lambda: shop.conversation("late")["reply"] is None)
    assert "Erin" not in json.dumps(shop.conversation("late"))


def test_uploads_can_be_confirmed_with_the_old_password(shop):
    submit(shop, "/sign-in", username="admin", password=FACTS["admin_password"])
    for order, path in FACTS["uploads"].items():
        assert shop.call("GET", f"orders/{order}").status_code == 404
        submit(shop, path, act="import")
    eventually(lambda: not shop.unfinished_queues())
    for order in FACTS["uploads"]:
        assert shop.get(f"orders/{order}")["customer"]["name"] == "Jörg Müller"


def test_the_customer_says_yes_to_the_quote_that_the_release_gave(shop):
    assert "Shall I go ahead?" in shop.conversation("YES-1")["reply"]
    path = f"conversations/{FACTS['conversations']['YES-1']}/messages"
    assert shop.call("POST", path, body={"message": "yes"}).status_code == 202
    assert reply_with(shop, "YES-1", "has been paid")
    assert stripe_refunds(shop, "YES-1") == [3000]


def test_the_old_webhook_secret_still_signs(shop):
    body = json.dumps({"type": "order.viewed", "data": {}})
    headers = signed_headers(FACTS["webhook_secret"], body, at=shop.now())
    assert shop.http.post("/webhooks/shop", content=body, headers=headers).status_code == 202


def test_a_held_refund_can_be_approved(shop):
    path = f"refunds/{FACTS['refunds']['HELD-1']}/approve"
    assert shop.call("POST", path, "approver", {"comment": "Fine."}).status_code == 200
    assert eventually(lambda: shop.refund("HELD-1")["status"] == "succeeded")


def test_a_refund_that_the_release_held_can_be_withdrawn(shop):
    asked = {"request_id": FACTS["refunds"]["MAIL-1"]}
    assert shop.call("POST", "tools/withdraw", body=asked).json()["ok"]
    assert shop.refund("MAIL-1")["status"] == "canceled"
    assert reply_with(shop, "MAIL-1", "was cancelled and will not be paid")


def test_part_of_a_return_that_the_release_awaited_is_paid(shop):
    assert shop.refund("RETURN-3")["amount"] == "54.00"
    receive = f"receive_return({FACTS['refunds']['RETURN-3']!r}, arrived={{'1': 2}})"
    shop.run("shell", "-c", f"from orders.requests import receive_return; {receive}")
    assert reply_with(shop, "RETURN-3", "36.00 USD for order RETURN-3 has been paid")
    assert stripe_refunds(shop, "RETURN-3") == [3600]


def test_a_released_conversation_can_start_to_need_a_yes(shop):
    key, words = FACTS["conversations"]["QUEUED-1"], "Refund one item of QUEUED-1, it is damaged"
    add = f"add_message(UUID({key!r}), {words!r}, confirm=True)"
    imports = "from uuid import UUID; from support_agent.conversations.intake import add_message"
    shop.run("shell", "-c", f"{imports}; {add}")
    eventually(lambda: shop.conversation("QUEUED-1")["reply"])
    # The rules planner may quote first. The refund still needs a yes to the offer itself.
    if not shop.conversation("QUEUED-1")["offer"]:
        shop.call("POST", f"conversations/{key}/messages", body={"message": "yes"})
    assert "$38.00" in eventually(lambda: shop.conversation("QUEUED-1")["offer"])["text"]
    assert shop.conversation("QUEUED-1")["refunds"] == []

    shop.call("POST", f"conversations/{key}/messages", body={"message": "yes"})

    assert reply_with(shop, "QUEUED-1", "38.00 USD for order QUEUED-1 has been paid")


def test_a_released_customer_can_ask_for_an_action(shop):
    address = {"line1": "7 Oak Avenue", "city": "Denver", "country": "US"}
    asked = {"customer_id": "U-DENIED-1", "address": address}
    outcome = shop.call("POST", "tools/change_default_address", body=asked).json()
    # The released policy says nothing of actions.
    assert outcome["result"]["status"] == "needs_approval"


def test_the_log_verifies_after_the_new_features_have_been_used(shop):
    eventually(lambda: not shop.unfinished_queues())
    shop.run("audit_seal")
    assert "The audit log verifies" in shop.run("audit_verify")


def test_an_edit_to_a_column_that_the_release_did_not_log_is_found(shop):
    key = FACTS["refunds"]["RETURN-1"]
    shop.sql(f"""UPDATE orders_refund SET "to" = 'store_credit' WHERE id = '{key}'""")
    process = shop.start("audit_verify")
    status = process.wait(300)
    shop.sql(f"""UPDATE orders_refund SET "to" = 'original' WHERE id = '{key}'""")
    assert status != 0
    assert f"refund {key} differs from the log in its to" in process.output.read_text()


def test_the_released_backup_restores_to_sqlite(tmp_path):
    restored = Installation(tmp_path)
    restored.unpack(only="checkpoints")
    assert "Restored" in restored.run("restore", RELEASED / "backup.zip")
    assert "The audit log verifies" in restored.run("audit_verify")


@pytest.mark.parametrize(
    "name",
    [
        "audit.triggers.refuse",
        "orders.models.ledger.new_refund_id",
        "support_agent.asgi.application",
    ],
)
def test_names_that_migrations_and_servers_import_stay(name):
    assert callable(import_string(name))


def test_app_labels_stay():
    released = {
        *("access", "api", "audit", "console", "conversations", "evals"),
        *("operations", "orders", "privacy", "review", "support_agent", "webhooks"),
    }
    assert released - {config.label for config in apps.get_app_configs()} == set()


@pytest.mark.parametrize(
    "name",
    [
        "console.tasks.work_on_upload",
        "conversations.tasks.answer_person",
        "conversations.tasks.email_news",
        "conversations.tasks.pay_refund",
        "conversations.tasks.run_conversation",
        "privacy.tasks.erase_old_content",
        "privacy.tasks.follow_up",
        "webhooks.tasks.process_delivery",
        "webhooks.tasks.send_event",
    ],
)
def test_task_names_that_may_be_waiting_in_a_broker_stay(name):
    app.loader.import_default_modules()
    assert f"support_agent.{name}" in app.tasks
