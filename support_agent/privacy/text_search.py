"""Finding the rows that hold a name or an email, however JSON has escaped it."""

import json
import re
from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Any

from django.db.models import Q, QuerySet

from orders.names import cases, pattern

# Words to a query.
BATCH = 50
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
    spellings = cases(words)
    for _ in range(2):
        spellings |= {json.dumps(word)[1:-1] for word in spellings}
    parts = {part.lower() if part.isascii() else part for part in map(_plain_part, spellings)}
    lookups = [(f"{column}__icontains", part) for part in parts]
    return reduce(or_, map(Q, lookups), Q(pk__in=[]))


def holds(text: str, whole: re.Pattern[str]) -> bool:
    # As it stands too, since a backslash before a word may be only that.
    return bool(whole.search(unescaped(text)) or whole.search(text))


def unescaped(text: str) -> str:
    plain = ESCAPE.sub(lambda escape: json.loads(f'"\\{escape[1]}"'), text)
    # This joins the halves of a character that took two escapes.
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _plain_part(word: str) -> str:
    """The longest ASCII part of a word to search for, since SQLite ignores case in ASCII only."""
    longest = max(re.split(r"[^ -~]", word), key=len)
    return longest if len(longest) >= 4 else word
