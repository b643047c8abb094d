"""Finding rules that are valid but can never apply. These are warnings, and refuse nothing."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from orders.policy.format import EFFECTS, Conditions, Policy, Rule
from orders.policy.tables import comparable
from orders.policy.wording import SUBJECTS, VALUES, Known, effect_in_words

# The conditions whose values are the shop's own, and how to say that one is not.
MISSING = {
    "category": "No product or order has the category",
    "product": "The catalogue has no product with the id",
    "tier": "No customer has the tier",
}
MAX_NAMED = 5
# Every value that each condition can meet. An unpaid order is refused before any rule is read.
POSSIBLE: dict[str, frozenset[object]] = {
    "final_sale": frozenset({True, False}),
    **{kind: frozenset(values) - {"unpaid"} for kind, values in VALUES.items()},
}
NOTHING = "so the rule matches nothing"


@dataclass(frozen=True)
class RuleWarning:
    rule: str
    text: str

    def __str__(self) -> str:
        return f"Rule “{self.rule}”: {self.text}"


def check_rules(policy: Policy, known: Known) -> list[RuleWarning]:
    return [
        RuleWarning(rule.name, text)
        for place, rule in enumerate(policy.rules)
        for text in chain(
            _unknown_words(rule.when, known),
            _contradictions(rule.when, known),
            _shadows(rule, policy.rules[:place]),
        )
    ]


def _unknown_words(when: Conditions, known: Known) -> Iterator[str]:
    for kind, missing in MISSING.items():
        words = getattr(when, kind) or ()
        # An empty word matches whatever has no category, product or tier.
        if unknown := sorted(word for word in words if word and word not in known.names(kind)):
            names = known.names(kind)
            result = f", {NOTHING}" if len(unknown) == len(words) else ""
            close = difflib.get_close_matches(unknown[0], names, n=1)
            hint = f" Did you mean “{names[close[0]]}”?" if close else ""
            yield f"{missing} {_listed(unknown, 'or')}{result}.{hint}"


def _listed(words: Sequence[str], joiner: str) -> str:
    more = [f"{len(words) - MAX_NAMED:,} more"] if len(words) > MAX_NAMED else []
    return f" {joiner} ".join([*(f"“{word}”" for word in words[:MAX_NAMED]), *more])


def _contradictions(when: Conditions, known: Known) -> Iterator[str]:
    if when.status == frozenset({"unpaid"}):
        yield f"An unpaid order is never refunded, {NOTHING}."
    if when.amount_over == {}:
        yield f"Its amount is given in no currency, {NOTHING}."
    if not (items := [item for key in when.product or () if (item := known.product(key))]):
        return
    if when.category:
        items = [item for item in items if comparable(item.category) in when.category]
    if not items:
        yield f"The catalogue has none of its products in its categories, {NOTHING}."
    elif when.final_sale is False and all(item.final_sale for item in items):
        yield f"It leaves out final sale items, and its products are all final sale, {NOTHING}."


def _shadows(rule: Rule, earlier: Sequence[Rule]) -> Iterator[str]:
    """The first matching rule to set an effect wins, so a later one may never have its turn."""
    rivals = [other for other in earlier if _competes(other.when, rule.when)]
    effects = [effect for effect in EFFECTS if getattr(rule, effect) is not None]
    lost: dict[str, list[str]] = {}
    for effect in effects:
        setting = [other for other in rivals if getattr(other, effect) is not None]
        if _covered(rule.when, [other.when for other in setting], (*SUBJECTS, "final_sale")):
            lost[effect] = [other.name for other in setting]
    if lost:
        names = list(dict.fromkeys(chain.from_iterable(lost.values())))
        parts = _listed([effect_in_words(rule, effect) for effect in lost], "and")
        what = "It never applies" if len(lost) == len(effects) else f"It never gets to {parts}"
        yield f"{what}, because that is always decided first by {_listed(names, 'and')}."


def _competes(earlier: Conditions, later: Conditions) -> bool:
    """Whether the earlier meets some of the later's requests, and at every amount that it does."""
    for kind in (*SUBJECTS, "final_sale"):
        first, second = _wanted(earlier, kind), _wanted(later, kind)
        if first is not None and second is not None and first.isdisjoint(second):
            return False
    if earlier.amount_over is None:
        return True
    return later.amount_over is not None and all(
        currency in earlier.amount_over and earlier.amount_over[currency] <= amount
        for currency, amount in later.amount_over.items()
    )


def _wanted(when: Conditions, kind: str) -> frozenset[object] | None:
    value = getattr(when, kind)
    return frozenset({value}) if isinstance(value, bool) else value


def _covered(when: Conditions, others: Sequence[Conditions], kinds: Sequence[str]) -> bool:
    """Whether every request that meets `when` meets one of `others`, judged by these conditions."""
    if not (others and kinds):
        return bool(others)
    # None stands for a category, product or tier that no rule names.
    values = _wanted(when, kinds[0]) or POSSIBLE.get(kinds[0], frozenset({None}))
    accepted = [_wanted(other, kinds[0]) for other in others]
    groups = {
        tuple(n for n, wanted in enumerate(accepted) if wanted is None or value in wanted)
        for value in values
    }
    return all(_covered(when, [others[n] for n in group], kinds[1:]) for group in groups)
