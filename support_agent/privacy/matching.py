"""Finding whole names and emails in text, however JSON has escaped them."""

import json
import re
from collections.abc import Iterable
from typing import Any

from django.db.models import Q, QuerySet

# Words to a query.
BATCH = 50
# Latin only: other scripts join a name to the next word, or to an ending.
LETTER = "[a-z0-9À-ÖØ-öø-ɏ]"
# With any number of backslashes, since an entry may quote a webhook's body.
ESCAPE = re.compile(r'(?<!\\)\\++(u[0-9a-fA-F]{4}|[bfnrt"/])')


def mentions(rows: QuerySet[Any], column: str, key: str, words: set[str]) -> set[Any]:
    """The database narrows the rows down, and the pattern keeps whole words only."""
    found = set()
    for some in batches(words):
        whole, likely = pattern(some), rows.filter(may_hold(column, some))
        found |= {k for k, text in likely.values_list(key, column).iterator() if holds(text, whole)}
    return found


def batches(words: set[str]) -> list[list[str]]:
    listed = sorted(words)
    return [listed[start : start + BATCH] for start in range(0, len(listed), BATCH)]


def may_hold(column: str, words: Iterable[str]) -> Q:
    spellings = _cases(words)
    for _ in range(2):
        spellings |= {json.dumps(word)[1:-1] for word in spellings}
    lookups = [(f"{column}__icontains", part) for part in set(map(_plain_part, spellings))]
    return Q(*lookups, _connector=Q.OR) or Q(pk__in=[])


def holds(text: str, whole: re.Pattern[str]) -> bool:
    plain = ESCAPE.sub(lambda escape: json.loads(f'"\\{escape[1]}"'), text)
    # This joins the halves of a character that took two escapes.
    plain = plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    # As it stands too, since a backslash before a word may be only that.
    return bool(whole.search(plain) or whole.search(text))


def pattern(words: Iterable[str], *, whole_emails: bool = True) -> re.Pattern[str]:
    """With `whole_emails`, neither mary.ann@example.co nor ann@example.co.uk is ann@example.co."""
    choices = [
        rf"(?<!{LETTER}[._+'-]){re.escape(word)}(?![.-]{LETTER})"
        if whole_emails and "@" in word
        else re.escape(word)
        for word in sorted(_cases(words), key=len, reverse=True)
    ]
    return re.compile(rf"(?<!{LETTER})(?:{'|'.join(choices) or '(?!)'})(?!{LETTER})", re.IGNORECASE)


def _cases(words: Iterable[str]) -> set[str]:
    return {case(word) for word in words if word for case in (str, str.lower, str.upper)}


def _plain_part(word: str) -> str:
    """SQLite ignores case in ASCII only."""
    longest = max(re.split(r"[^ -~]", word), key=len)
    return longest if len(longest) >= 4 else word
