"""Reading a message as the requests that it makes, one clause at a time."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from support_agent.llm.rules import classifier, phrases
from support_agent.llm.types import Json

# A message with more sentences or requests than these is left to a person.
MAX_SENTENCES = 60
MAX_REQUESTS = 3
MAX_SENTENCE = 500

QUESTIONS = ("track", "refund_status", "policy", "question")
CHANGES = ("cancel", "address", "exchange", "return", "lost", "problem")
FOR_STAFF = ("person", "billing", "repair", "edit_order", "withdraw")
REQUESTS = (*QUESTIONS, *CHANGES, *FOR_STAFF, "other")
ASKS_NOTHING = ("thanks", "greeting", "background", "keep")
# Labels that are served alike, so that doubt between them is no reason to ask.
ALIKE = (
    {"return", "problem"},
    {"track", "lost"},
    {"policy", "question"},
    {*FOR_STAFF},
    {*ASKS_NOTHING},
)
# How likely a label has to be. One that leads to an offer needs more than one that does not.
SURE, SURE_OF_CHANGE = 0.5, 0.7
# For a request to staff that follows another request in one sentence.
SURE_OF_SECOND = 0.8

IMPERATIVE = re.compile(r"\A(?:please |just )*(?:return|refund) ", re.I)
SENTENCE_BREAK = re.compile(r"(?<=[.!?;])(?<!\bno\.)\s+|\n", re.I)
CLAUSE_BREAK = re.compile(
    r",? (?:but|however|although|though|(?:and )?also|and|plus|so) |[,:] | [-–—] |"
    r" (?=except |apart from |other than )",
    re.I,
)


@dataclass
class Wish:
    """One request, with the words that bear on it. It is kept between turns as JSON."""

    intent: str
    # The words that asked for it, and then each answer to a question about it.
    said: list[str]
    # What the message reports as wrong, its other details, and what it says is not meant.
    faults: list[str] = field(default_factory=list)
    details: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    # "lost" or "problem", if the message reports one.
    reported: str = ""
    # Its `order_id` and `customer_id`, once they are known.
    order: Json | None = None
    # By line, the quantities that were given when we asked.
    units: dict[str, int] = field(default_factory=dict)

    @property
    def tiers(self) -> list[str]:
        """Where to look for what is meant. The first text that says so counts."""
        texts = [*reversed(self.said), " . ".join(self.faults), " . ".join(self.details)]
        return list(filter(None, texts))

    @property
    def words(self) -> str:
        return " . ".join(self.tiers)


@dataclass(frozen=True)
class Reading:
    wishes: list[Wish]
    # The label of every clause. It is "" where the classifier is unsure.
    labels: set[str]
    too_long: bool = False


def read(message: str) -> Reading:
    sentences = list(filter(None, map(phrases.tidy, SENTENCE_BREAK.split(message))))
    if len(sentences) > MAX_SENTENCES or any(len(each) > MAX_SENTENCE for each in sentences):
        return Reading([], set(), too_long=True)
    by_label: dict[str, list[str]] = {}
    for sentence in sentences:
        for label, text in _clauses(sentence):
            by_label.setdefault(label, []).append(text)
    wishes = list(_wishes(by_label))
    return Reading(wishes, set(by_label), too_long=len(wishes) > MAX_REQUESTS)


def label_of(likelihood: Mapping[str, float]) -> str:
    """The likeliest label, or "" if it is not likely enough."""
    label = max(likelihood, key=likelihood.__getitem__)
    alike = next((labels for labels in ALIKE if label in labels), {label})
    needed = SURE_OF_CHANGE if label in CHANGES else SURE
    return label if sum(likelihood[each] for each in alike) >= needed else ""


def _label(text: str) -> str:
    likelihood = classifier.probabilities(text)
    label, likeliest = label_of(likelihood), max(likelihood, key=likelihood.__getitem__)
    # A word such as "cracked", or a plain "Refund…", makes up for the classifier's doubt.
    reported = likeliest in ("problem", "lost") and phrases.reason_in(text)
    if reported or (likeliest == "return" and IMPERATIVE.search(text)):
        label = likeliest
    elif label == "problem" and phrases.NO_FAULT.search(text):
        label = "background"
    # The classifier weighs words, and one "don't" can be too light to turn a request round.
    declined = label in ("return", "cancel", "") and phrases.NO_REFUND.search(text)
    return "keep" if declined or phrases.EXCEPT.match(text) else label


def _clauses(sentence: str) -> list[tuple[str, str]]:
    """The sentence with its label, or its clauses if they say different things."""
    clauses: list[tuple[str, str]] = []
    for text in filter(None, CLAUSE_BREAK.split(sentence)):
        # A few words, such as "the socks", go on from the clause before them.
        label = _label(text) if _can_stand_alone(text) else "background"
        if clauses and clauses[-1][0] == "keep" and not label:
            # What follows "I love the lamp, but" is no part of the praise, whatever it is.
            clauses.append((label, text))
            continue
        is_reason = clauses and clauses[-1][0] in CHANGES and _may_be_reason(label, text)
        label = label if label in (*REQUESTS, "keep") and not is_reason else ""
        if clauses and (not label or clauses[-1][0] in (label, "")):
            before, words = clauses.pop()
            label, text = label or before, f"{words}, {text}"
        clauses.append((label, text))
    return clauses if len(clauses) > 1 else [(_label(sentence) or _only_label(clauses), sentence)]


def _only_label(clauses: list[tuple[str, str]]) -> str:
    return clauses[0][0] if clauses else ""


def _may_be_reason(label: str, text: str) -> bool:
    """After a request, "it doesn't match my table" gives its reason, and is no second one."""
    return label in FOR_STAFF and classifier.probabilities(text)[label] < SURE_OF_SECOND


def _can_stand_alone(text: str) -> bool:
    words = len(text.split())
    return words > 3 or (words > 1 and not phrases.DETERMINER.match(text))


def _wishes(by_label: Mapping[str, list[str]]) -> Iterator[Wish]:
    """Questions come first, since their answers need no yes."""
    asked = [label for label in by_label if label in REQUESTS]
    faults = [text for label in ("problem", "lost") for text in by_label.get(label, ())]
    reported = next((label for label in ("lost", "problem") if label in by_label), "")
    details = [text for label in ("background", "") for text in by_label.get(label, ())]
    if {"return", "exchange", *FOR_STAFF} & {*asked}:
        # The fault is the reason for that request, and no request of its own.
        asked = [label for label in asked if label not in ("problem", "lost")]
    elif "lost" in asked:
        covered = ("lost", "track") if "cancel" in asked else ("problem", "track")
        asked = [label for label in asked if label not in covered]
    # Beside a request, "it came on Monday" is part of the story and no question about a parcel.
    for label in ("track", "other"):
        if len(asked) > 1 and label in asked and not phrases.ASKS.search(" ".join(by_label[label])):
            asked.remove(label)
            details += by_label[label]
    for label in sorted(asked, key=lambda label: (label == "other", label not in QUESTIONS)):
        said, kept = [" . ".join(by_label[label])], by_label.get("keep", [])
        yield Wish(label, said, faults, details, kept, reported)
