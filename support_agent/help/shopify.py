"""Keeping a read-only article for each of the policy texts that a sync has stored."""

import logging
from typing import Any

from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

from orders.errors import InvalidRequest
from orders.models import PolicyText
from support_agent.help import articles, markup, passages
from support_agent.help.models import MAX_TITLE, MAX_URL, Article

logger = logging.getLogger(__name__)

COPIES = Article.objects.filter(source=Article.Source.SHOPIFY)


def copy_saved(instance: PolicyText, **signal: Any) -> None:
    """Each sync saves every text, changed or not."""
    with articles.locked():
        stored, copy = COPIES.filter(origin=instance.kind).first(), _as_article(instance)
        if not copy:
            remove_deleted(instance)
        elif not stored:
            articles.save(copy)
        elif (stored.title, stored.body, stored.url) != (copy.title, copy.body, copy.url):
            copy.pk, copy.version = stored.pk, stored.version
            articles.save(copy)


def remove_deleted(instance: PolicyText, **signal: Any) -> None:
    for article in COPIES.filter(origin=instance.kind):
        articles.delete(article)


def copy_missing(**signal: Any) -> None:
    """After `migrate`, copy the texts that an earlier release synced.

    Nothing is logged, because `migrate` may run without the log's keys.
    """
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    with transaction.atomic():
        for text in PolicyText.objects.exclude(kind__in=COPIES.values("origin")):
            if copy := _as_article(text):
                articles.store(copy)


def _as_article(text: PolicyText) -> Article | None:
    article = Article(source=Article.Source.SHOPIFY, origin=text.kind)
    article.title = markup.one_line(text.title or text.kind.replace("_", " "))[:MAX_TITLE]
    article.url = text.url if len(text.url) <= MAX_URL and text.url.startswith("http") else ""
    try:
        article.body = markup.as_markdown(markup.read_html(text.html))
        passages.split(article)
    except InvalidRequest as error:
        logger.warning("Shopify's %s cannot be searched: %s", text.kind, error)
        return None
    return article if article.body else None
