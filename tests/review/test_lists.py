"""Filtering refunds and actions by how they were decided, and exporting that list with proof."""

import csv
import io
import json
from dataclasses import replace
from pathlib import Path

import pytest

from audit import bundles, keys, list_bundles, log
from audit.checkpoints import Invalid, Signer
from audit.health import health
from orders.models import Refund
from support_agent.privacy.erasure import erase_customer
from support_agent.review import list_exports, list_rows
from support_agent.review.search import Search
from tests.review import histories
from tests.review.test_pages import words
from tests.support.auditing import entries, refusal, run, tamper
from tests.support.shop import add_order, approve, refund, set_policy, signed_in, user, work


def export(query="", name="refunds", **form):
    address = f"/admin/audit/lists/{name}/export/?{query}"
    return signed_in("auditor").post(address, form, follow=True)


def rows_in(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def listing_in(bundle):
    return list_bundles.verify(bundle, keys.signers()[0].key).listing


def offline(bundle, folder, command=run, *more):
    (path := folder / "evidence.html").write_bytes(bundle)
    return command("audit_verify", "--bundle", path, "--key", keys.signers()[0].key, *more)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"min_amount": "200"}, "one rejected two yen"),
        ({"min_amount": "200", "currency": "usd"}, "one rejected two"),
        ({"currency": "JPY"}, "yen"),
        ({"approver": "ann"}, "one two"),
        ({"approver": "bob"}, "two"),
        ({"approvers": "0"}, "auto rejected yen"),
        ({"approvers": "1", "min_amount": "100"}, "one"),
        ({"approvers": "2"}, "two"),
        ({"automatic": "yes"}, "auto yen"),
        ({"automatic": "no"}, "one rejected two"),
        ({"policy_version": "2"}, "yen"),
        ({"until": "2001-01-01"}, ""),
    ],
)
def test_refunds_are_filtered_by_their_decision(decided, filters, expected):
    wanted = [decided[name] for name in expected.split()]

    assert set(Search(filters).refunds()) == set(wanted)
    assert {c.pk for c in Search(filters).conversations()} == {r.stream_id for r in wanted}


def test_an_approval_that_lapsed_does_not_count(decided):
    decided["two"].verdicts.filter(by=user("bob")).update(lapsed=True)

    assert list(Search({"approver": "bob"}).refunds()) == []


@pytest.mark.parametrize(
    ("history", "filters", "found"),
    [
        ("approved_redirect", {"approver": "approver", "approvers": "1", "automatic": "no"}, True),
        ("approved_redirect", {"approvers": "0"}, False),
        ("approved_redirect", {"approvers": "2"}, False),
        ("approved_redirect", {"policy_version": "1"}, False),
        ("rejected_redirect", {"approver": "approver"}, False),
        ("rejected_redirect", {"approvers": "0"}, True),
        ("paid_exchange", {"min_amount": "10", "max_amount": "10", "currency": "USD"}, True),
        ("paid_exchange", {"min_amount": "10.01"}, False),
        ("cancelled", {"min_amount": "40", "currency": "USD", "automatic": "yes"}, True),
    ],
)
def test_actions_are_filtered_by_their_decision(shop, history, filters, found):
    made = getattr(histories, history)()

    assert (made in Search(filters).actions()) == found


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("currency=XQZ", "Enter a currency's code"),
        ("approver=nobody", "No user has that name"),
        ("min_amount=5&max_amount=4", "This comes before “Amount from”"),
    ],
)
def test_a_mistyped_filter_exports_nothing(db, query, message):
    page = words(export(query, format="csv"))

    assert "Nothing was exported" in page
    assert message in page


def test_the_csv_is_the_list_in_its_order(decided):
    two, one = rows_in(export("approver=ann", format="csv").getvalue().decode())

    assert [two["id"], one["id"]] == [decided["two"].pk, decided["one"].pk]
    assert two["amount"] == "600.00"
    assert two["approver_names"] == "ann bob"
    assert two["approvers"] == "2"
    assert two["customer"].startswith("'=Buyer two")
    assert [entry.content["rows"] for entry in log.scan("log.list_exported")] == [2]


def test_the_bundle_holds_the_csv_and_verifies_with_no_database(
    decided, tmp_path, django_assert_num_queries
):
    (copy := tmp_path / "list.csv").write_bytes(export("automatic=no", format="csv").getvalue())
    bundle = export("automatic=no").getvalue()

    with django_assert_num_queries(0):
        said = offline(bundle, tmp_path, run, "--csv", copy)

    assert "a list of refunds. Rows, each as in the log: 3." in said
    assert "is the bundle's list" in said
    assert decided["auto"].pk.encode() not in bundle


def test_a_changed_copy_of_the_csv_is_refused(decided, tmp_path):
    copy = export(format="csv").getvalue().replace(b"600.00", b"60.00")
    (path := tmp_path / "list.csv").write_bytes(copy)

    assert "is not the bundle's list" in offline(
        export().getvalue(), tmp_path, refusal, "--csv", path
    )


def test_an_empty_list_has_a_bundle_too(db, tmp_path):
    assert "Rows, each as in the log: 0." in offline(export().getvalue(), tmp_path)


def test_the_bundle_holds_nothing_that_the_customer_said(chat):
    assert b"headphones" not in export().getvalue()


def test_an_erased_customers_refund_is_still_proved(chat, tmp_path):
    erase_customer("U-117")

    assert "each as in the log: 1." in offline(export().getvalue(), tmp_path)


@pytest.mark.parametrize(
    ("history", "column", "value"),
    [
        ("cancelled", "refund_amount", "40.00"),
        ("paid_exchange", "customer_owes", "10.00"),
        ("approved_redirect", "approver_names", "approver"),
        ("rejected_redirect", "approvers", "0"),
        ("new_default_address", "order", ""),
    ],
)
def test_a_list_of_actions_is_proved(shop, history, column, value):
    getattr(histories, history)()
    work()

    listing = listing_in(export(name="actions").getvalue())

    assert rows_in(listing.csv)[0][column] == value
    assert list_rows.check(listing).startswith("a list of actions")


def test_any_change_to_the_file_fails(decided):
    bundle = export("approvers=2").getvalue()

    for position in range(0, len(bundle), 61):
        changed = bytearray(bundle)
        changed[position] ^= 1
        with pytest.raises(Invalid):
            listing_in(bytes(changed))


@pytest.mark.parametrize("part", ["listing", "export", "proofs"])
@pytest.mark.parametrize("value", [None, [], {}, "text", [[]]])
def test_a_malformed_part_is_refused(part, value):
    item = {"header": "{}", "salt": None, "content": None}
    listing = {"name": "refunds", "csv": "", "chains": [], "population": []}
    evidence = {"format": list_bundles.FORMAT, "listing": listing, "export": item, "proofs": [""]}

    with pytest.raises(Invalid):
        listing_in(bundles.join(b"page", evidence | {part: value}))


def test_another_shops_key_is_refused(db):
    with pytest.raises(Invalid, match="not signed by this key"):
        list_bundles.verify(export().getvalue(), Signer("other", bytes(32)).key)


def test_a_false_row_fails_even_if_the_shop_signed_it(decided, monkeypatch, tmp_path):
    honest = list_exports._csv
    with monkeypatch.context() as patch:
        patch.setattr(list_exports, "_csv", lambda *a: honest(*a).replace("600.00", "6.00"))
        patch.setattr(list_rows, "check", lambda listing: "")
        bundle = export().getvalue()

    assert "differs from the log in its amount" in offline(bundle, tmp_path, refusal)


def test_a_withheld_approval_fails(decided):
    listing = listing_in(export("approvers=2").getvalue())
    chain = [
        bundles.Item(item.header, None, None) if "refund.approved" in item.header else item
        for item in listing.chains[0]
    ]

    with pytest.raises(Invalid, match="its content was deleted"):
        list_rows.check(replace(listing, chains=[chain]))


@pytest.mark.parametrize("form", [{}, {"format": "csv"}])
def test_an_altered_row_stops_the_export(decided, form):
    Refund.objects.filter(pk=decided["one"].pk).update(amount=5)

    assert "differs from the log in its amount" in words(export(**form))
    assert health().alarm


@pytest.mark.parametrize("form", [{}, {"format": "csv"}])
def test_a_row_that_stops_matching_during_the_export_is_not_exported(db, monkeypatch, form):
    set_policy(limits='[limits.USD]\nautomatic = "1"')
    add_order()
    held, read = refund(), list_exports._batches

    def approve_first(*arguments):
        approve(held)
        return read(*arguments)

    monkeypatch.setattr(list_exports, "_batches", approve_first)

    assert "no longer matches" in words(export("approvers=0", **form))
    assert health().alarm == ""


def test_an_altered_entry_stops_the_export(decided):
    approval = entries(decided["one"].stream_id, "kind = 'refund.approved'")
    tamper(f"UPDATE audit_body SET content = content || ' ' WHERE entry_id IN {approval}")

    assert "its content was changed" in words(export())


@pytest.mark.parametrize(
    ("limit", "form"),
    [("MAX_CSV_ROWS", {"format": "csv"}), ("MAX_BUNDLE_ROWS", {}), ("MAX_BUNDLE_ENTRIES", {})],
)
def test_a_list_past_a_limit_is_refused_and_not_cut(decided, monkeypatch, limit, form):
    monkeypatch.setattr(list_exports, limit, 4)

    assert "holds at most 4 " in words(export(**form))


def test_a_customers_name_in_a_filter_stays_out_of_the_log(decided):
    export("customer=Buyer")

    assert "Buyer" not in json.dumps([entry.content for entry in log.scan("log.list_exported")])


def test_only_auditors_come_in(db):
    pages = ["samples", "samples/1", "rights", "status/progress"]
    acts = ["lists/refunds/export", "lists/refunds/sample", "samples/1/export", "status/verify"]
    for client in (signed_in("staff"), signed_in("approver")):
        answers = [client.get(f"/admin/audit/{page}/", follow=True) for page in pages]
        answers += [client.post(f"/admin/audit/{act}/", follow=True) for act in acts]
        assert {answer.status_code for answer in answers} == {403}


def test_the_first_releases_bundle_verifies_and_its_entries_make_a_row():
    released = Path(__file__).parents[1] / "upgrade/released"
    key = json.loads((released / "facts.json").read_text())["audit_key"]
    evidence = bundles.split((released / "bundle.html").read_bytes())[1]
    chain = [bundles.Item(**entry) for entry in evidence["entries"]]

    [logged] = list_rows.read_chains([chain], list_rows.LEDGER_KINDS).values()
    [refund] = logged.states

    assert logged.row("refunds", refund)["status"] == "succeeded"
    assert "verifies" in run("audit_verify", "--bundle", released / "bundle.html", "--key", key)
