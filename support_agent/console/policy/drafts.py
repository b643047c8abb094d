"""Changes to the policy that are not active yet. They are kept in their author's session."""

import hashlib
from dataclasses import asdict, dataclass, replace

from django.http import HttpRequest

from orders import policies
from orders.policy.editing import Document, rewrite
from orders.policy.format import read_document
from support_agent.console.forms import EntryNumber, PostForm

KEY = "policy_draft"


class BaseForm(PostForm):
    base = EntryNumber()


@dataclass(frozen=True)
class Draft:
    source: str
    # The version that it began from, or zero.
    base: int

    def document(self) -> Document:
        return read_document(self.source)


def source_of(number: int) -> str:
    """From the log, so that text put into the database by hand is never carried forward."""
    return (policies.logged_source(number) if number else None) or ""


def base_of(request: HttpRequest) -> int:
    """The version that the submitted page was drawn from, or else the active one."""
    base: int | None = BaseForm(request.POST).cleaned()["base"]
    return policies.active_number() if base is None else base


def exists(request: HttpRequest) -> bool:
    return KEY in request.session


def load(request: HttpRequest) -> Draft:
    base = base_of(request)
    if not exists(request):
        return Draft(source_of(base), base)
    draft = Draft(**request.session[KEY])
    # A page left open in another tab may carry the values of a version older than the draft's.
    return replace(draft, base=min(base, draft.base))


def save(request: HttpRequest, draft: Draft, document: Document) -> None:
    """Raises PolicyError, and keeps the draft as it was, if the document is no valid policy."""
    if document == read_document(source_of(draft.base)):
        discard(request)
    else:
        keep(request, replace(draft, source=rewrite(draft.source, document)))


def keep(request: HttpRequest, draft: Draft) -> None:
    request.session[KEY] = asdict(draft)


def discard(request: HttpRequest) -> None:
    request.session.pop(KEY, None)


def key_of(text: str) -> str:
    """Stands for a rule's name in an address, or for the text that a page showed."""
    return hashlib.sha256(text.strip().encode()).hexdigest()[:16]
