from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from audit import log
from orders import approvals
from orders.models import Payout, Refund, RefundLine, Verdict
from orders.refunds import balances, payout_problems, reconciliation
from tests.support.auditing import refusal, removal, run, tamper
from tests.support.factories import lines
from tests.support.shop import (
    Chat,
    add_order,
    approve,
    at_once,
    denial,
    fresh,
    refund,
    set_policy,
    signed_in,
    user,
    work,
    work_later,
)


@pytest.fixture
def paid(db):
    add_order()
    return approve(refund())


def copy_of_the_refund():
    columns = [f'"{field.column}"' for field in Refund._meta.concrete_fields]
    forged = {'"id"': "'rf_forged'", '"call_key"': "'forged'"}
    values = [forged.get(name, name) for name in columns]
    names, copied = ", ".join(columns), ", ".join(values)
    return f"INSERT INTO orders_refund ({names}) SELECT {copied} FROM orders_refund"


@pytest.mark.parametrize(
    ("statements", "problem"),
    [
        (["UPDATE orders_refund SET amount = 1"], "differs from the log in its amount"),
        (["UPDATE orders_refund SET status = 'failed', fee = 1"], "in its status, fee"),
        (["UPDATE orders_refund SET requested_by_id = NULL"], "in its requested_by"),
        (["UPDATE orders_refund SET policy_version = 7"], "in its policy_version"),
        (["UPDATE orders_payout SET amount = 9900"], "in its payouts"),
        (["UPDATE orders_refundline SET quantity = 0"], "in its lines"),
        (["DELETE FROM orders_verdict"], "in its verdicts"),
        ([copy_of_the_refund()], "rf_forged is in the ledger and not in the log"),
        (
            [f"DELETE FROM orders_{table}" for table in ("verdict", "posting", "payout")]
            + ["DELETE FROM orders_refundline"]
            + [
                f"DELETE FROM {table}"
                for table in (
                    "conversations_ledgerupdate",
                    "support_mail_email",
                    "orders_refundevent",
                )
            ]
            + ["DELETE FROM orders_refund"],
            "is in the log and not in the ledger",
        ),
    ],
)
def test_a_ledger_changed_behind_our_back_shows(paid, statements, problem):
    assert "verifies" in run("audit_verify")
    tamper(*statements)
    first = refusal("audit_verify").splitlines()[0]
    assert first.startswith(f"Conversation {paid.stream_id}")
    assert problem in first
    for row in Refund.objects.filter(pk=first.partition(": refund ")[2].split()[0]):
        assert problem in signed_in("auditor").get(f"/admin/audit/refunds/{row.pk}/").text


def another_value(row, field):
    value = getattr(row, field.attname)
    if field.is_relation:
        return field.related_model.objects.exclude(pk=value).first().pk
    if field.get_internal_type() == "DateTimeField":
        return timezone.now() + timedelta(days=1)
    if isinstance(value, bool):
        return not value
    return {list: [99], str: "x"}.get(type(value)) or (value or 0) + 1


@pytest.mark.parametrize(
    ("table", "unnoticed"),
    [
        (Refund, {"note"}),
        (RefundLine, set()),
        (Payout, {"detail", "due_at", "lease", "tries", "crashes"}),
        (Verdict, {"comment"}),
    ],
)
def test_every_column_is_held_to_the_log_but_words_and_schedules(db, table, unnoticed):
    add_order(gateway="manual")
    add_order(id="B-1")
    # Only an attempt that failed may be marked as replaced.
    payout_problems.mark_failed(approve(refund()).payouts.get().pk, by=user("approver"))
    refund("B-1")
    row, passed = table.objects.earliest("created_at" if table is Refund else "pk"), set()
    for field in set(table._meta.concrete_fields) - {table._meta.pk}:
        with transaction.atomic():
            change = {field.attname: another_value(row, field)}
            assert table.objects.filter(pk=row.pk).update(**change) == 1
            if not list(reconciliation.reconcile(Q())):
                passed.add(field.name)
            transaction.set_rollback(True)
    assert passed == unnoticed


@pytest.mark.parametrize(
    ("statement", "problem"),
    [
        ("UPDATE orders_payout SET amount = 30000", "altered before this entry, in its payouts"),
        ("UPDATE orders_payout SET attempt = 2", "altered before this entry, in its payouts"),
        ("UPDATE orders_refund SET askers = '[]'", "altered before this entry, in its askers"),
        ("UPDATE orders_payout SET fee = 1", "altered before this entry, in its payouts"),
        ("UPDATE orders_payout SET key = 'other'", "altered before this entry, in its payouts"),
        ("UPDATE orders_refund SET amount = 1, goodwill = 1", "in its amount, goodwill"),
        ("UPDATE orders_refundline SET amount = 1", "differs from the log in its lines"),
    ],
)
def test_the_next_change_does_not_make_a_tampered_refund_verify(db, statement, problem):
    add_order(lines=lines("10", "20", "300"))
    held = refund(units={"1": 1})
    tamper(statement)
    assert approve(held).status == "succeeded"
    assert problem in refusal("audit_verify")


def test_a_paid_refund_that_is_set_to_failed_and_paid_again_stays_a_fault(db):
    add_order(lines=lines("10", "20", "300"))
    payout = approve(refund(units={"1": 1})).payouts.get()
    Payout.objects.update(status="failed")
    payout_problems.retry(payout.pk, by=user("approver"))
    work()
    assert Payout.objects.get(attempt=2).status == "succeeded"
    assert "altered before this entry, in its payouts" in refusal("audit_verify")


@pytest.mark.parametrize("asked", [{"units": {"1": 1}}, {}])
def test_a_refund_that_is_hidden_while_the_same_is_paid_again_shows_once_it_is_back(db, asked):
    add_order(lines=lines("10", "20"))
    first = approve(refund(**asked))
    Refund.objects.update(status="rejected")
    balances.recount(first.order)
    approve(refund(**asked))
    Refund.objects.filter(pk=first.pk).update(status=first.status)

    assert "give back more than was bought or paid" in refusal("audit_verify")


def test_an_entry_of_an_unknown_shape_is_a_fault(paid):
    log.record(paid.stream_id, "refund.approved", {"refund": paid.pk})
    assert "has an entry that cannot be read" in refusal("audit_verify")


def test_an_asker_who_is_hidden_for_the_first_of_two_approvals_shows(db):
    set_policy(limits='[limits.USD]\nautomatic = "1"\ntwo_approvers_above = "2"')
    add_order()
    asker = user("approver")
    held = refund(by=asker)
    Refund.objects.update(requested_by=None, askers=[])
    approve(held)
    Refund.objects.update(requested_by=asker, askers=held.askers)
    assert approve(held, "second").status == "succeeded"
    assert "altered before this entry, in its requested_by, askers" in refusal("audit_verify")


def test_a_rejected_refund_that_is_reopened_stays_a_fault(db):
    add_order()
    rejected = approvals.reject(refund().pk, by=user("approver"))
    tamper("UPDATE orders_refund SET status = 'needs_approval'")
    approve(rejected, "second")
    assert "altered before this entry, in its status" in refusal("audit_verify")


def test_a_payout_that_is_sent_again_stays_a_fault(db):
    add_order(lines=lines("10", "20", "300"))
    approve(refund(units={"1": 1}))
    Refund.objects.update(status="processing")
    Payout.objects.update(status="waiting", due_at=timezone.now())
    work()
    assert "altered before this entry, in its status, payouts" in refusal("audit_verify")


@pytest.mark.parametrize("status", ["waiting", "unknown"])
def test_a_date_alone_does_not_pay_a_held_refund(db, status):
    add_order()
    held = refund()
    Payout.objects.update(status=status, due_at=timezone.now())
    work()
    assert (fresh(held).status, Payout.objects.get().sends) == ("needs_approval", 0)


def test_a_held_refund_that_is_paid_with_no_approval_stays_a_fault(db):
    add_order()
    held = refund()
    Refund.objects.update(status="processing")
    Payout.objects.update(due_at=timezone.now())
    work()
    assert fresh(held).status == "succeeded"
    assert "without the approvals that it needed" in refusal("audit_verify")


def test_one_approval_does_not_pass_for_two(db):
    set_policy(limits='[limits.USD]\nautomatic = "1"\ntwo_approvers_above = "2"')
    add_order()
    held = refund()
    planted = Verdict.objects.create(refund=held, by=user("admin"), approved=True)
    assert approve(held).status == "succeeded"
    planted.delete()
    assert "without the approvals that it needed" in refusal("audit_verify")


def test_a_conversation_that_vanishes_from_one_side_is_named_by_the_other(db):
    emptied, hidden = Chat().id, Chat().id
    run("audit_seal")
    tamper(
        *removal(emptied, tables=("body", "leaf")),
        f"UPDATE audit_stream SET length = 0, head = '' WHERE id = '{emptied.hex}'",
        f"DELETE FROM conversations_conversation WHERE stream_id = '{hidden.hex}'",
    )
    printed = refusal("audit_verify")
    assert f"{emptied}, entry 1: the conversation has vanished from the log" in printed
    assert f"{hidden}: its row was deleted" in printed


def test_every_honest_path_reconciles_from_the_money_facts_alone(db):
    add_order(lines=lines("10", "20", "30", "40"), gateway="manual")
    by = user("approver")
    approvals.reject(refund(units={"1": 1}).pk, by=by, comment="No")
    refund(units={"2": 1})
    payout = approve(refund(units={"3": 1})).payouts.get()
    payout_problems.mark_failed(payout.pk, by=by)
    payout_problems.dismiss(payout.pk, by=by)
    payout_problems.mark_paid(payout.pk, by=by, reference="by hand")
    set_policy("window_days = 1")
    approvals.override(denial(units={"4": 1})["denial_id"], by=by, comment="Once")
    work_later(days=100)
    for stream in Refund.objects.values_list("stream", flat=True):
        kept = ("refund.decided", "refund.changed", "refund.approved", "refund.rejected")
        log.erase(stream, [entry.seq for entry in log.read(stream) if entry.kind not in kept], {})
    statuses = sorted(Refund.objects.values_list("status", flat=True))
    assert statuses == ["canceled", "processing", "rejected", "succeeded"]
    assert "verifies" in run("audit_verify")


def test_a_refund_that_changes_between_two_reads_is_no_fault(db, monkeypatch):
    add_order()
    waiting, read_log = [refund()], reconciliation._logged

    def approve_first(streams):
        if waiting:
            at_once([lambda: approve(waiting.pop())])
        return read_log(streams)

    monkeypatch.setattr(reconciliation, "_logged", approve_first)
    assert list(reconciliation.reconcile(Q())) == []
    assert Refund.objects.get().status == "succeeded"
