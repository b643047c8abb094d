"""Holding the refund ledger to the log, so that a row changed behind the product's back shows.

Each change logs the rows as they then stand, tampered with or not. So the entries are also held to
each other. It reads only entries that are never erased.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from django.db.models import Q

from audit import log
from audit.chains import Fault
from audit.models import Entry, Stream
from audit.rows import Stored, stored
from orders.models import Payout, Refund, RefundLine, Verdict

MONEY = ("order", "status", "currency", "amount", "shipping", "goodwill", "fee")
PARTS: dict[str, tuple[Any, tuple[str, ...]]] = {
    "lines": (RefundLine, ("line", "quantity", "amount")),
    "payouts": (Payout, ("key", "payment", "amount", "fee", "status")),
    "verdicts": (Verdict, ("by", "approved")),
}
DECISION = ("requested_by", "reason", "policy_version", "rules", "approvers_needed")
# No change to a refund alters these.
TERMS = ("order", "currency", "amount", "shipping", "goodwill", "fee", "lines")
UNPAID = (*Refund.HELD, Refund.Status.REJECTED, Refund.Status.CANCELED)

Key = tuple[UUID, str]


@dataclass
class Account:
    """What the log says that a refund's rows hold."""

    seq: int = 0
    values: dict[str, Any] = field(default_factory=lambda: {"verdicts": []})
    decided_amount: int | None = None
    # Who has approved since it last went on hold. None if it never did.
    approvers: set[str] | None = None
    # What its entries show to be wrong, and the first entry that does.
    problems: dict[str, int] = field(default_factory=dict)


def reconcile(streams: Q) -> Iterator[Fault]:
    """`streams` is a filter on `stream_id`."""
    for stream in dict.fromkeys(fault.stream for fault in _differences(streams)):
        # Rows and entries are read apart, so a refund that has just changed can seem to differ.
        # Every such change makes its stream longer.
        length = Stream.objects.filter(Q(id=stream)).values_list("length", flat=True)
        while True:
            before, faults = length.first(), list(_differences(Q(stream_id=stream)))
            if not faults or length.first() == before:
                break
        yield from faults


def _differences(streams: Q) -> Iterator[Fault]:
    ledger, logged = _ledger(streams), _logged(streams)
    for stream, refund in sorted(ledger.keys() - logged.keys()):
        yield Fault(stream, None, f"refund {refund} is in the ledger and not in the log")
    for (stream, refund), account in logged.items():
        if (row := ledger.get((stream, refund))) is None:
            yield Fault(stream, account.seq, f"refund {refund} is in the log and not in the ledger")
        elif names := [name for name in row if row[name] != account.values.get(name)]:
            problem = f"refund {refund} differs from the log in its {', '.join(names)}"
            yield Fault(stream, account.seq, problem)
        for problem, seq in account.problems.items():
            yield Fault(stream, seq, f"refund {refund} {problem}")


def _ledger(streams: Q) -> dict[Key, dict[str, Any]]:
    refunds = Refund.objects.filter(streams)
    rows: dict[str, dict[str, Any]] = {
        row.pop("id"): {**row, **{name: [] for name in PARTS}}
        for row in map(dict, refunds.values("id", "stream", *MONEY, *DECISION))
    }
    for name, (model, columns) in PARTS.items() if rows else ():
        parts = model.objects.filter(refund__in=refunds).order_by("pk")
        for refund, *values in parts.values_list("refund", *columns):
            if refund in rows:
                rows[refund][name].append(values)
    return {(row.pop("stream"), refund): row for refund, row in rows.items()}


def _logged(streams: Q) -> dict[Key, Account]:
    accounts: dict[Key, Account] = defaultdict(Account)
    entries = Entry.objects.filter(streams, kind__startswith="refund.")
    for entry in stored(entries.order_by("stream_id", "seq")):
        if entry.content and isinstance(refund := entry.content.get("refund"), str):
            try:
                _apply(entry, entry.content, accounts[entry.stream, refund])
            except (KeyError, TypeError, ValueError):
                # It was tampered with, which its chain reports.
                continue
    return accounts


def _apply(entry: Stored, content: dict[str, Any], account: Account) -> None:
    if entry.kind == "refund.decided":
        account.decided_amount = content["decision"]["amount"]
        account.values |= {
            "requested_by": log.user_id_of(entry.actor),
            "reason": content["facts"]["reason"],
            "policy_version": content["policy_version"],
            "rules": content["decision"]["rules"],
            "approvers_needed": 2 if content["decision"]["two_approvers"] else 1,
        }
    elif entry.kind == "refund.changed":
        _change(entry.seq, content, account)
    elif entry.kind in ("refund.approved", "refund.rejected"):
        verdict = [log.user_id_of(entry.actor), entry.kind == "refund.approved"]
        account.values["verdicts"].append(verdict)
        if entry.kind == "refund.approved" and account.approvers is not None:
            account.approvers.add(entry.actor)
    else:
        return
    account.seq = entry.seq


def _change(seq: int, content: dict[str, Any], account: Account) -> None:
    new = {name: content[name] for name in MONEY}
    for name in ("lines", "payouts"):
        new[name] = [[part[column] for column in PARTS[name][1]] for part in content[name]]
    # Earlier approvals lapse when a refund goes back on hold, or is rechecked there.
    anew = content["was"] != new["status"] or content["cause"] == "rechecked"
    if new["status"] == Refund.Status.NEEDS_APPROVAL and anew:
        account.approvers = set()
    for problem in _problems(account, content["was"], new):
        account.problems.setdefault(problem, seq)
    account.values |= new


def _problems(account: Account, was: str | None, new: dict[str, Any]) -> Iterator[str]:
    old = account.values
    if "status" in old:
        altered = [name for name in TERMS if new[name] != old[name]]
        if was != old["status"]:
            altered.append("status")
        if not _payouts_follow(old["payouts"], new["payouts"]):
            altered.append("payouts")
        if altered:
            yield f"was altered before this entry, in its {', '.join(altered)}"
    if _total(new["payouts"]) != account.decided_amount:
        yield "has payouts that do not add up to the amount that was decided"
    paid = new["status"] not in UNPAID
    if paid and account.approvers is not None and len(account.approvers) < old["approvers_needed"]:
        yield "was released for payment without the approvals that it needed"


def _payouts_follow(old: list[list[Any]], new: list[list[Any]]) -> bool:
    """Each keeps its share, a new attempt repeats one, and what was paid can only fail."""
    shares = [share for _, *share, _ in old]
    now = {key: (share, status) for key, *share, status in new}
    for key, *share, status in old:
        if key not in now or now[key][0] != share:
            return False
        if status == Payout.Status.SUCCEEDED and now[key][1] not in (status, Payout.Status.FAILED):
            return False
    return all(share in shares for share, _ in now.values())


def _total(payouts: list[list[Any]]) -> int:
    """A failed attempt counts until a later one takes its place."""
    latest = {payment: key for key, payment, *_ in payouts}
    return sum(
        amount
        for key, payment, amount, _, status in payouts
        if key == latest[payment] or status != Payout.Status.FAILED
    )
