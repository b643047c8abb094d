"""Importing files as articles. Each file stands alone, and importing it again is safe."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path, PurePath

from orders.errors import InvalidRequest
from support_agent.help import articles, files
from support_agent.help.forms import ArticleForm
from support_agent.help.models import Article

MAX_FILES = 2000
IMPORTED = Article.objects.filter(source=Article.Source.IMPORTED)
EDITED = (
    "Both this file and its article “{}” have changed since the last import. Copy the change by "
    "hand, or delete the article in the console and import the file again."
)


@dataclass
class Report:
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    refused: int = 0
    # Each has `file` and `message`.
    errors: list[dict[str, str]] = field(default_factory=list)
    # A folder's files that are neither Markdown nor HTML.
    skipped: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.created} created, {self.updated} updated, {self.unchanged} unchanged."


def import_path(path: Path) -> Report:
    """A file, or a folder with the folders in it. Names that start with a dot are passed over."""
    if not path.exists():
        raise InvalidRequest(f"There is no file or folder {path}.")
    path = path.resolve()
    found, skipped = [path], []
    if path.is_dir():
        shown = (p for p in sorted(path.rglob("*")) if "/." not in f"/{p.relative_to(path)}")
        every = [p for p in shown if p.is_file()]
        found = [p for p in every if p.suffix.lower() in files.SUFFIXES]
        skipped = [_printable(p) for p in every if p.suffix.lower() not in files.SUFFIXES]
    if not found:
        raise InvalidRequest(f"{path} holds no Markdown or HTML file.")
    if len(found) > MAX_FILES:
        raise InvalidRequest(f"Import at most {MAX_FILES:,} files at a time.")
    report = import_files({_printable(p): partial(_bytes_of, p) for p in found})
    report.skipped = skipped
    return report


def _printable(path: Path) -> str:
    """A name that is not UTF-8 could be neither stored nor printed."""
    return str(path).encode(errors="replace").decode()


def _bytes_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(files.MAX_BYTES + 1)
    except OSError as error:
        raise InvalidRequest(f"It cannot be read: {error.strerror}.") from None


def import_files(readers: Mapping[str, Callable[[], bytes]], *, by: int | None = None) -> Report:
    report = Report()
    for name, read in readers.items():
        try:
            document = files.read(name, read())
            with articles.locked():
                article = IMPORTED.filter(origin=name).first() or _moved(name, document, readers)
                outcome = _save(article or Article(), name, document, by)
        except InvalidRequest as error:
            outcome = "refused"
            report.errors.append({"file": name, "message": str(error)})
        setattr(report, outcome, getattr(report, outcome) + 1)
    return report


def _moved(name: str, document: files.Document, batch: Mapping[str, object]) -> Article | None:
    """The article of a file that has come from another place before."""
    alike = IMPORTED.filter(title=document.title) | IMPORTED.filter(url=document.url).exclude(
        url=""
    )
    for article in alike.order_by("pk"):
        same_name = PurePath(article.origin).name == PurePath(name).name
        same = article.url == document.url if article.url and document.url else same_name
        if article.origin not in batch and (same or article.body == document.body):
            return article
    return None


def _digest(content: files.Document | Article) -> str:
    return hashlib.sha256(
        json.dumps([content.title, content.body, content.url]).encode()
    ).hexdigest()


def _save(article: Article, name: str, document: files.Document, by: int | None) -> str:
    # An import can take an article out of use. Only a person puts one back.
    published = document.published and article.published
    if article.imported_digest == _digest(document) and published == article.published:
        IMPORTED.filter(pk=article.pk).update(origin=name)
        return "unchanged"
    if article.pk and _digest(article) not in (article.imported_digest, _digest(document)):
        raise InvalidRequest(EDITED.format(article.title))
    values = asdict(document) | {"published": published, "version": article.version}
    if not (form := ArticleForm(values, instance=article)).is_valid():
        raise InvalidRequest(" ".join(form.problems()))
    outcome = "updated" if article.pk else "created"
    article.source, article.origin = Article.Source.IMPORTED, name
    article.imported_digest = _digest(article)
    articles.save(article, by=by)
    return outcome
