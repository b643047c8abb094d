"""Finding the passages that answer a question, or none."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from support_agent.help import index, policy_passage, terms, words
from support_agent.help.models import Passage

MAX_QUERY = 500
MAX_PASSAGES = 3
# A passage is good if it has this share of the question's words, weighted by their rarity.
GOOD_SHARE = 0.6
MAX_COMPARED = 20


@dataclass(frozen=True)
class Found:
    title: str
    text: str
    url: str | None
    source: Literal["article", "policy"]


@dataclass(frozen=True)
class Word:
    forms: frozenset[str]
    passages: frozenset[int]
    required: bool = False


def search(query: str) -> list[Found]:
    found = []
    if terms.asked_about(query):
        query = re.sub(r"(?i)\bpolicy\b", "", query)
        if text := policy_passage.text_for(query):
            found.append(Found(policy_passage.TITLE, text, None, "policy"))
    for passage in _good_passages(query) or _good_passages(_question_in(query)):
        found.append(Found(passage.title, passage.text, passage.article.url or None, "article"))
    return list(dict.fromkeys(found))[:MAX_PASSAGES]


def _question_in(message: str) -> str:
    """The clause before its last question mark, unless that says too little to stand alone."""
    *story, clause = re.split(r"[.,;!?]\s|\n", message.rpartition("?")[0])
    return clause if story and len(words.meaningful(clause)) > 1 else ""


def _good_passages(question: str) -> list[Passage]:
    if not ((wanted := words.meaningful(question)) and (total := Passage.objects.count())):
        return []
    # Synonyms count as one word.
    known = list(dict.fromkeys(filter(None, map(_look_up, wanted))))
    shares = _shares(known, total)
    good = [key for key, share in shares.items() if share >= GOOD_SHARE]
    for word in known:
        if word.required:
            good = [key for key in good if key in word.passages]
    if not good:
        return []
    ranks = index.ranks({form for word in known if word.passages for form in word.forms})
    good.sort(key=lambda key: (-shares[key], -ranks.get(key, 0), key))
    best = Passage.objects.select_related("article").defer("article__body")
    loaded, asked = best.in_bulk(good[:MAX_COMPARED]), words.pairs(question)
    # Among equals, one that is worded like the question comes first.
    return sorted(
        (loaded[key] for key in good if key in loaded),
        key=lambda passage: (-shares[passage.pk], -len(asked & words.pairs(passage.text))),
    )


def _look_up(word: str) -> Word | None:
    """A word that no passage has is tried as a typing mistake. None means mistyped filler."""
    forms = words.with_synonyms(word)
    if (passages := index.containing(forms)) or not (meant := words.corrections(word)):
        return Word(forms, frozenset(passages), required=word in words.ASKED_FOR)
    if meant & words.FILLER:
        return None
    meant = meant.union(*map(words.with_synonyms, meant))
    return Word(frozenset(meant), frozenset(index.containing(meant)))


def _shares(known: list[Word], total: int) -> dict[int, float]:
    """A word that no passage has weighs as much as the rarest, so it counts against them all."""
    weights = [1 + math.log(total / min(len(word.passages) or 1, total)) for word in known]
    shares: dict[int, float] = defaultdict(float)
    for word, weight in zip(known, weights, strict=True):
        for key in word.passages:
            shares[key] += weight / sum(weights)
    return {key: round(share, 6) for key, share in shares.items()}
