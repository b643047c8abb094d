"""Which of an order's lines some words name, and how many units of each."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from support_agent.llm.rules import phrases
from support_agent.llm.types import Json

# How many lines have their names compared with a message for typing mistakes.
MAX_COMPARED = 20
# Words that say nothing about which item is meant.
STOP_WORDS = {"the", "and", "for", "with", "back"}
# What any purchase, or a request about one, may be called. Other nouns may name another item.
GENERAL = """order purchase parcel package shipment delivery box item product article goods thing
    one refund return reimbursement compensation rebate money payment credit card account exchange
    swap replacement cancellation size colour color mind mistake accident problem issue help way
    moment day week month shipping postage label address status tracking number you please
    """.split()  # noqa: SIM905
# A noun phrase ends before one of these.
_ENDS = (
    r"i|is|was|are|were|has|have|it|that|which|from|for|on|in|to|of|and|but|because|as|with|ago|"
    r"last (?:week|month|night|year|\w+day)|yesterday|today|at|by|"
    r"me|mine|them|this|these|all|everything|both|now|asap|pls|instead|before|if|so|what|some\w*"
)
_WORDS = rf"(?: (?!(?:{_ENDS})\b)[\w'#/-]+)"
_VERBS = r"return|refund|cancel(?:l?ing)?|exchange|swap|replace|stop"
OBJECT = re.compile(rf"\b(?:{_VERBS})(?: this| these)?{_WORDS}{{1,4}}", re.I)
THING = re.compile(
    rf"\b(?:the|my|our|this|these|those|an?|some|two|three|four){_WORDS}{{1,3}}|{OBJECT.pattern}",
    re.I,
)
# After one of these, a name goes on to its size, colour or fittings.
NAME_ENDS = re.compile(r" [-–/|] |[,(.:]| (?:with|for|in|by) | \d+(?![\w])", re.I)
# Not the "all" of "it is all scratched" or of "at all".
ALL_UNITS = re.compile(
    rf"\b(?:both|everything|them all|(?<!at )all(?= (?:of|the|my|{phrases.COUNT}|\w+s)\b)|^all$)\b",
    re.I,
)


def named(text: str, lines: Sequence[Json]) -> tuple[list[Json], bool]:
    """The lines that the text names, and whether its words fit several of them alike."""
    if numbered := re.findall(r"\bline (\S+?)[.,]?(?: |$)", text, re.I):
        return [line for line in lines if line["line_id"] in numbered], False
    words, folded = stems(text), text.casefold()
    words |= _mistyped(words, lines[:MAX_COMPARED])
    matches = [(line, got) for line in lines if (got := _words_naming(line, folded, words))]
    # "Desk lamp" is meant rather than "Desk" when both of its words are there.
    kinds = {got for _, got in matches}
    widest = {got for got in kinds if not any(got < other for other in kinds)}
    best = [line for line, got in matches if got in widest]
    return best, len(widest) < len(best)


def _mistyped(words: set[str], lines: Sequence[Json]) -> set[str]:
    """The long words of the lines' names that these words nearly are."""
    names = {stem for line in lines for stem in stems(line["name"]) if len(stem) > 6}
    return {name for name in names - words if get_close_matches(name, words, 1, 0.9)}


def _words_naming(line: Json, text: str, words: set[str]) -> frozenset[str]:
    """Empty if the words only touch its name, as "wireless mouse" does "Wireless headphones"."""
    name = line["name"].casefold()
    if not name.isascii() and name in text:
        return frozenset({name, *stems(name)})
    got, noun = stems(name) & words, _stem_list(NAME_ENDS.split(name)[0])[-1:]
    if len(got) < 2 and got.isdisjoint(noun):
        return frozenset()
    return frozenset(got | stems(" ".join(line.get("options", {}).values())) & words)


def unknown_things(text: str, lines: Sequence[Json]) -> list[str]:
    """Phrases such as "the blender", which name none of the lines and nothing general."""
    return [
        match[0]
        for match in THING.finditer(text)
        if _is_particular(match[0].split()[1:]) and not named(match[0], lines)[0]
    ]


def unknown_objects(text: str, lines: Sequence[Json]) -> list[str]:
    """Those that directly follow a verb, as in "cancel my newsletter"."""
    return [thing for match in OBJECT.finditer(text) for thing in unknown_things(match[0], lines)]


def _is_particular(words: list[str]) -> bool:
    nouns = [word for word in words if not phrases.DETERMINER.fullmatch(word)]
    return bool(nouns) and not any(map(_is_general, nouns))


def _is_general(word: str) -> bool:
    word = word.casefold().removesuffix("'s")
    return (
        len(word) < 3
        or any(map(str.isdigit, word))
        or bool(get_close_matches(word, GENERAL, 1, 0.8))
    )


def also_listed(text: str, lines: Sequence[Json]) -> list[str]:
    """Of "the jacket and the boots", the things that are not among these lines."""
    _, *parts = (part.strip(" .!?") for part in re.split(r", | and ", text))
    listed = [part for part in parts if re.match("(?:the|my) ", part, re.I)]
    return [part for part in listed if unknown_things(part, lines) == [part]]


def quantity_in(text: str, line: Json) -> int | None:
    name = stems(line["name"])
    counts = rf"(?<![\w#-])({phrases.COUNT}) ?x? (?=((?:(?!(?:and|for) )\S{{1,40}}(?: |$)){{1,4}}))"
    for match in re.finditer(counts, text, re.I):
        # In "Day pack 20 litre" the number is part of the name.
        if name & stems(match[2]) and match[1] not in line["name"]:
            return phrases.count(match[1])
    return None


def stems(text: str) -> set[str]:
    return set(_stem_list(text))


def _stem_list(text: str) -> list[str]:
    words = (w for w in re.findall(r"[^\W\d_]{3,}", text.casefold()) if w not in STOP_WORDS)
    return [re.sub(r"(?<=..)(?:es|(?<!s)s|e|ies|y)$", "", word) for word in words]
