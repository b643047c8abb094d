"""What a person is shown before they activate a policy."""

from dataclasses import dataclass, replace
from typing import Any

from django import forms

from orders import policies
from orders.backtest import backtest
from orders.lookup import get_order
from orders.models import Product
from orders.policy import wording
from orders.policy.checks import check_rules
from orders.policy.decisions import Decision, decide
from orders.policy.format import Policy, parse_policy
from orders.refunds.assessment import preview
from orders.refunds.balances import balance_of
from orders.refunds.quotes import RefundRequest
from orders.shop_words import ShopWords
from support_agent.console.forms import PolicyText
from support_agent.console.policy import drafts, fields

MAX_ITEMS_TRIED = 10
OUTCOMES = {
    "allow": "Paid automatically",
    "allow after return": "Paid after return",
    "hold": "Held for approval",
    "deny": "Refused",
    "ask for a picture": "Asked for a picture",
}


@dataclass(frozen=True)
class ShownRule:
    key: str
    name: str
    words: str
    says: str
    warnings: list[str]


def shown_rules(policy: Policy) -> list[ShownRule]:
    known = ShopWords()
    warnings = check_rules(policy, known)
    return [
        ShownRule(
            drafts.key_of(rule.name),
            rule.name,
            wording.rule_in_words(rule, known),
            rule.says,
            [warning.text for warning in warnings if warning.rule == rule.name],
        )
        for rule in policy.rules
    ]


def review_of(source: str, base: int | None) -> dict[str, Any]:
    """The context of `policy/review.html`. `base` is the version that the edit began from."""
    policy, known, latest = parse_policy(source), ShopWords(), policies.active_version()
    number = latest.number if latest else 0
    active_source = drafts.source_of(number)
    active, result = parse_policy(active_source), backtest(policy)
    conflict = base not in (None, number) and source != active_source
    return {
        "source": source,
        "replaces": number,
        "conflict": latest if conflict else None,
        "their_changes": changes_since(base or 0, active) if conflict else [],
        "changes": wording.changes(active, policy, known),
        "warnings": check_rules(policy, known),
        "no_limits": not policy.limits,
        "ignores_final_sale": _ignores_final_sale(policy),
        "backtest": result,
        "shifts": [
            (currency, OUTCOMES[outcome], amount)
            for currency, shift in result.shifts.items()
            for outcome, amount in shift.items()
        ],
        "past": [(each, OUTCOMES[each.was], OUTCOMES[each.now]) for each in result.changes],
        "names_products": any(rule.when.product for rule in policy.rules),
        "trial": TrialForm(label_suffix=""),
    }


def changes_since(number: int, policy: Policy) -> list[wording.Change]:
    return wording.changes(parse_policy(drafts.source_of(number)), policy, ShopWords())


def _ignores_final_sale(policy: Policy) -> bool:
    mentioned = any(rule.when.final_sale is not None for rule in policy.rules)
    return not mentioned and Product.objects.filter(final_sale=True).exists()


@dataclass(frozen=True)
class Tried:
    what: str
    currency: str
    decisions: dict[str, Decision]


class TrialForm(forms.Form):
    source = PolicyText(widget=forms.HiddenInput)
    order = fields.Line("Order number", required=True, max_length=200)
    reason = fields.OneOf("Reason", wording.VALUES["reason"])
    days = fields.Count("As if delivered", "days ago", help_text="Empty uses the real date.")

    def results(self) -> list[Tried]:
        """A refund of the whole order and of each item, under both policies. It changes nothing."""
        data = self.cleaned_data
        policy, order = parse_policy(data["source"]), get_order(data["order"])
        asked = [("The whole order", RefundRequest(data["reason"], everything=True))]
        lines = [line for line in balance_of(order).lines if line.quantity_left and line.paid_left]
        asked += [
            (f"1 × {line.name}", RefundRequest(data["reason"], lines=((line.id, 1),)))
            for line in lines[:MAX_ITEMS_TRIED]
        ]
        results = []
        for what, request in asked:
            now = preview(order, request)
            facts = now.facts
            if data["days"] is not None:
                facts = replace(facts, status="delivered", days_since_delivery=data["days"])
            both = {"Now": decide(facts, now.policy), "New": decide(facts, policy)}
            results.append(Tried(what, order.currency, both))
        return results
