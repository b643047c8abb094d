"""The active policy in words for a customer. Limits, approvals and risk rules stay out of it."""

from collections.abc import Iterator
from itertools import product

from orders import money, policies
from orders.actions.kinds.cancel_order import REFUND
from orders.policy.facts import Facts, Item
from orders.policy.format import Conditions, Policy, Rule
from orders.policy.terms import NOT_YET_SENT, apply_rules
from support_agent.help import terms, words

TITLE = "Returns policy"
MAX_RULES_TEXT = 800
MORE = "Other terms apply to some orders."
REASONS = {
    "wrong_item": "wrong item",
    "not_received": "not received",
    "changed_mind": "change of mind",
}


def text_for(query: str) -> str:
    """Empty if no policy is loaded, or if the one that is loaded does not match the log."""
    version, policy = policies.active_policy()
    if version is None or not policy.has_terms or policies.HOLD_ALL in policy.rules:
        return ""
    returning = [_window(policy), *_rules(policy, query), policy.returns.instructions]
    cancelling = [_cancelling(policy)]
    parts = cancelling + returning if terms.CANCELLING.search(query) else returning + cancelling
    return " ".join(_ended(part) for part in parts if part)


def _ended(sentence: str) -> str:
    sentence = sentence.strip()
    return f"{sentence}." if sentence[-1:].isalnum() else sentence


def _days(number: int) -> str:
    return f"{number} day{'' if number == 1 else 's'}"


def _window(policy: Policy) -> str:
    """A rule with no conditions comes before the policy's own window, and before later rules."""
    always = [rule for rule in policy.rules if rule.when == Conditions()]
    if next((rule.deny for rule in always if rule.deny is not None), False):
        return "As a rule, items cannot be returned or exchanged."
    windows = [*(rule.window_days for rule in always), policy.window_days]
    if (days := next((n for n in windows if n is not None), None)) is None:
        return "There is no general time limit for returning or exchanging an item."
    return f"You can return or exchange an item within {_days(days)} of delivery."


def _is_public(rule: Rule) -> bool:
    when = rule.when
    return not (when.risk or when.amount_over or (when.product and not rule.says))


def _rules(policy: Policy, query: str) -> list[str]:
    """In the policy's order. If they do not all fit, those with the query's words are kept."""
    stating = [rule for rule in policy.rules if any(_effects(rule)) and not _before_sending(rule)]
    public = [rule for rule in stating if _is_public(rule)]
    sentences = list(dict.fromkeys(rule.says or _worded(rule) for rule in public))
    asked, room, kept = set(words.meaningful(query)), MAX_RULES_TEXT, set()
    for sentence in sorted(sentences, key=lambda each: -len(asked & set(words.split(each)))):
        if len(sentence) <= room:
            room -= len(sentence)
            kept.add(sentence)
    more = len(kept) < len(sentences) or len(public) < len(stating)
    return [*(each for each in sentences if each in kept), *([MORE] if more else [])]


def _before_sending(rule: Rule) -> bool:
    """Such a rule is about cancelling, which `_cancelling` words."""
    unsent = rule.when.status and rule.when.status <= {*NOT_YET_SENT, "unpaid"}
    return bool(unsent) or rule.when.reason == frozenset({REFUND.reason})


def _effects(rule: Rule) -> Iterator[str]:
    if rule.deny:
        yield "no refund is given"
    if rule.window_days is not None:
        yield f"the window is {_days(rule.window_days)} from delivery"
    if rule.fee_percent:
        yield f"a fee of {rule.fee_percent.normalize():f}% applies"
    if fees := [money.with_code(n, currency) for currency, n in (rule.fee or {}).items() if n]:
        yield f"a fee of {' or '.join(fees)} applies"
    if rule.fee_percent == 0 and not (fees or rule.hold):
        yield "no percentage is deducted"
    if rule.include_shipping is False:
        yield "the original shipping is not refunded"


def _worded(rule: Rule) -> str:
    """For a rule that has no `says`. Its name is for staff."""
    when = rule.when
    reasons = {REASONS.get(reason, reason) for reason in when.reason or ()}
    named = {"{}": when.category, "{} customers": when.tier, "{} orders": when.status}
    named["the reason {}"] = frozenset(reasons)
    cases = [form.format(" or ".join(sorted(names))) for form, names in named.items() if names]
    if when.final_sale is not None:
        cases.append("final sale items" if when.final_sale else "items that are not final sale")
    return f"For {' and '.join(cases) or 'other returns'}, {' and '.join(_effects(rule))}."


def _cancelling(policy: Policy) -> str:
    """Ask the policy about an unsent order of each kind that its rules tell apart."""
    outcomes = set()
    for facts in _unsent_orders(policy):
        found = apply_rules(facts, policy)
        costs = found.fee or found.shipping < facts.shipping
        outcomes.add("denied" if found.denials else "costs" if costs else "free")
    if outcomes == {"free"}:
        return "You can cancel an order free of charge until it is sent."
    if outcomes == {"denied"}:
        return "You can ask to cancel an order until it is sent, but it may not be refunded."
    said = [rule.says for rule in policy.rules if _before_sending(rule) and _is_public(rule)]
    opening = "You can cancel an order until it is sent, but not every order is refunded in full."
    return " ".join([opening, *map(_ended, filter(None, said))])


def _unsent_orders(policy: Policy) -> Iterator[Facts]:
    for rule, final_sale in product((Rule("", "", Conditions()), *policy.rules), (False, True)):
        when = rule.when
        currency = next(iter(when.amount_over or rule.fee or policy.limits), "USD")
        value = (when.amount_over or {}).get(currency, 0) + 1000
        yield Facts(
            currency=currency,
            reason=REFUND.reason,
            status="cancelled",
            everything=True,
            items=(Item(min(when.category or [""]), final_sale, value, min(when.product or [""])),),
            shipping=1,
            tier=min(when.tier or [""]),
        )
