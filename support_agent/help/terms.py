"""Telling which sentences and questions are about the terms that the policy decides."""

import re

from support_agent.help import words


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b", re.IGNORECASE)


CANCELLING = _any_of(r"cancel\w*")
SUBJECT = _any_of(
    r"return\w*|refund\w*|exchang\w*|cancel\w*|restocking|swap\w*|money.back|final.sale",
    r"(?:send|sent|sending|ship|post|mail|bring|take|give)(?: \w+){0,3} back",
    r"chang\w+ (?:of|my|your|their) minds?|cooling.off|right (?:of|to) withdraw\w*",
)
SUBJECT_WORDS = (
    *("return", "returns", "refund", "refunds", "exchange", "exchanges", "cancel"),
    *("cancellation", "policy"),
)
_SERVICES = r"(?:newsletter|subscription|account|membership|e.?mail|mailing|alert)s?"
# The same words, used of something that is not an order.
OTHER_SENSES = _any_of(
    rf"cancel\w*(?: (?!order)\w+){{0,3}} {_SERVICES}",
    rf"{_SERVICES}(?: (?!order)\w+){{0,3}} cancel\w*",
    r"noise.cancel\w*|exchange rates?|currency exchange|(?:tax|vat) (?:refund|return)s?",
    r"returning customers?|return (?:your|my|a|all) (?:call|message)s?|in (?:return|exchange) for",
    r"returns? to (?:stock|the (?:\w+ )?(?:page|cart|checkout))",
)
_NUMBER = (
    r"(?:\d+|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen"
    r"|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred)"
)
_MONTH = r"(?:jan|feb|march|apr|may|june|july|aug|sep|oct|nov|dec)[a-z]*"
PERIOD = _any_of(
    rf"{_NUMBER}\)?\W{{0,3}}(?:(?:business|working|calendar|full|whole)\W)?"
    r"(?:minute|hour|hr|day|night|week|fortnight|month|year)s?",
    r"any ?time|time limit|same.day|days\W{1,3}\d+",
    rf"(?:until|by|before|through) (?:the )?(?:end of |\d+\w* (?:of )?)?{_MONTH}",
)
FEE = re.compile(
    r"[$€£¥₹%]|\b(?:USD|EUR|GBP|CAD|AUD|dollars?|euros?|per ?cent|fees?|costs?|deduct\w*|expense"
    r"|(?<!feel )(?<!toll.)free|(?:sur)?charge[sd]?|prepaid"
    r"|(?:you|we|customers?) (?:\w+ )?pays?)\b",
    re.IGNORECASE,
)
# How long the shop or a bank needs, as against how long the customer has.
WAITING = _any_of(
    r"takes?(?! (?:\w+ ){0,3}back)|show\w*|appears?|process\w*|issued?|credited|reach\w*",
    r"arrives?|please allow|paid (?:back|out)|see (?:it|the|your)",
    r"(?:get|receive) (?:my|your) refund|(?:be|are|is) (?:\w+ly )?refunded",
)
DEADLINE = _any_of(
    r"(?:can|may|must|should|to)(?: only| still)?(?: be)? "
    r"(?:return|exchang|cancel|sen[dt]|request)\w*",
    r"must|accept\w*|eligible|window|deadline|(?:you|customers) (?:have|get)|(?:have|has) to",
    r"(?:returned|requested|made|cancell?ed|exchanged|reported) (?:with)?in|no (?:refund|return)s",
    r"(?:of|from|after|since) (?:the |your )?(?:date of )?(?:deliver|purchas|order|dispatch)\w*",
    r"(?:of|from|after) (?:receiving|you receive) (?:your|the) order|can be refunded",
)
DELIVERY = _any_of(r"ship\w*|deliver\w*|postage|dispatch\w*")
WARRANTY = _any_of(r"warrant\w*|guarantee\w*|repair\w*")


def names_subject(text: str) -> bool:
    return bool(SUBJECT.search(OTHER_SENSES.sub(" ", text)))


def stated_in(sentence: str, context: str = "") -> str:
    """Return "window" or "fee" if the sentence states one for returning or cancelling, or "".

    `context` is what the sentence stands under: beneath "Returns", "You have 14 days" is a window.
    """
    period, fee = PERIOD.search(sentence), FEE.search(sentence)
    if not (period or fee):
        return ""
    deadline = DEADLINE.search(sentence)
    if not names_subject(sentence):
        if not names_subject(context) or WARRANTY.search(sentence) or OTHER_SENSES.search(sentence):
            return ""
        if DELIVERY.search(sentence) and not deadline and (not fee or DELIVERY.search(context)):
            return ""
    if period and (deadline or not WAITING.search(sentence)):
        return "window"
    return "fee" if fee else ""


def asked_about(question: str) -> bool:
    """Whether the question is about the terms. How long a refund takes to arrive is not one."""
    text = " ".join(map(_corrected, words.split(question)))
    if not names_subject(text):
        return False
    only_refund = not names_subject(re.sub(r"refund\w*|money back", "", text))
    waiting = only_refund and WAITING.search(text) and re.search(r"\b(how \w+|when)\b", text)
    return "policy" in text or not waiting or bool(FEE.search(text))


def _corrected(word: str) -> str:
    meant = words.corrections(word) if word not in SUBJECT_WORDS else ()
    return next((known for known in SUBJECT_WORDS if known in meant), word)
