"""A policy, and the difference between two, in plain words for staff."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Protocol

from orders import money
from orders.actions import kinds
from orders.policy.facts import Item
from orders.policy.format import EFFECTS, Conditions, Policy, Rule
from orders.policy.shop import AUTOMATIC, DAYS, REVIEW, Shop, Span
from orders.policy.tables import Amounts

# By the setting's key in the file. The form uses the same labels.
LABELS = {
    "window_days": "Time to ask for a refund",
    "delivery_days": "A parcel with no delivery date counts as delivered after",
    "returns.instructions": "How to send goods back",
    "approvals.allow_self": "People may approve their own requests",
    "approvals.expire_days": "Cancel a request that nobody decides after",
    "approvals.return_days": "Cancel a return that does not arrive after",
    "approvals.duplicate_hours": "Hold a repeat of the same refund for",
    "replies.email": "The agent’s emails",
    "shop.name": "Shop name",
    "shop.colour": "Colour of the chat",
    "shop.closed": "Holidays",
    "shop.answer_hours": "A person answers within",
}
# Each limit's label, and what holds without it.
LIMITS = {
    "automatic": ("Refund automatically, for one order, up to", "Every refund waits for a person"),
    "automatic_per_customer": ("For one customer in 30 days, up to", "No separate limit"),
    "automatic_per_day": ("For the whole shop in a day, up to", "No separate limit"),
    "goodwill": ("As goodwill on one order, up to", "No separate limit"),
    "waived": ("Check a reason that gets better terms, above", "Reasons are believed"),
    "two_approvers_above": ("Ask two approvers, above", "One approver is enough"),
}
ACTIONS = {kind: kind.replace("_", " ").capitalize() for kind in kinds.NAMES} | {
    "cancel_order": "Cancelling an order",
    "change_address": "Changing an order’s address",
    "change_default_address": "Changing a customer’s usual address",
    "exchange": "Exchanging an item",
}
AUTOMATIC_OR_NOT = {False: "A person approves it", True: "Automatic"}
EMAILS = {REVIEW: "Wait as drafts for a person", AUTOMATIC: "Are sent automatically"}
# The conditions that take words: what each is about, and the names of those with fixed values.
SUBJECTS = {
    "category": "the category",
    "product": "the product",
    "tier": "the customer’s tier",
    "reason": "the reason",
    "status": "the order",
    "risk": "the risk",
}
VALUES = {
    "reason": {
        "changed_mind": "a change of mind",
        "defective": "a faulty item",
        "damaged": "a damaged item",
        "wrong_item": "the wrong item",
        "not_received": "a parcel not received",
        "cancelled": "a cancellation",
        "goodwill": "goodwill",
        "other": "something else",
    },
    "status": {
        "paid": "paid but not sent",
        "shipped": "on its way",
        "delivered": "delivered",
        "cancelled": "cancelled",
        "unpaid": "unpaid",
    },
    "risk": {"low": "low", "medium": "medium", "high": "high"},
}
FINAL_SALE = {True: "the item is final sale", False: "the item is not final sale"}
SWITCHES = {
    "deny": {True: "refuse the refund", False: "do not refuse it"},
    "hold": {True: "ask a person to approve", False: "ask for no extra approval"},
    "return_first": {True: "pay once the goods are back", False: "do not wait for the goods"},
    "include_shipping": {True: "refund the shipping too", False: "do not refund the shipping"},
    "photo": {True: "ask for a picture", False: "ask for no picture"},
}


class Known(Protocol):
    """What the shop has. `orders.shop_words` reads it from the database."""

    def names(self, kind: str) -> Mapping[str, str]: ...

    def product(self, key: str) -> Item | None: ...


@dataclass(frozen=True)
class Change:
    subject: str
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        return f"{self.subject}: {' -> '.join(filter(None, [self.before, self.after]))}"


def sections(policy: Policy, currencies: Iterable[str] = ()) -> dict[str, dict[str, str]]:
    """Everything but the rules, as labels and values under headings."""
    approvals = policy.approvals
    automatic = {kind for kind, terms in policy.actions.items() if terms.automatic}
    returns = {
        "window_days": _count(policy.window_days, "day", "No time limit", " from delivery"),
        "delivery_days": _count(policy.delivery_days, "day", "Never: a person checks"),
        "returns.instructions": policy.returns.instructions or "No instructions",
    }
    approving = {
        "approvals.allow_self": "Yes" if approvals.allow_self else "No",
        "approvals.expire_days": _count(approvals.expire_days, "day"),
        "approvals.return_days": _count(approvals.return_days, "day"),
        "approvals.duplicate_hours": _count(approvals.duplicate_hours, "hour"),
    }
    return {
        "Returns": _labelled(returns),
        **{f"Limits in {c}": _limits(policy, c) for c in sorted({*policy.limits, *currencies})},
        "Approvals": _labelled(approving),
        "Changes to orders": {
            label: AUTOMATIC_OR_NOT[kind in automatic] for kind, label in ACTIONS.items()
        },
        "Replies": _labelled({"replies.email": EMAILS[policy.replies.email]}),
        "The shop": _shop(policy.shop),
    }


def _labelled(values: dict[str, str]) -> dict[str, str]:
    return {LABELS[key]: value for key, value in values.items()}


def _count(number: int | None, unit: str, otherwise: str = "", ending: str = "") -> str:
    return otherwise if number is None else f"{number} {unit}{'' if number == 1 else 's'}{ending}"


def _limits(policy: Policy, currency: str) -> dict[str, str]:
    amounts = {key: getattr(policy.limits.get(currency), key, None) for key in LIMITS}
    return {
        label: otherwise if (amount := amounts[key]) is None else money.with_code(amount, currency)
        for key, (label, otherwise) in LIMITS.items()
    }


def _shop(shop: Shop) -> dict[str, str]:
    holidays = ", ".join(f"{day.day} {day:%b %Y}" for day in sorted(shop.closed))
    values = {
        "shop.name": shop.name or "No name",
        "shop.colour": shop.colour.lower(),
        "shop.answer_hours": _count(shop.answer_hours, "opening hour", "No promise"),
        "shop.closed": holidays or "None",
    }
    otherwise = "Closed" if shop.hours else "Open all day"
    hours = {day.capitalize(): _hours(shop.hours.get(day, [])) or otherwise for day in DAYS}
    return _labelled(values) | hours


def _hours(spans: list[Span]) -> str:
    def clock(since_midnight: timedelta) -> str:
        return "{:02}:{:02}".format(*divmod(since_midnight // timedelta(minutes=1), 60))

    return ", ".join(f"{clock(opens)}–{clock(closes)}" for opens, closes in spans)


def name_of(kind: str, word: str, known: Known) -> str:
    if kind in VALUES:
        return VALUES[kind][word]
    return f"“{known.names(kind).get(word, word)}”" if word else "not given"


def rule_in_words(rule: Rule, known: Known) -> str:
    conditions = " and ".join(_conditions(rule.when, known))
    effects = (effect_in_words(rule, key) for key in EFFECTS if getattr(rule, key) is not None)
    return f"{f'When {conditions}' if conditions else 'Always'}: {', '.join(effects)}."


def _conditions(when: Conditions, known: Known) -> Iterator[str]:
    for kind, subject in SUBJECTS.items():
        if words := getattr(when, kind):
            yield f"{subject} is {' or '.join(sorted(name_of(kind, w, known) for w in words))}"
    if when.final_sale is not None:
        yield FINAL_SALE[when.final_sale]
    if when.amount_over is not None:
        yield f"the order’s refunds come to more than {_amounts(when.amount_over)}"


def effect_in_words(rule: Rule, effect: str) -> str:
    value = getattr(rule, effect)
    if effect == "window_days":
        return f"allow {_count(value, 'day')} from delivery"
    if effect == "fee_percent":
        return f"keep a fee of {value:g}%" if value else "keep no percentage"
    if effect == "fee":
        return f"keep a fee of {_amounts(value)}" if any(value.values()) else "keep no fixed fee"
    return SWITCHES[effect][value]


def _amounts(amounts: Amounts) -> str:
    listed = (money.with_code(amount, currency) for currency, amount in sorted(amounts.items()))
    return " or ".join(listed) or "an amount that is not given"


def changes(old: Policy, new: Policy, known: Known) -> list[Change]:
    currencies = {*old.limits, *new.limits}
    before, after = sections(old, currencies), sections(new, currencies)
    settings = [
        Change(f"{heading} · {label}", before[heading][label], value)
        for heading, rows in after.items()
        for label, value in rows.items()
        if value != before[heading][label]
    ]
    return [*settings, *_rule_changes(old, new, known)]


def _rule_changes(old: Policy, new: Policy, known: Known) -> Iterator[Change]:
    def worded(rule: Rule) -> str:
        told = f" The customer is told: “{rule.says}”" if rule.says else ""
        return rule_in_words(rule, known) + told

    before, after = ({rule.name: rule for rule in policy.rules} for policy in (old, new))
    for name, rule in before.items():
        if name not in after:
            yield Change(f"Rule “{name}” is removed", before=worded(rule))
    for place, (name, rule) in enumerate(after.items(), 1):
        if name not in before:
            yield Change(f"Rule “{name}” is added, as number {place}", after=worded(rule))
        elif rule != before[name]:
            yield Change(f"Rule “{name}” changes", worded(before[name]), worded(rule))
    if [name for name in before if name in after] != [name for name in after if name in before]:
        yield Change("The order of the rules changes", ", ".join(before), ", ".join(after))
