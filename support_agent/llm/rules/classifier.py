"""What one sentence asks for, by logistic regression over its words and runs of letters.

`training.py` makes the weights from the sentences in `examples/`. Using them needs no library.
"""

import gzip
import json
import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path

from support_agent.llm.types import Json

WEIGHTS = Path(__file__).with_name("weights.json.gz")
# Weights are stored as whole numbers, in tenths.
SCALE = 10
WORD = re.compile(r"[^\W_]+|\?")
LETTERS = (3, 4)


def features(sentence: str) -> set[str]:
    """Runs of letters let a mistyped word count for nearly as much as the right one."""
    plain = re.sub(r"\d+", "0", re.sub("['’]", "", sentence.casefold()))
    words = WORD.findall(plain)
    pairs = (f"{first} {second}" for first, second in pairwise(["^", *words, "$"]))
    return {*words, *pairs, *(run for word in words for run in _runs(f"<{word}>"))}


def _runs(word: str) -> Iterator[str]:
    return (f"#{word[at : at + n]}" for n in LETTERS for at in range(len(word) - n + 1))


def probabilities(sentence: str) -> dict[str, float]:
    """For each label, how likely it is."""
    model = load()
    known = [model["features"][each] for each in features(sentence) if each in model["features"]]
    length = math.sqrt(len(known)) or 1
    columns = zip(model["bias"], *known, strict=True)
    odds = [math.exp((bias + sum(weights) / length) / SCALE) for bias, *weights in columns]
    total = sum(odds)
    return {label: each / total for label, each in zip(model["labels"], odds, strict=True)}


@cache
def load() -> Json:
    model: Json = json.loads(gzip.decompress(WEIGHTS.read_bytes()))
    return model
