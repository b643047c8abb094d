"""Reading a policy file. An unknown key or value is refused, and the error names it."""

import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from orders.actions import kinds
from orders.policy.shop import Replies, Shop, read_replies, read_shop
from orders.policy.tables import Amounts, PolicyError, Table, suggestion
from orders.refunds.quotes import REASONS

MAX_BYTES = 100_000
MAX_INSTRUCTIONS = 2000
# Earliest first: an import tells an older copy of an order by its place here.
ORDER_STATUSES = ("unpaid", "paid", "shipped", "delivered", "cancelled")
RISK_LEVELS = ("low", "medium", "high")


@dataclass(frozen=True)
class Limits:
    automatic: int
    automatic_per_day: int | None = None
    automatic_per_customer: int | None = None
    goodwill: int | None = None
    waived: int | None = None
    two_approvers_above: int | None = None


@dataclass(frozen=True)
class Conditions:
    category: frozenset[str] | None = None
    final_sale: bool | None = None
    reason: frozenset[str] | None = None
    tier: frozenset[str] | None = None
    status: frozenset[str] | None = None
    risk: frozenset[str] | None = None
    amount_over: Amounts | None = None
    product: frozenset[str] | None = None


@dataclass(frozen=True)
class Rule:
    name: str
    says: str
    when: Conditions
    window_days: int | None = None
    deny: bool | None = None
    hold: bool | None = None
    return_first: bool | None = None
    fee_percent: Decimal | None = None
    fee: Amounts | None = None
    include_shipping: bool | None = None
    photo: bool | None = None


@dataclass(frozen=True)
class Approvals:
    allow_self: bool = False
    expire_days: int = 14
    return_days: int = 30
    duplicate_hours: int = 24


@dataclass(frozen=True)
class Returns:
    # How to send goods back, as the customer is told.
    instructions: str = ""


@dataclass(frozen=True)
class ActionTerms:
    automatic: bool = False


@dataclass(frozen=True)
class Policy:
    """With no arguments, the policy of a shop that has loaded none: every refund waits."""

    window_days: int | None = None
    limits: dict[str, Limits] = field(default_factory=dict)
    approvals: Approvals = Approvals()
    rules: tuple[Rule, ...] = ()
    # An order with no delivery date counts as delivered this long after it shipped.
    delivery_days: int | None = None
    returns: Returns = Returns()
    actions: dict[str, ActionTerms] = field(default_factory=dict)
    shop: Shop = field(default_factory=Shop)
    replies: Replies = field(default_factory=Replies)

    @property
    def has_terms(self) -> bool:
        """False while it only describes the shop, as after the first step of setting up."""
        return replace(self, shop=Shop(), replies=Replies()) != Policy()


EFFECTS = (
    *("window_days", "deny", "hold", "return_first"),
    *("fee_percent", "fee", "include_shipping", "photo"),
)


def read_document(source: str) -> dict[str, Any]:
    if len(source.encode("utf-8", "replace")) > MAX_BYTES:
        raise PolicyError(f"A policy may have at most {MAX_BYTES:,} bytes.")
    try:
        return tomllib.loads(source.removeprefix("\ufeff"), parse_float=Decimal)
    except (ValueError, RecursionError) as error:
        raise PolicyError(f"The policy is not valid TOML: {error}") from None


def parse_policy(source: str) -> Policy:
    document = read_document(source)
    top = Table(document, "", Policy)
    limits = {
        currency: _limits(Table(table, f"limits.{currency}.", Limits), currency)
        for currency, table in top.by_currency("limits").items()
    }
    listed = document.get("rules", [])
    if not isinstance(listed, list):
        raise PolicyError("rules: start each rule with [[rules]], in double brackets.")
    rules = tuple(
        _rule(Table(table, f"rules[{n}].", Rule), limits) for n, table in enumerate(listed, 1)
    )
    names = [rule.name for rule in rules]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise PolicyError(f"rules: two rules are named {repeated[0]!r}.")
    return Policy(
        window_days=top.whole("window_days"),
        limits=limits,
        approvals=_approvals(document),
        rules=rules,
        delivery_days=top.whole("delivery_days"),
        returns=_returns(Table(document.get("returns", {}), "returns.", Returns)),
        actions=_actions(document.get("actions", {})),
        shop=read_shop(Table(document.get("shop", {}), "shop.", Shop)),
        replies=read_replies(Table(document.get("replies", {}), "replies.", Replies)),
    )


def _returns(table: Table) -> Returns:
    if len(instructions := table.text("instructions")) > MAX_INSTRUCTIONS:
        raise table.error("instructions", f"may have at most {MAX_INSTRUCTIONS:,} characters")
    return Returns(instructions)


def _actions(tables: Any) -> dict[str, ActionTerms]:
    if not isinstance(tables, dict):
        raise PolicyError("actions: give each kind a table, such as [actions.cancel_order].")
    for kind in tables:
        if kind not in kinds.NAMES:
            raise PolicyError(f"Unknown key actions.{kind}. {suggestion(kind, kinds.NAMES)}")
    return {
        kind: ActionTerms(bool(Table(table, f"actions.{kind}.", ActionTerms).flag("automatic")))
        for kind, table in tables.items()
    }


def _limits(table: Table, currency: str) -> Limits:
    if "automatic" not in table.values:
        raise table.error("automatic", 'is missing. Use "0" to have every refund wait')
    return Limits(**{key: table.amount(key, text, currency) for key, text in table.values.items()})


def _approvals(document: dict[str, Any]) -> Approvals:
    table = Table(document.get("approvals", {}), "approvals.", Approvals)
    values: dict[str, Any] = {
        "allow_self": table.flag("allow_self"),
        "expire_days": table.whole("expire_days", least=1),
        "return_days": table.whole("return_days", least=1),
        "duplicate_hours": table.whole("duplicate_hours"),
    }
    return Approvals(**{key: value for key, value in values.items() if value is not None})


def _rule(table: Table, currencies: Collection[str]) -> Rule:
    when = Table(table.values.get("when", {}), f"{table.path}when.", Conditions)
    if not (name := table.text("name")):
        raise table.error("name", "is missing")
    if not table.values.keys() & set(EFFECTS):
        raise PolicyError(f"Rule {name!r} does nothing. Set one of: {', '.join(EFFECTS)}.")
    return Rule(
        name=name,
        says=table.text("says"),
        when=Conditions(
            category=when.words("category"),
            final_sale=when.flag("final_sale"),
            reason=when.words("reason", REASONS),
            tier=when.words("tier"),
            status=when.words("status", ORDER_STATUSES),
            risk=when.words("risk", RISK_LEVELS),
            amount_over=when.amounts("amount_over", currencies),
            product=when.words("product"),
        ),
        window_days=table.whole("window_days"),
        deny=table.flag("deny"),
        hold=table.flag("hold"),
        return_first=table.flag("return_first"),
        fee_percent=table.percent("fee_percent"),
        fee=table.amounts("fee", currencies),
        include_shipping=table.flag("include_shipping"),
        photo=table.flag("photo"),
    )
