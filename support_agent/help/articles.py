"""Saving and deleting articles. A change, its passages and its log entry commit together."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from audit import log
from orders.errors import InvalidRequest
from support_agent.help import passages
from support_agent.help.models import Article, Passage

STREAM = "help"


class Outdated(InvalidRequest):
    """Someone else has saved or deleted the article since this copy was read."""


@contextmanager
def locked() -> Iterator[None]:
    """Articles change one at a time."""
    stream = log.system_stream(STREAM)
    with transaction.atomic():
        log.lock(stream)
        yield


def record(kind: str, content: dict[str, object], by: int | None) -> None:
    log.record(log.system_stream(STREAM), kind, content, log.actor_of(by))


def save(article: Article, *, by: int | None = None) -> None:
    """`article.version` is the version that the change was made to. `by` is a user's id."""
    with locked():
        kind = "article.changed" if article.pk else "article.added"
        if article.pk:
            _check_version(article)
        store(article)
        content = {"article": article.pk, "title": article.title, "text": article.body}
        record(kind, content | {"url": article.url, "published": article.published}, by)


def store(article: Article) -> None:
    """Save it with its passages, in the caller's transaction and without a log entry."""
    found = passages.split(article).passages
    article.version, article.updated_at = article.version + 1, timezone.now()
    article.save()
    article.passages.all().delete()
    if article.published:
        Passage.objects.bulk_create(found)


def delete(article: Article, *, by: int | None = None) -> None:
    with locked():
        _check_version(article)
        record("article.deleted", {"article": article.pk, "title": article.title}, by)
        article.delete()


def _check_version(article: Article) -> None:
    if not Article.objects.filter(pk=article.pk, version=article.version).exists():
        raise Outdated("Someone else changed this article after you opened it.")
