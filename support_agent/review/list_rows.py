"""The rows of an exported list, worked out from log entries with no database.

Bundles that were handed out are checked with this, so a column's value must never change.
"""

import csv
import hashlib
import heapq
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from audit import bundles, log
from audit.checkpoints import Invalid
from audit.list_bundles import Listing
from orders import money
from support_agent.conversations.sentences import CONTENT_ERRORS
from support_agent.review.sign_offs import FLAGGED, NOTHING_NEW, REOPENED, SIGNED_OFF

Row = dict[str, str]
Json = dict[str, Any]

DRAWN = "log.sample_drawn"
# An erasure keeps these, and they hold no personal data.
LEDGER_KINDS = ("refund.changed", "refund.approved", "refund.rejected", "action.changed")
SAMPLE_KINDS = (*LEDGER_KINDS, FLAGGED, SIGNED_OFF, DRAWN)
DECISION = ("automatic", "policy_version", "approvers", "approver_ids", "approver_names")
COLUMNS = {
    "refunds": (
        *("id", "created_at", "order", "customer", "status", "reason", "to", "currency", "amount"),
        *(*DECISION, "conversation"),
    ),
    "actions": (
        *("id", "created_at", "order", "customer", "status", "kind", "currency", "customer_owes"),
        *("customer_gets", "refund_id", "refund_amount", *DECISION, "conversation"),
    ),
}
REVIEW_COLUMNS = ("review", "reviewed_at", "reviewer_id", "reviewer_name", "review_note")
# The export's entry signs these as they stood, but no other entry holds them.
NAMES = ("order", "customer", "approver_names", "reviewer_name")


@dataclass
class Logged:
    """What one stream's entries say, as of the last of them."""

    stream: str
    # By id, the last logged state of each refund and action.
    states: dict[str, Json] = field(default_factory=dict)
    # By a refund's id, the approvals that have not lapsed.
    approvals: dict[str, list[Json]] = field(default_factory=dict)
    review: Row = field(default_factory=lambda: dict.fromkeys(REVIEW_COLUMNS, ""))
    draw: Json | None = None

    def add(self, header: Json, content: Any) -> None:
        kind = header["kind"]
        if kind in (FLAGGED, SIGNED_OFF):
            self.review |= {
                "review": kind.removeprefix("review."),
                "reviewed_at": header["at"],
                "reviewer_id": header["actor"],
                "review_note": content["text"] if content else "",
            }
        elif self.review["review"] == "signed_off" and kind not in NOTHING_NEW:
            self.review["review"] = REOPENED.removeprefix("review.")
        if kind == DRAWN:
            self.draw = content
        elif kind == "action.changed":
            self.states[content["action"]] = content
        elif kind in LEDGER_KINDS:
            self._add_refund(kind, content)

    def _add_refund(self, kind: str, content: Json) -> None:
        self.states[content["refund"]] = content
        approvals = self.approvals.setdefault(content["refund"], [])
        if kind == "refund.approved":
            approvals.append(content["verdict"])
        elif kind == "refund.changed":
            # Earlier approvals lapse when a refund goes back on hold, or is rechecked there.
            anew = content["was"] != content["status"] or content["cause"] == "rechecked"
            if anew and content["status"] == "needs_approval":
                approvals.clear()

    def approvals_of(self, key: str) -> list[Json]:
        """Each has `by` and `at`."""
        state = self.states[key]
        if "action" not in state:
            return self.approvals[key]
        approved = state["decided_by"] and state["status"] != "rejected"
        return [{"by": state["decided_by"], "at": state["decided_at"]}] if approved else []

    def row(self, name: str, key: str) -> Row:
        """Every column but the NAMES. Raises Invalid."""
        try:
            state, approvals = self.states[key], self.approvals_of(key)
            return {
                "id": key,
                "conversation": self.stream,
                **{column: state[column] for column in ("created_at", "status", "currency")},
                **(_of_refund(state) if name == "refunds" else self._of_action(state)),
                "automatic": "yes" if state["automatic"] else "no",
                "policy_version": str(state["policy_version"] or ""),
                "approvers": str(len(approvals)),
                "approver_ids": " ".join(log.actor_of(each["by"]) for each in approvals),
                **self.review,
            }
        except CONTENT_ERRORS:
            raise Invalid(f"{key} is not in the entries of its conversation.") from None

    def _of_action(self, state: Json) -> Row:
        difference, refund = state["difference"] or 0, self.states.get(state["refund"])
        currency = refund["currency"] if refund else state["currency"]
        return {
            "kind": state["kind"],
            "currency": currency,
            "customer_owes": money.plain(difference, currency) if difference > 0 else "",
            "customer_gets": money.plain(-difference, currency) if difference < 0 else "",
            "refund_id": state["refund"] or "",
            "refund_amount": money.plain(refund["amount"], currency) if refund else "",
        }


def _of_refund(state: Json) -> Row:
    amount = money.plain(state["amount"], state["currency"])
    # The first release had no store credit.
    return {"amount": amount, "reason": state["reason"], "to": state.get("to", "original")}


def read_chains(
    chains: Iterable[Sequence[bundles.Item]], kinds: Sequence[str]
) -> dict[str, Logged]:
    """By stream. Raises Invalid for a broken chain, or if content of these kinds is withheld."""
    found = {}
    for items in chains:
        chain, headers = bundles.follow_chain(items)
        for fault in chain.end():
            if fault.seq and headers[fault.seq - 1]["kind"] in kinds:
                raise Invalid(f"{fault}.")
        logged = found[str(chain.stream)] = Logged(str(chain.stream))
        for header, item in zip(headers, items, strict=True):
            try:
                logged.add(header, json.loads(item.content) if item.content else None)
            except CONTENT_ERRORS:
                where = f"Conversation {chain.stream}, entry {header['seq']}"
                raise Invalid(f"{where}: it cannot be read.") from None
    return found


def pick(population: Iterable[str], seed: str, size: int) -> list[str]:
    """The ids with the lowest SHA-256 of `SEED:ID`, which any language can work out again."""
    return heapq.nsmallest(
        size, population, key=lambda key: hashlib.sha256(f"{seed}:{key}".encode()).digest()
    )


def population_hash(population: Iterable[str]) -> str:
    return hashlib.sha256("".join(f"{key}\n" for key in population).encode()).hexdigest()


def columns_of(name: str, *, sample: bool) -> tuple[str, ...]:
    return COLUMNS[name] + (REVIEW_COLUMNS if sample else ())


def check(listing: Listing) -> str:
    """Hold each row against the entries, and say what the list is. Raises Invalid."""
    is_sample = bool(listing.population)
    logged = read_chains(listing.chains, SAMPLE_KINDS if is_sample else LEDGER_KINDS)
    rows = _rows(listing)
    for row in rows:
        stream = logged.get(row["conversation"], Logged(""))
        expected = stream.row(listing.name, row["id"])
        # A cell that a spreadsheet would take for a formula starts with an apostrophe.
        proved = (name for name in row if name not in NAMES)
        if wrong := [n for n in proved if row[n] not in (expected[n], f"'{expected[n]}")]:
            raise Invalid(f"{row['id']} differs from the log in its {', '.join(wrong)}.")
    if len({row["id"] for row in rows}) != len(rows):
        raise Invalid("A row is in the list twice.")
    if is_sample:
        return _check_sample(listing, rows, [each.draw for each in logged.values() if each.draw])
    return f"a list of {listing.name}. Rows, each as in the log: {len(rows):,}."


def _rows(listing: Listing) -> list[Row]:
    if listing.name not in COLUMNS:
        raise Invalid("The list is of an unknown kind. A newer version may read it.")
    columns = columns_of(listing.name, sample=bool(listing.population))
    try:
        header, *lines = csv.reader(io.StringIO(listing.csv.removeprefix("\ufeff"), newline=""))
        if tuple(header) == columns:
            return [dict(zip(columns, line, strict=True)) for line in lines]
    except (csv.Error, ValueError):
        pass
    raise Invalid("The list does not have the columns of its kind.")


def _check_sample(listing: Listing, rows: list[Row], draws: list[Json]) -> str:
    if len(draws) != 1 or draws[0]["population_sha256"] != population_hash(listing.population):
        raise Invalid("The list that the sample was drawn from is not the one in the log.")
    seed, size = draws[0]["seed"], draws[0]["size"]
    if [row["id"] for row in rows] != pick(listing.population, seed, size):
        raise Invalid("The rows are not those that the logged seed draws.")
    reviews = [row["review"] for row in rows]
    signed_off, flagged = reviews.count("signed_off"), reviews.count("flagged")
    source = "a chosen seed" if draws[0]["seed_chosen"] else "a random seed"
    return (
        f"a sample of {size:,} from {len(listing.population):,} {listing.name}, with {source}, "
        f"{seed}. Each row is as in the log.\nSigned off: {signed_off:,}. Flagged: {flagged:,}. "
        f"Still to review: {size - signed_off - flagged:,}."
    )
