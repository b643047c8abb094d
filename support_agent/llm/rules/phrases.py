"""The English phrases that are read exactly: a yes, a no, a reason, an order's number."""

import re

from support_agent.llm.types import Json


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{source})\b", re.IGNORECASE)


_CLEAR_YES = (
    "yes|yeah|yep|yup|y|sure|confirm|confirmed|i confirm|i agree|agreed|go ahead|go for it|do it|"
    "please do|proceed|(?:that )?sounds (?:good|great|fine)|that works(?: for me)?"
)
# These may stand beside a yes. Alone, "that's fine" can as well mean "never mind".
_BESIDE_YES = (
    "please|thanks|thank you(?: very much| so much)?|fine|great|perfect|correct|"
    "(?:that'?s|that is|it'?s|that would be|that'd be) (?:fine|ok|okay|good|great|right|perfect|"
    "correct)|(?:refund|cancel|exchange|swap|replace|change) (?:it|them)|cancel (?:the|my) order"
)
_YES = f"{_CLEAR_YES}|ok|okay"
PLAIN_YES = re.compile(
    rf"(?=.{{1,120}}$)(?:(?:please|great|perfect|hi|hello)[ ,.!]+)?(?:{_YES})"
    rf"(?:[ ,.!]+(?:and )?(?:{_YES}|{_BESIDE_YES}))*[ .!]*",
    re.I,
)
PLAIN_NO = re.compile(
    r"(?:no|nope|cancel|stop|never ?mind)(?:[ ,]+(?:thanks|thank you))?[ .!]*", re.I
)
GREETING = re.compile(
    r"(?:hi|hello|hey|good (?:morning|afternoon|evening))(?: there)?[ .!?]*", re.I
)
THANKS = re.compile(
    r"(?:(?:great|ok|okay|perfect)[ ,!]+)?(?:thanks?|thank you)[\w ]{0,12}[.!]*", re.I
)
# The verbs with which a yes may name what it agrees to, and the tools that do each.
VERBS = {
    "refund": ("refund",),
    "cancel": ("cancel_order",),
    "change": ("change_address", "change_default_address"),
    **dict.fromkeys(("exchange", "swap", "replace"), ("exchange",)),
}

_NOT = (
    r"don'?t|do not|dont|never|no longer|(?<!can )(?<!could )not|no|without|won'?t|rather than|"
    r"instead of"
)
_FILLER = (
    r"(?:(?:want|need|wish|like|asking|looking|ask|going|interested|really|"
    r"to|for|in|a|an|any|the|my|it|you|be|get|issue|give|me) ){0,8}"
)
_REFUND = (
    r"refund(?:ed|ing)?|return(?:ed|ing)?|money back|sen[dt] (?:\w+ ){0,4}back|cancel(?:l?ed)?"
)
NO_REFUND = _pattern(rf"(?:{_NOT}) {_FILLER}(?:{_REFUND})")
NEGATED = re.compile(rf"\b(?:{_NOT}) {_FILLER}$", re.I)
MONEY_BACK = _pattern(r"refund\w*|money back|reimburs\w+")
ANOTHER_ONE = _pattern(
    r"exchang\w+|swap\w*|replac\w+|re-?(?:send|ship)|(?:send|ship) (?:me )?(?:a new|another)"
)
REPLACEMENT = _pattern(r"replac\w+|re-?(?:send|ship)|new one|another one|same")
STORE_CREDIT = _pattern(r"(?:store|shop|account) credit|credit note|voucher")
EXCEPT = _pattern(r"except|apart from|other than|not (?:the|my)")
DETERMINER = _pattern(
    r"the|my|your|our|this|that|these|those|an?|both|all|one|two|three|four|\d{1,3}"
)
EVERYTHING = _pattern(r"everything|(?:whole|entire|full) (?:order|purchase)|all of it|all items")
LATEST = _pattern(r"latest|newest|most recent(?:ly)?|(?:last|recent) (?:order|purchase|one)")
SHIPPING = _pattern(r"(?:the|and|plus|including|with|refund) (?:shipping|postage|delivery fee)")
# Money that is not the price of goods which come back.
AMENDS = _pattern(
    r"compensat\w+|partial|price (?:drop|match|adjust)\w*|the difference|goodwill|"
    r"(?:want|refund|give|like|need)(?: me| of| only| just){0,2} [$€£¥] ?\d+"
)
ASKS = re.compile(
    r"\?|\b(?:where|when|status|track\w*|eta|update|check|tell me|know|please|want|need|also|"
    r"cancel|delete|close|unsubscribe)\b",
    re.I,
)
MONEY = re.compile(r"[$€£¥] ?\d|\d ?(?:%|usd|eur|gbp|dollars?|euros?|pounds?)(?!\w)", re.I)
ORDER_NUMBER = re.compile(
    r"#(?=[\w-]{0,30}\d)\w[\w-]{0,49}|\b[A-Za-z]{1,4}-?\d{3,}\b|"
    r"(?<=[Oo]rder )(?=[\w-]{0,30}\d)[\w-]{1,50}"
)

NOT_THAT_ORDER = re.compile(
    r"\b(?:not|instead of|rather than) (?:order )?#?[\w-]{0,9}\d[\w-]*", re.I
)
OTHER_ORDER = _pattern(r"(?:other|another|different) (?:order|purchase|one)")
# "It is not damaged or broken" and "nothing is broken" report no fault.
NO_FAULT = re.compile(
    r"(?:\b(?:not|isnt|wasnt|nothing)|n't) (?:(?:is|was|even|really|actually|at all|been) ){0,2}"
    r"(?:(?:damaged|broken|faulty|defective|scratched|torn)(?:,| n?or|) ?){1,3}",
    re.I,
)
REASONS = {
    "not_received": _pattern(
        r"(?:never|not|hasn'?t|haven'?t|didn'?t) (?:yet |been |even )?"
        r"(?:arrived?|received?|came|come|delivered|got|showed up|turned up)|lost|stolen|"
        r"nothing (?:ever |has )?(?:came|come|arrived)|"
        r"(?:is|was|are|were|went|gone) missing(?! an? )|missing from"
    ),
    "wrong_item": _pattern(
        r"wrong (?:item|product|thing|one|model)|(?:sent|got|received) (?:me )?(?:the|a) wrong|"
        r"not what i ordered|not as described"
    ),
    "damaged": _pattern(
        r"(?:damaged?|crack(?:ed)?|smashed|shattered|crushed|dent(?:ed)?|torn|ripped|"
        r"scratched|chipped|stained|(?:arrived|came) (?:broken|in pieces))"
    ),
    "defective": _pattern(
        r"(?:defect(?:ive)?|faulty|broken|broke|leak\w*|malfunction\w*|dead)|"
        r"(?:doesn'?t|does not|don'?t|do not|won'?t|will not|not|stopp?ed) "
        r"(?:work|charg|(?:turn|switch|power)\w* on)\w*\b(?! (?:with|for|in) (?:my|me|our|us)\b)"
    ),
    "changed_mind": _pattern(
        r"changed my mind|(?:doesn'?t|does not|don'?t|do not|didn'?t) (?:fit|suit|like|need)|"
        r"(?:doesn'?t|don'?t|not) (?:work|go) (?:with|for|in) (?:my|me|our|us)|"
        r"too (?:big|small|large|tight|loose|long|short)"
    ),
}
# How many days back each phrase can reach.
PERIODS = {"yesterday": 2, "this week": 7, "last week": 14, "this month": 31, "last month": 62}
NUMBERS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
COUNT = rf"[0-9]{{1,3}}|{'|'.join(NUMBERS)}"
BARE_COUNT = re.compile(
    rf"(?:just |only |make it |number )?({COUNT})(?: of them)?(?:,? please)?[ .!]*", re.I
)


def tidy(text: str) -> str:
    return " ".join(text.replace("’", "'").split())


def is_yes_to(text: str, tool: str, arguments: Json) -> bool:
    """Whether it is a plain yes. "Ok, refund it" is none to an exchange, or to store credit."""
    tool = "store_credit" if arguments.get("to") == "store_credit" else tool
    verbs = VERBS.keys() & re.findall(r"\w+", text.casefold())
    return bool(PLAIN_YES.fullmatch(text)) and all(tool in VERBS[verb] for verb in verbs)


def may_be_goodbye(yes: str) -> bool:
    """True of "Ok, thanks", and not of "Yes, thanks"."""
    clear = _pattern("|".join([_CLEAR_YES, *VERBS])).search(yes)
    return "thank" in yes.casefold() and not clear


def wants(pattern: re.Pattern[str], text: str) -> bool:
    """Whether the text has the phrase, other than as in "not a refund"."""
    before = (text[max(match.start() - 80, 0) : match.start()] for match in pattern.finditer(text))
    return any(not NEGATED.search(words) for words in before)


def reason_in(text: str) -> str | None:
    text = NO_FAULT.sub("", text)
    return next((reason for reason, pattern in REASONS.items() if pattern.search(text)), None)


def days_back(text: str) -> int | None:
    return next((days for phrase, days in PERIODS.items() if phrase in text.lower()), None)


def count(word: str) -> int:
    return NUMBERS.get(word.lower()) or int(word)
