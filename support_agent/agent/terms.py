"""Checking the return windows and fees that a reply states against what the shop has said."""

import re

from support_agent.agent import evidence
from support_agent.llm.types import Request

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


def problems_in(reply: str, request: Request) -> list[str]:
    problems = []
    for figure, stated in STATED.items():
        for match in stated.finditer(reply):
            given = re.compile(figure, re.IGNORECASE)
            known = {*evidence.shown_in(request.messages, given)}
            if next(filter(None, match.groups())) not in {
                *known,
                *given.findall(request.instructions),
            }:
                problems.append(f"No tool's result bears out “{match[0]}”. Call search_help.")
    return problems
