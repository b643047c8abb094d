from django.db import models
from django.utils import timezone

from audit.models import Entry

MAX_TITLE = 200
MAX_BODY = 200_000
MAX_URL = 500


class Article(models.Model):
    class Source(models.TextChoices):
        CONSOLE = "console", "Written here"
        IMPORTED = "imported", "Imported"
        SHOPIFY = "shopify", "Shopify"

    title = models.CharField(max_length=MAX_TITLE)
    # Markdown.
    body = models.TextField()
    url = models.CharField(max_length=MAX_URL, blank=True)
    published = models.BooleanField(default=True)
    source = models.CharField(max_length=10, choices=Source, default=Source.CONSOLE)
    # The file's path, or the kind of Shopify's policy text.
    origin = models.TextField(blank=True)
    # Of the title, address and body as imported. It shows whether the file or the article changed.
    imported_digest = models.CharField(max_length=64, blank=True)
    # Counts the saves, so that an editor who started from an older one is stopped.
    version = models.PositiveIntegerField(default=0)
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.title

    @property
    def is_read_only(self) -> bool:
        return self.source == self.Source.SHOPIFY


class Passage(models.Model):
    """A piece of a published article, as the agent is given it.

    On SQLite, triggers copy it to the full-text index. A migration that rebuilds this table
    drops them, and has to create them again.
    """

    article = models.ForeignKey(Article, models.CASCADE, related_name="passages")
    title = models.TextField()
    text = models.TextField()
    # What is indexed. The words are split here, since each database would split them differently.
    heading_words = models.TextField()
    text_words = models.TextField()


class UnansweredQuestion(models.Model):
    """A search that found nothing. Its words stay in the log, where erasure removes them."""

    call = models.OneToOneField(Entry, models.DO_NOTHING, db_constraint=False, related_name="+")
