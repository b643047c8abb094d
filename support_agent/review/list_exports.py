"""A list of refunds or actions as CSV, alone or in a bundle that proves it. Both are logged."""

import base64
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet, Sum

from audit import bundles, exports, keys, list_bundles, log
from audit.checkpoints import Invalid
from audit.models import Stream
from orders.actions.reconciliation import reconcile as reconcile_actions
from orders.errors import InvalidRequest
from orders.models import Action
from orders.refunds.export import csv_line
from orders.refunds.reconciliation import reconcile as reconcile_refunds
from support_agent.access import access_log
from support_agent.conversations.sentences import Names
from support_agent.review import downloads, list_rows
from support_agent.review.list_rows import LEDGER_KINDS, SAMPLE_KINDS, Row
from support_agent.review.models import Sample
from support_agent.review.samples import Drawn
from support_agent.review.search import Search

MAX_CSV_ROWS = 10_000
MAX_BUNDLE_ROWS = 2_000
MAX_BUNDLE_ENTRIES = 150_000
BATCH = 200


def csv_of(name: str, search: Search, user_id: int | None) -> bytes:
    """Raises InvalidRequest for a list that is too long, or Invalid if it differs from the log."""
    listed = _at_most(MAX_CSV_ROWS, search.listed(name), "A CSV file")
    found = {row["id"]: row for rows, _ in _batches(name, listed, LEDGER_KINDS) for row in rows}
    _require_still_listed(name, search, found)
    rows = [found[each.pk] for each in listed]
    access_log.record(user_id, "list_exported", list=name, format="CSV", rows=len(rows))
    return _csv(list_rows.columns_of(name, sample=False), rows).encode()


def bundle_of(name: str, search: Search, user_id: int | None) -> bytes:
    """Raises as `csv_of` does, and Alarm if the log cannot be sealed."""
    listed = _at_most(MAX_BUNDLE_ROWS, search.listed(name), "A bundle")
    return _bundle(name, listed, search, user_id)


def sample_bundle(sample: Drawn, user_id: int | None) -> bytes:
    found = _with_names(sample.rows).in_bulk()
    if gone := [key for key in sample.content["drawn"] if key not in found]:
        raise Invalid(f"{gone[0]} is in the log and not in the ledger.")
    listed = [found[key] for key in sample.content["drawn"]]
    return _bundle(sample.content["list"], listed, sample, user_id)


def _at_most(most: int, found: QuerySet[Any], what: str) -> list[Any]:
    if found.order_by()[: most + 1].count() > most:
        raise InvalidRequest(f"{what} holds at most {most:,} rows. Narrow the list, as by date.")
    return list(_with_names(found))


def _with_names(found: QuerySet[Any]) -> QuerySet[Any]:
    return found.select_related("order", "customer" if found.model is Action else "order__customer")


def _require_still_listed(name: str, search: Search, rows: Collection[str]) -> None:
    """The rows are read after the filters ran, and may have been approved or paid in between."""
    if not set(search.listed(name).order_by().values_list("pk", flat=True)).issuperset(rows):
        raise InvalidRequest("One of the rows changed just now, and no longer matches. Try again.")


def _bundle(name: str, listed: list[Any], source: Search | Drawn, user_id: int | None) -> bytes:
    sample = source if isinstance(source, Drawn) else None
    streams = Stream.objects.filter(pk__in={each.stream_id for each in listed})
    if (streams.aggregate(entries=Sum("length"))["entries"] or 0) > MAX_BUNDLE_ENTRIES:
        raise InvalidRequest(
            f"A bundle holds at most {MAX_BUNDLE_ENTRIES:,} entries, and these conversations have "
            "more. Narrow the list."
        )
    found: dict[str, Row] = {}
    chains, population = [], list[str]()
    for batch, their_chains in _batches(name, listed, SAMPLE_KINDS if sample else LEDGER_KINDS):
        found |= {row["id"]: row for row in batch}
        chains += their_chains
    if isinstance(source, Drawn):
        chains += exports.chains_of([source.stream], SAMPLE_KINDS).values()
        filters, population = source.content["filters"], _population_of(source)
    else:
        _require_still_listed(name, source, found)
        filters = source.described()
    rows = [found[each.pk] for each in listed]
    text = _csv(list_rows.columns_of(name, sample=bool(sample)), rows)
    encoded = base64.b64encode(text.encode()).decode()
    page = downloads.bundle_page(
        "list", name=name, rows=rows, filters=filters, sample=sample, csv=encoded
    )
    return _sealed(page, list_bundles.Listing(name, text, chains, population), len(rows), user_id)


def _population_of(sample: Drawn) -> list[str]:
    """The row is not part of the log, so it may have been edited or deleted."""
    ids = Sample.objects.filter(pk=sample.number).values_list("population", flat=True).first()
    if not (ids and isinstance(ids, list)):
        raise Invalid("The list that the sample was drawn from has been deleted.")
    return ids


def _sealed(page: bytes, listing: list_bundles.Listing, rows: int, user_id: int | None) -> bytes:
    about = {"list": listing.name, "format": "an evidence bundle", "rows": rows}
    stream = log.system_stream("exports")
    made = exports.list_bundle(page, listing, stream, about, log.actor_of(user_id))
    if len(made) > bundles.MAX_BYTES:
        raise InvalidRequest(f"A bundle has at most {bundles.MAX_BYTES:,} bytes. Narrow the list.")
    found = list_bundles.verify(made, *(signer.key for signer in keys.signers()))
    list_rows.check(found.listing)
    return made


def _batches(
    name: str, listed: list[Any], kinds: Sequence[str]
) -> Iterator[tuple[list[Row], list[list[bundles.Item]]]]:
    """Rows with the chains that they come from. Each chain is read once, with all its rows."""
    by_stream: dict[Any, list[Any]] = {}
    for each in listed:
        by_stream.setdefault(each.stream_id, []).append(each)
    streams, names = list(by_stream), Names()
    for start in range(0, len(streams), BATCH):
        batch = streams[start : start + BATCH]
        theirs = [each for stream in batch for each in by_stream[stream]]
        _require_ledger_agrees(name, theirs)
        chains = list(exports.chains_of(batch, kinds).values())
        logged = list_rows.read_chains(chains, kinds)
        yield [_row(name, each, logged, names) for each in theirs], chains


def _require_ledger_agrees(name: str, listed: list[Any]) -> None:
    """The filters read the ledger, so an altered row would be listed for the wrong reasons."""
    reconcile = reconcile_refunds if name == "refunds" else reconcile_actions
    for fault in reconcile(Q(stream_id__in={each.stream_id for each in listed})):
        raise Invalid(f"{fault}.")


def _row(name: str, asked: Any, logged: dict[str, list_rows.Logged], names: Names) -> Row:
    stream = logged.get(str(asked.stream_id), list_rows.Logged(""))
    row = stream.row(name, asked.pk)

    def name_at(actor: str, at: str) -> str:
        return names(actor, datetime.fromisoformat(at)) if at else ""

    approvers = [name_at(log.actor_of(a["by"]), a["at"]) for a in stream.approvals_of(asked.pk)]
    return row | {
        "order": asked.order.shop_id if asked.order else "",
        "customer": str(asked.customer if name == "actions" else asked.order.customer),
        "approver_names": " ".join(approvers),
        "reviewer_name": name_at(row["reviewer_id"], row["reviewed_at"]),
    }


def _csv(columns: Sequence[str], rows: list[Row]) -> str:
    lines = [list(columns), *([row[column] for column in columns] for row in rows)]
    # The byte order mark makes Excel read UTF-8.
    return "\ufeff" + "".join(map(csv_line, lines))
