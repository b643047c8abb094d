"""Valid policies made at random, in the layouts that people write them in."""

import json
from random import Random

from orders.actions import kinds
from orders.policy.format import ORDER_STATUSES, RISK_LEVELS
from orders.policy.shop import DAYS
from orders.refunds.quotes import REASONS

WORDS = ["Gift cards", "Möbel", "a,b", 'say "hi"', "<b>&amp;", "家具", "", "back\\slash", "x.y"]
TEXTS = [*filter(None, WORDS), "Two\nlines", "  padded ", "tab\there", "esc\x1b", "'''", "# no"]


def random_policy(seed):
    random = Random(seed)
    currencies = random.sample(["USD", "EUR", "JPY", "KWD"], random.randint(0, 3))

    def some(**values):
        return {key: value for key, value in values.items() if random.random() < 0.5}

    def text(choices=TEXTS):
        return json.dumps(random.choice(choices), ensure_ascii=False)

    def words(choices):
        several = json.dumps(random.sample(list(choices), random.randint(1, 3)), ensure_ascii=False)
        return random.choice([several, text(choices)])

    def amount(currency):
        return text(["0", "150", "7"] if currency == "JPY" else ["0", "150", "7.5", "19.90"])

    def amounts():
        return {currency: amount(currency) for currency in currencies or ["USD"]}

    def flag():
        return random.choice(["true", "false"])

    def number(least=0):
        return random.choice([least, 7, 36500])

    def rule(place):
        when = some(category=words(WORDS), product=words(WORDS), tier=words(WORDS))
        when |= some(reason=words([reason.upper() for reason in REASONS]), risk=words(RISK_LEVELS))
        when |= some(status=words(ORDER_STATUSES), final_sale=flag(), amount_over=amounts())
        effects = some(deny=flag(), hold=flag(), return_first=flag(), photo=flag(), fee=amounts())
        effects |= some(window_days=number(), include_shipping=flag())
        effects |= some(fee_percent=random.choice(["0", "10", "12.5", "1e1", "33.333333333333"]))
        name = json.dumps(f"{random.choice(WORDS)} {place}")
        return {"name": name, **some(says=text(), when=when), **(effects or {"hold": "true"})}

    optional = ("automatic_per_day", "automatic_per_customer", "goodwill", "waived")
    limits = {
        currency: {"automatic": amount(currency)}
        | some(**{key: amount(currency) for key in (*optional, "two_approvers_above")})
        for currency in currencies
    }
    hours = some(**{day: text(["9:00-17:00", "00:00–12:00, 13:30 - 24:00"]) for day in DAYS})
    tables = {"limits": limits} | some(
        approvals=some(allow_self=flag(), expire_days=number(1), duplicate_hours=number()),
        returns=some(instructions=text()),
        actions=some(**{kind: {"automatic": flag()} for kind in kinds.NAMES}),
        replies=some(email=text(["review", "automatic"])),
        shop=some(name=text(WORDS), colour='"#aa00ff"', answer_hours=number(1), hours=hours)
        | some(closed="[2027-12-25, 2027-01-01]"),
    )
    layout = random.choice([_inline_lines, _dotted_lines, _headed_lines])
    lines = ["# Ours", *layout(some(window_days=number(), delivery_days=number()) | tables)]
    for place in range(random.randint(0, 3)):
        lines += ["[[rules]]", *random.choice([_inline_lines, _dotted_lines])(rule(place))]
    return "\n".join(lines)


def _inline_lines(table):
    return [
        f"{key} = {{ {', '.join(_inline_lines(value))} }}"
        if isinstance(value, dict)
        else f"{key} = {value}"
        for key, value in table.items()
    ]


def _dotted_lines(table, prefix=""):
    lines = []
    for key, value in table.items():
        nested = isinstance(value, dict)
        lines += _dotted_lines(value, f"{prefix}{key}.") if nested else [f"{prefix}{key} = {value}"]
    return lines


def _headed_lines(table, prefix=""):
    lines = [f"{key} = {value}" for key, value in table.items() if not isinstance(value, dict)]
    for key, value in table.items():
        if isinstance(value, dict):
            lines += ["", f"[{prefix}{key}]", *_headed_lines(value, f"{prefix}{key}.")]
    return lines
