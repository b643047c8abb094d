"""Finding the passages that answer a question, or none."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from support_agent.help import index, policy_passage, terms, words
from support_agent.help.models import Passage

MAX_QUERY = 500
MAX_PASSAGES = 3
# A passage is good if it has this share of the question's words, weighted by their rarity.
GOOD_SHARE = 0.6
MAX_RANKED = 200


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


def search(query: str) -> list[Found]:
    found = []
    wanted = words.meaningful(query)
    if terms.asked_about(query):
        wanted = [word for word in wanted if word != "policy"]
        if text := policy_passage.text_for(query):
            found.append(Found(policy_passage.TITLE, text, None, "policy"))
    for passage in _good_passages(wanted):
        found.append(Found(passage.title, passage.text, passage.article.url or None, "article"))
    return list(dict.fromkeys(found))[:MAX_PASSAGES]


def _good_passages(wanted: list[str]) -> list[Passage]:
    if not (wanted and (total := Passage.objects.count())):
        return []
    # Two words that are found in the same passages by the same forms count once.
    known = list(dict.fromkeys(filter(None, map(_look_up, wanted))))
    shares = _shares(known, total)
    good = [key for key, share in Counter(shares).most_common(MAX_RANKED) if share >= GOOD_SHARE]
    if not good:
        return []
    ranks = index.ranks({form for word in known if word.passages for form in word.forms}, good)
    good.sort(key=lambda key: (-round(shares[key], 6), -ranks.get(key, 0), key))
    best = Passage.objects.select_related("article").in_bulk(good[:MAX_PASSAGES])
    return [best[key] for key in good if key in best]


def _look_up(word: str) -> Word | None:
    """A word that no passage has is tried as a typing mistake. None means mistyped filler."""
    forms = words.with_synonyms(word)
    if (passages := index.containing(forms)) or not (meant := words.corrections(word)):
        return Word(forms, frozenset(passages))
    if meant & words.FILLER:
        return None
    meant = meant.union(*map(words.with_synonyms, meant))
    return Word(frozenset(meant), frozenset(index.containing(meant)))


def _shares(known: list[Word], total: int) -> dict[int, float]:
    """A word that no passage has weighs as much as the rarest, so it counts against them all."""
    weights = [1 + math.log(total / min(len(word.passages) or 1, total)) for word in known]
    shares: dict[int, float] = defaultdict(float)
    for word, weight in zip(known, weights, strict=True):
        for key in sorted(word.passages):
            shares[key] += weight / sum(weights)
    return shares
