"""Checking the return windows and fees that a reply states against what the shop has said."""

import re
from collections.abc import Callable
from itertools import islice

from support_agent.agent import evidence
from support_agent.llm.types import Request

MAX_CHECKED = 5
_DAYS = r"(\d{1,3})[ -](?:calendar )?days?"
_PERCENT = r"(\d{1,3}(?:\.\d{1,2})?) ?(?:%|percent)"
_GIVE_BACK = r"(?:returns?|returned|exchanges?|exchanged|cancel|sen[dt] [\w ]{0,20}back)\b"
# "It is returned to your card within 5 days" is about the bank, and not a window.
_NEAR = r"(?:(?!card|account|bank|appear|arrive|process|ship|refund)[^.!?]){0,60}?"
STATED = {
    _DAYS: re.compile(
        rf"{_GIVE_BACK}{_NEAR}(?:within|up to) {_DAYS}|"
        rf"{_DAYS} (?:return|refund|exchange|money.back|window)|"
        rf"\bhave (?:up to )?{_DAYS}{_NEAR}to {_GIVE_BACK}|"
        rf"(?:window|return period) (?:is|of|was) {_DAYS}",
        re.IGNORECASE,
    ),
    _PERCENT: re.compile(rf"{_PERCENT} (?:\w+ )?fee|fee (?:of|is) {_PERCENT}", re.IGNORECASE),
}


def problems_in(reply: str, request: Request, policy: Callable[[], str]) -> list[str]:
    """`policy` gives the active policy in words."""
    problems = []
    for figure, stated in STATED.items():
        given = re.compile(figure, re.IGNORECASE)
        for match in islice(stated.finditer(reply), MAX_CHECKED):
            shown = evidence.shown_in(request.messages, given)
            known = {*shown, *given.findall(f"{request.instructions} {policy()}")}
            if known.isdisjoint(match.groups()):
                problems.append(f"The policy does not bear out “{match[0]}”. Call search_help.")
    return problems
