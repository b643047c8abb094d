"""What the rules say about one request, before any limit is applied."""

from dataclasses import dataclass, field

from orders import money
from orders.policy.facts import PHOTO_NOT_YET, PHOTO_SENT, Facts, Item
from orders.policy.format import EFFECTS, Conditions, Policy, Rule
from orders.policy.tables import comparable

NOT_YET_SENT = ("paid", "cancelled")


@dataclass(frozen=True)
class Reason:
    code: str
    # In words that staff can pass on to the customer.
    text: str


PHOTO_NEEDED = Reason(
    "photo_needed",
    "Please send a picture that shows the problem, and I will go on with this. If you cannot, ask "
    "for a person.",
)
NO_PHOTO = Reason("no_photo", "The policy asks for a picture, and none came, so a person decides.")
HAS_PHOTO = Reason("has_photo", "A picture has been sent, as the policy asks.")


@dataclass
class Terms:
    denials: list[Reason] = field(default_factory=list)
    holds: list[Reason] = field(default_factory=list)
    notes: list[Reason] = field(default_factory=list)
    fired: list[Rule] = field(default_factory=list)
    return_first: bool = False
    fee: int = 0
    shipping: int = 0
    # The customer has to be asked for a picture first.
    photo_needed: bool = False


def apply_rules(facts: Facts, policy: Policy) -> Terms:
    """Each item is judged on its own. For each effect, the first matching rule to set it wins."""
    terms = Terms()
    per_item = [_deciding_rules(facts, policy, item) for item in facts.items]
    # Shipping and goodwill have no category, so only rules that name none apply to them.
    general = _deciding_rules(facts, policy, None)
    judged = [*per_item, general] if facts.goodwill or not per_item else per_item
    if facts.difference:
        judged = [{"hold": rules["hold"]} for rules in judged if "hold" in rules]
        per_item = [{} for _ in per_item]
    for rules in judged:
        if not facts.difference:
            _judge_window(terms, facts, policy, rules.get("window_days"))
        if (rule := rules.get("deny")) and rule.deny:
            terms.denials.append(_reason(rule, "The returns policy does not allow this refund"))
        if (rule := rules.get("hold")) and rule.hold:
            terms.holds.append(_reason(rule, "A person has to approve this refund"))
    for rules in per_item:
        # Goods that never left the shop cannot come back.
        if (rule := rules.get("return_first")) and rule.return_first and _was_sent(facts):
            terms.return_first = True
            terms.notes.append(_reason(rule, "It is paid once the goods are back"))
    _judge_photo(terms, facts, [rules.get("photo") for rules in judged])
    _charge_fees(terms, facts, per_item)
    _judge_shipping(terms, facts, [rules.get("include_shipping") for rules in judged])
    deciding = [rule for rules in judged for rule in rules.values()]
    terms.fired = [rule for rule in policy.rules if rule in deciding]
    return terms


def _deciding_rules(facts: Facts, policy: Policy, item: Item | None) -> dict[str, Rule]:
    deciding: dict[str, Rule] = {}
    for rule in policy.rules:
        if _matches(rule.when, facts, item):
            for effect in EFFECTS:
                if getattr(rule, effect) is not None:
                    deciding.setdefault(effect, rule)
    return deciding


def _matches(when: Conditions, facts: Facts, item: Item | None) -> bool:
    words = [
        (when.category, item.category if item else ""),
        (when.product, item.product if item else ""),
        (when.reason, facts.reason),
        (when.tier, facts.tier),
        (when.status, facts.status),
        (when.risk, facts.risk),
    ]
    if any(wanted and comparable(word) not in wanted for wanted, word in words):
        return False
    if when.final_sale is not None and when.final_sale != bool(item and item.final_sale):
        return False
    if when.amount_over is None:
        return True
    # The order's earlier refunds count, so that splitting a request does not avoid the rule.
    threshold = when.amount_over.get(facts.currency)
    return threshold is not None and facts.order_refunded + facts.value > threshold


def _reason(rule: Rule, fallback: str) -> Reason:
    return Reason("rule", rule.says or f"{fallback} ({rule.name}).")


def _was_sent(facts: Facts) -> bool:
    dated = facts.days_since_delivery is not None
    return facts.status not in NOT_YET_SENT or dated or facts.shipped


def _judge_window(terms: Terms, facts: Facts, policy: Policy, rule: Rule | None) -> None:
    days = rule.window_days if rule else policy.window_days
    if days is None or not _was_sent(facts):
        return
    if (since := facts.days_since_delivery) is not None:
        arrival = f"was delivered {since} days ago"
    elif facts.days_since_shipment is not None and policy.delivery_days is not None:
        since = facts.days_since_shipment - policy.delivery_days
        arrival = f"counts as delivered {since} days ago"
        if since < 0 and facts.status != "delivered":
            terms.holds.append(Reason("on_its_way", "The parcel may still be on its way."))
    else:
        text = f"The order has no delivery date, so a person has to check the {days}-day window."
        terms.holds.append(Reason("no_delivery_date", text))
        return
    if since > days:
        text = f"The order {arrival}, and the window for a refund is {days} days."
        terms.denials.append(Reason("window", text))


def _judge_photo(terms: Terms, facts: Facts, rules: list[Rule | None]) -> None:
    # There is nothing to take a picture of before the goods are sent.
    if facts.after_action or not _was_sent(facts) or not any(r and r.photo for r in rules):
        return
    if facts.photo == PHOTO_SENT:
        terms.notes.append(HAS_PHOTO)
    elif facts.photo == PHOTO_NOT_YET:
        terms.photo_needed = True
    else:
        terms.holds.append(NO_PHOTO)


def _charge_fees(terms: Terms, facts: Facts, per_item: list[dict[str, Rule]]) -> None:
    fixed: dict[str, int] = {}
    for item, rules in zip(facts.items, per_item, strict=True):
        if (rule := rules.get("fee_percent")) and rule.fee_percent:
            # Rounded down: the odd cent goes to the customer.
            terms.fee += int(item.value * rule.fee_percent / 100)
            terms.notes.append(_reason(rule, f"A fee of {rule.fee_percent}% applies"))
        if (rule := rules.get("fee")) and rule.fee and (fee := rule.fee.get(facts.currency)):
            # Once for the request, however many of its items the rule covers.
            fixed[rule.name] = fee
            shown = money.with_code(fee, facts.currency)
            terms.notes.append(_reason(rule, f"A fee of {shown} applies"))
    terms.fee = min(terms.fee + sum(fixed.values()), sum(item.value for item in facts.items))


def _judge_shipping(terms: Terms, facts: Facts, rules: list[Rule | None]) -> None:
    including = [rule for rule in rules if rule and rule.include_shipping]
    excluding = [rule for rule in rules if rule and not rule.include_shipping]
    terms.shipping = facts.shipping
    if including:
        if facts.items and facts.spare_shipping:
            terms.shipping += facts.spare_shipping
            terms.notes.append(_reason(including[0], "Shipping is refunded too"))
    elif excluding and facts.shipping:
        reason = _reason(excluding[0], "Shipping is not refunded")
        if facts.everything and facts.items:
            terms.shipping = 0
            terms.notes.append(reason)
        else:
            terms.denials.append(reason)
