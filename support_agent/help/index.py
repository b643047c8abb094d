"""The two databases' full-text search, over the indexes that the migrations create.

The words come from `words.split`, so none holds a quote or an operator.
"""

from collections.abc import Collection

from django.contrib.postgres.search import SearchQuery, SearchRank, SearchVector
from django.db import connection
from django.db.models import QuerySet

from support_agent.help.models import Passage

# PostgreSQL uses its index only for this very expression.
VECTOR = SearchVector("heading_words", "text_words", config="english")
HEADINGS = SearchVector("heading_words", config="english")


def containing(words: Collection[str]) -> set[int]:
    """The ids of the passages that have any of these words, in any form."""
    if connection.vendor == "postgresql":
        return set(_matching(words).values_list("pk", flat=True))
    return set(_fts5(words))


def ranks(words: Collection[str]) -> dict[int, float]:
    """Higher is better. A word counts for more in a title or heading."""
    if connection.vendor == "postgresql":
        rank = SearchRank(VECTOR, _tsquery(words)) + SearchRank(HEADINGS, _tsquery(words))
        return dict(_matching(words).annotate(rank=rank).values_list("pk", "rank"))
    return _fts5(words)


def _matching(words: Collection[str]) -> QuerySet[Passage]:
    return Passage.objects.alias(vector=VECTOR).filter(vector=_tsquery(words))


def _tsquery(words: Collection[str]) -> SearchQuery:
    either = " | ".join(f"'{word}'" for word in words)
    return SearchQuery(either, config="english", search_type="raw")


def _fts5(words: Collection[str]) -> dict[int, float]:
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT rowid, -bm25(help_index, 2, 1) FROM help_index WHERE help_index MATCH %s",
            [" OR ".join(f'"{word}"' for word in words)],
        )
        return dict(cursor.fetchall())
