"""Reading a message in the light of the question or the offer that came before it."""

import re
from dataclasses import replace

from support_agent.llm.rules import addresses, phrases, reading
from support_agent.llm.rules.reading import CHANGES, QUESTIONS, Reading, Wish
from support_agent.llm.rules.turn import Turn

# An answer to a question of ours is seldom longer than this many words.
SHORT = 6
MAX_ADDRESS_TEXT = 1000
ALSO = re.compile(r"\b(?:also|as well)\b|\btoo[.!]?$|^and\b", re.I)
NO_BUT = re.compile(r"\Ano\b[,.!]+ (?=\w)", re.I)


def read(turn: Turn) -> Reading:
    """After an offer, "No, the lamp" is a correction, and its "no" would mislead the classifier."""
    text = turn.question.text
    return reading.read(NO_BUT.sub("", text) if "offered" in turn.memory else text)


def wishes_in(turn: Turn, text: str, read: Reading) -> list[Wish]:
    """The requests to serve now. One of them may be the open one, with this message's answer."""
    whole = turn.question.text[:MAX_ADDRESS_TEXT]
    # An address runs across commas and lines, so it is read from the whole message.
    wishes = [replace(w, said=[whole]) if w.intent == "address" else w for w in read.wishes]
    if not (remembered := turn.memory.get("wish")):
        return wishes
    wish = Wish(**remembered)
    if turn.memory.get("menu"):
        return _chosen_from_menu(wish, _choice(turn, text), wishes)
    if answered := _answered_by_number(turn, text, wish):
        return [answered]
    if wish.intent.endswith("address") and addresses.written_in(whole):
        return [replace(wish, said=[*wish.said, whole])]
    if "offered" in turn.memory and ALSO.search(text) and "keep" not in read.labels:
        # A further request leaves the offer unanswered, so it is made again first.
        turn.asked_again = True
        return [wish, *(wishes or [Wish(wish.intent, [text[: reading.MAX_SENTENCE]])])]
    return _answer_or_new_request(turn, text, read, wish, wishes)


def _choice(turn: Turn, text: str) -> str:
    choices, number = turn.memory.get("choices", []), phrases.BARE_COUNT.fullmatch(text)
    position = phrases.count(number[1]) if number else 0
    return choices[position - 1] if 0 < position <= len(choices) else ""


def _answered_by_number(turn: Turn, text: str, wish: Wish) -> Wish | None:
    if choice := _choice(turn, text):
        return replace(wish, said=[*wish.said, choice])
    number, line = phrases.BARE_COUNT.fullmatch(text), turn.memory.get("counting")
    offered = turn.memory.get("offered", {}).get("lines", [])
    if number and (line or len(offered) == 1) and (quantity := phrases.count(number[1])):
        return replace(wish, units={**wish.units, line or offered[0]["line_id"]: quantity})
    return None


def passes_over_offer(turn: Turn, read: Reading) -> bool:
    """Whether the message only asks a question or says thanks, while an offer is open."""
    asks = bool(read.wishes) and all(wish.intent in QUESTIONS for wish in read.wishes)
    is_open = "offered" in turn.memory and bool(turn.memory.get("wish"))
    return is_open and (asks or read.labels == {"thanks"})


def _answer_or_new_request(
    turn: Turn, text: str, read: Reading, wish: Wish, wishes: list[Wish]
) -> list[Wish]:
    new = [each for each in wishes if _changes_subject(each, wish, text)]
    # "I would rather have a replacement" is about the item that was just spoken of.
    is_remedy = [each.intent for each in wishes] in (["exchange"], ["return"])
    if new and is_remedy and not (new[0].faults or phrases.ORDER_NUMBER.search(text)):
        return [replace(new[0], faults=[*wish.said, *wish.faults])]
    if new or read.labels <= {"thanks", "keep"}:
        return wishes
    same = next((each for each in wishes if each.intent == wish.intent), None)
    turn.asked_again = bool(same or phrases.ORDER_NUMBER.search(text))
    if same and ("offered" in turn.memory or same.kept):
        return [replace(same, order=wish.order, faults=same.faults or wish.faults)]
    return [replace(wish, said=[*wish.said, text[: reading.MAX_SENTENCE]])]


def _changes_subject(new: Wish, old: Wish, text: str) -> bool:
    if new.intent in (old.intent, "problem"):
        return False
    return new.intent in (*CHANGES, "person") or len(text.split()) > SHORT or "?" in text


def _chosen_from_menu(unclear: Wish, picked: str, wishes: list[Wish]) -> list[Wish]:
    """The words that were not understood may still name the order or the item."""
    chosen = [Wish(picked, [picked])] if picked else wishes
    earlier = [] if unclear.intent == "other" else [*unclear.said, *unclear.faults]
    return [
        replace(wish, faults=[*wish.faults, *earlier], order=unclear.order, kept=unclear.kept)
        for wish in chosen
    ]
