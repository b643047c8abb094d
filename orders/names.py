"""Finding whole names and emails in text."""

import re
from collections.abc import Iterable

# Latin only: other scripts join a name to the next word, or to an ending.
LETTER = "[a-z0-9À-ÖØ-öø-ɏ]"


def pattern(words: Iterable[str], *, whole_emails: bool = True) -> re.Pattern[str]:
    """With `whole_emails`, neither mary.ann@example.co nor ann@example.co.uk is ann@example.co."""
    choices = [
        rf"(?<!{LETTER}[._+'-]){re.escape(word)}(?![.-]{LETTER})"
        if whole_emails and "@" in word
        else re.escape(word)
        for word in sorted(cases(words), key=len, reverse=True)
    ]
    return re.compile(rf"(?<!{LETTER})(?:{'|'.join(choices) or '(?!)'})(?!{LETTER})", re.IGNORECASE)


def cases(words: Iterable[str]) -> set[str]:
    return {case(word) for word in words if word for case in (str, str.lower, str.upper)}
