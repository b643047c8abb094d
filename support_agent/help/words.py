"""The words of a question that say what it is about, and what else they may stand for."""

import re
import unicodedata
from itertools import pairwise
from string import ascii_lowercase

# It includes PostgreSQL's English stop words, which that database cannot search for.
_FILLER = """
a about above after again against all am an and any are as at be because been before being below
between both but by can did do does doing don down during each few for from further had has have
having he her here hers herself him himself his how i if in into is it its itself just me more most
my myself no nor not now of off on once only or other our ours ourselves out over own s same she
should so some such t than that the their theirs them themselves then there these they this those
through to too under until up very was we were what when where which while who whom why will with
you your yours yourself yourselves
d ll m re ve im ive id u ur r ya yall y cant cannot dont doesnt doesn didn isn isnt aren won wont
whats wheres hows thats could would may might must shall
hi hello hey hiya dear morning afternoon evening please pls plz thanks thank thx cheers regards
sorry ok okay yes yeah um hmm oh well lol guys folks team quick question questions wondering wonder
curious ask asking tell know let like want wanted wanna need needed looking trying try help
information info explain possible able actually really also still even ever usually normally
typically generally roughly exactly maybe anyone someone anything something anywhere way ways kind
kinds sort type types thing things stuff get gets getting got go goes going make give see find use
using take takes come comes put much many long one offer offers provide available option options
work works happen happens good best right sure item items product products order orders
"""
FILLER = frozenset(_FILLER.split())
# Words that shops and their customers use for the same thing, and that stemming does not join.
SYNONYMS = (
    ("ship", "shipping", "shipped", "ships", "shipment", "deliver", "delivered", "delivery"),
    ("ship", "shipping", "postage"),
    ("arrive", "arrives", "delivery"),
    ("cost", "costs", "price", "prices", "fee", "fees", "charge", "charges"),
    ("pay", "paying", "paid", "payment", "payments"),
    ("abroad", "overseas", "international", "internationally", "worldwide"),
    ("warranty", "guarantee"),
    ("parcel", "parcels", "package", "packages"),
    ("coupon", "coupons", "voucher", "vouchers", "promo", "discount", "discounts"),
    ("phone", "telephone", "call"),
    ("shop", "store"),
    ("clean", "wash"),
    ("colour", "color"),
    ("uk", "kingdom", "britain"),
)
# These ask for a time or a price, so each counts as a word that an answer has to have.
ASKED_FOR = {
    "how long": ("long", "time", "minute", "hour", "day", "week", "month", "year"),
    "how much": ("much", "cost", "price", "fee", "charge", "free"),
}
SHORTEST_MISTYPED, LONGEST_MISTYPED = 5, 15
VOWELS = "aeiou"


def split(text: str) -> list[str]:
    """In lower case, without accents or punctuation."""
    letters = unicodedata.normalize("NFKD", text).casefold()
    return re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c)))


def for_index(text: str) -> str:
    """An amount of money is found by a question about the price."""
    return " ".join(split(re.sub("[$€£¥₹]", " price ", text)))


def pairs(text: str) -> set[str]:
    return {" ".join(pair) for pair in pairwise(split(text))}


def meaningful(text: str) -> list[str]:
    found = [word for word in dict.fromkeys(split(text)) if word not in FILLER]
    return found and found + sorted(pairs(text) & ASKED_FOR.keys())


def with_synonyms(word: str) -> frozenset[str]:
    if word in ASKED_FOR:
        return frozenset(ASKED_FOR[word])
    return frozenset({word}.union(*(group for group in SYNONYMS if word in group)))


def corrections(word: str) -> set[str]:
    """What was meant, if two letters were swapped, or one was added or left out inside the word.

    A wrong letter counts only as a vowel of a long word: "parking" does not mean "packing".
    """
    if not (SHORTEST_MISTYPED <= len(word) <= LONGEST_MISTYPED and word.isalpha()):
        return set()
    found = set()
    for start, rest in ((word[:n], word[n:]) for n in range(1, len(word))):
        found |= {start + letter + rest for letter in ascii_lowercase}
        if len(rest) > 1:
            found.add(start + rest[1] + rest[0] + rest[2:])
        if len(word) > SHORTEST_MISTYPED and (len(rest) > 1 or rest == start[-1]):
            found.add(start + rest[1:])
        if len(word) > SHORTEST_MISTYPED + 1 and rest[0] in VOWELS:
            found |= {start + vowel + rest[1:] for vowel in VOWELS}
    return found - {word}
