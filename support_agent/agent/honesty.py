"""Checking a reply against the ledger and the tools' results, before anyone is shown it."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import combinations

from support_agent.agent import amounts, claims, evidence
from support_agent.agent.amounts import Amount
from support_agent.agent.claim_forms import word
from support_agent.agent.claim_table import ANY, WORDINGS
from support_agent.agent.claims import Claim, Clause
from support_agent.agent.evidence import MONEY_KINDS, Fact, Ledger
from support_agent.llm.types import Request, is_persons

_AGREED = ("processing", "awaiting_return", "awaiting_payment")
_OPEN = ("needs_approval", *_AGREED)
_PROMISED = ("succeeded", "partially_failed", *_AGREED)
# For each stage: the statuses that make the claim true, and the words for the error.
NEEDS = {
    "done": (("succeeded",), "that has gone through"),
    "promised": (_PROMISED, "that is approved or on its way"),
    "waiting": (_OPEN, "that is still waiting"),
    "requested": ((*_PROMISED, *_OPEN, "failed", "rejected", "canceled"), "that was asked for"),
}
# Words that show the reply is repeating an amount which the customer asked for.
CUSTOMER_ASKED = re.compile(
    r"\byou(?:'d| would|'re| are|'ve)? (?:like|want|ask|request|mention|expect|said)|"
    r"\b(?:pid|solicit|mencion)\w+|您(?:要求|提到|申请|想)"
)
EVERY = re.compile(
    r"\b(?:both|(?:all|two|three)(?: of)?(?: your| the)? (?:refunds|orders|requests)|ambos)\b|两笔"
)
EARLIER = re.compile(
    r"earlier|previous|already|before|\blast\b|\bago\b|\bon (?:the )?(?:\d|\w+ \d)|anterior|之前"
)
# What each kind of request is called when a reply says that it was withdrawn.
REQUEST_NAMES = {
    **{
        kind: re.compile(word(wording.nouns))
        for subject, wording in WORDINGS.items()
        for kind in wording.kinds or [subject]
        if wording.verbs and wording.nouns and kind != "withdraw"
    },
    **dict.fromkeys(MONEY_KINDS, re.compile(word("refund|credit|reembolso|退款"))),
}
MAX_PROBLEMS = 5
MAX_SUMMED = 12


def problems_in(reply: str, request: Request, ledger: Ledger) -> list[str]:
    """List the reply's claims and amounts that neither the ledger nor a tool supports."""
    clauses = [clause for clause in claims.read(reply) if clause.claims or clause.amounts]
    if not clauses:
        return []
    facts = evidence.facts(request.messages, ledger)
    orders = {*evidence.shown_in(request.messages, evidence.ORDER_ID), *(f.order_id for f in facts)}
    problems = [
        _problem(claim, clause)
        for clause in clauses
        for claim in clause.claims
        if not _claim_is_true(claim, clause, facts, orders)
    ]
    problems += [
        f"The amount {amount.text} is in neither the ledger nor a tool's result."
        for amount in _unsupported_amounts(clauses, facts, request)
    ]
    return list(dict.fromkeys(problems))[:MAX_PROBLEMS]


def _problem(claim: Claim, clause: Clause) -> str:
    # A state, such as an address, is either so or not. It has no stage to name.
    stage = NEEDS[claim.stage][1] if len(claim.wording.patterns) > 1 else "on record"
    return f"No {claim.wording.name} {stage} bears out “{clause.text[:200].rstrip('.')}”."


def _claim_is_true(claim: Claim, clause: Clause, facts: Sequence[Fact], orders: set[str]) -> bool:
    if ANY in claim.kinds:
        # With nothing asked for, it may be about a shop's own tool, which keeps no ledger.
        statuses = {fact.status for fact in facts if fact.here}
        return not statuses or not statuses.isdisjoint(NEEDS[claim.stage][0])
    named = {order for order in orders if _mentions_order(clause.text, order)}
    meant = [fact for fact in _facts_meant(claim, clause, facts) if _has_details(fact, claim)]
    if named:
        meant = [fact for fact in meant if fact.order_id in (*named, "")]
    good = [fact for fact in meant if fact.status in NEEDS[claim.stage][0]]
    others = [fact for fact in meant if fact.status not in NEEDS[claim.stage][0]]
    if not (clause.amounts or EARLIER.search(clause.text)):
        # While a new request waits, "it has been changed" is about that and not about an old one.
        waiting = {fact.order_id for fact in others if fact.here and fact.status in _OPEN}
        good = [f for f in good if f.here or not (waiting and f.order_id in (*waiting, ""))]
    covered = {fact.order_id for fact in good}
    if not good or (named - covered and "" not in covered):
        return False
    if EVERY.search(clause.text) and any(fact.here for fact in others):
        return False
    if not (claim.wording.money and clause.amounts):
        return True
    stated = {value for amount in clause.amounts for value in amount.values}
    right = _with_sums(_money_in(good))
    if stated & set(_money_in(others)) - right:
        return False
    return bool(right & _with_sums(sorted(stated)))


def _facts_meant(claim: Claim, clause: Clause, facts: Sequence[Fact]) -> list[Fact]:
    meant = [fact for fact in facts if fact.kind in claim.kinds and (fact.here or not claim.own)]
    if claim.subject != "withdraw":
        return meant
    # Having withdrawn a refund does not bear out "I have withdrawn the exchange".
    kinds = {kind for kind, words in REQUEST_NAMES.items() if words.search(clause.text)}
    ids = {fact.id for fact in facts if fact.kind in kinds}
    return [fact for fact in meant if fact.id in ids] if kinds else meant


def _has_details(fact: Fact, claim: Claim) -> bool:
    """A fact with no outcome, as after an erasure, cannot contradict any."""
    if not (claim.details and fact.outcome):
        return True
    words = set(re.findall(r"[\w']+", amounts.normalise(fact.outcome)))
    return any(words.issuperset(detail.split()) for detail in claim.details)


def _money_in(facts: Sequence[Fact]) -> list[Decimal]:
    return [fact.amount for fact in facts if fact.kind in MONEY_KINDS and fact.amount is not None]


def _mentions_order(text: str, order_id: str) -> bool:
    number = order_id.lower().lstrip("#")
    # A very short id cannot be told from a count.
    pattern = rf"(?<![a-z0-9$.-]){re.escape(number)}(?![a-z0-9-]|[.,]\d)"
    return len(number) > 2 and bool(re.search(pattern, text))


def _unsupported_amounts(
    clauses: Sequence[Clause], facts: Sequence[Fact], request: Request
) -> Iterator[Amount]:
    history = request.messages
    currencies = {*evidence.shown_in(history, evidence.CURRENCY), *(f.currency for f in facts)}
    currencies.discard("")
    stated = {value for clause in clauses for amount in clause.amounts for value in amount.values}
    refunded = _money_in(facts)
    known = {Decimal(0), *_with_sums(refunded), *(abs(f.amount) for f in facts if f.amount)}
    known.update(evidence.amounts_in(history), amounts.values_in(request.instructions))
    # What is left of an order, or of a line, after a refund.
    known |= {value - amount for value in known for amount in refunded[-MAX_SUMMED:]}
    known |= evidence.price_differences(history)
    known |= _with_sums(sorted(stated & known))
    said = (message.text for message in history if is_persons(message))
    asked = {value for text in said for value in amounts.values_in(text)}
    for clause in clauses:
        # "I cannot refund the $500" only repeats what was asked for.
        repeats = clause.negated or CUSTOMER_ASKED.search(clause.text)
        for amount in clause.amounts:
            foreign = currencies and amount.currencies and not currencies & amount.currencies
            supported = amount.values & known and not foreign
            if not supported and not (repeats and amount.values & asked):
                yield amount


def _with_sums(values: Sequence[Decimal]) -> set[Decimal]:
    latest = values[-MAX_SUMMED:]
    groups = [values, *combinations(latest, 2), *combinations(latest, 3)]
    return {*values, *(sum(group, Decimal(0)) for group in groups if group)}
