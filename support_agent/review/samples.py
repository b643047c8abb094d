"""Random samples of a list. An item is reviewed when its conversation is signed off or flagged."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any
from uuid import UUID

from django import forms
from django.core.validators import RegexValidator
from django.db import transaction
from django.db.models import QuerySet

from audit import log
from audit.models import Entry, Stream
from audit.rows import Stored, intact
from orders.errors import InvalidRequest
from orders.models import Action, Refund
from support_agent.review import list_rows
from support_agent.review.models import Sample
from support_agent.review.search import Search
from support_agent.review.sign_offs import FLAGGED, REVIEWS, SIGNED_OFF, with_review

MAX_SIZE = 500
MAX_POPULATION = 100_000
TABLES: dict[str, type[Refund] | type[Action]] = {"refunds": Refund, "actions": Action}
# What was typed into these may name a customer, and a sample's entry is never erased.
NOT_LOGGED = ("order", "customer", "refund", "action", "tool")


class DrawForm(forms.Form):
    size = forms.IntegerField(label="Sample size", min_value=1, max_value=MAX_SIZE, initial=25)
    seed = forms.CharField(
        required=False,
        max_length=64,
        help_text="Only to repeat a draw",
        validators=[RegexValidator(r"\A[A-Za-z0-9-]+\Z", "Use only letters, digits and hyphens.")],
    )


@dataclass(frozen=True)
class Item:
    key: str
    # None if its row has been deleted.
    stream: UUID | None
    review: str | None

    @property
    def is_reviewed(self) -> bool:
        return self.review in (SIGNED_OFF, FLAGGED)

    @property
    def review_label(self) -> str:
        return REVIEWS.get(self.review or "", "Not reviewed")


@dataclass
class Drawn:
    """A sample, as its entry in the log has it."""

    number: int
    stream: UUID
    at: datetime
    actor: str
    content: dict[str, Any]

    @property
    def rows(self) -> QuerySet[Any]:
        return TABLES[self.content["list"]].objects.filter(pk__in=self.content["drawn"])

    @cached_property
    def items(self) -> list[Item]:
        """In the order drawn."""
        streams = dict(self.rows.values_list("pk", "stream"))
        reviewed = with_review(Stream.objects.filter(pk__in=streams.values()))
        reviews = dict(reviewed.values_list("pk", "review"))
        return [
            Item(key, streams.get(key), reviews.get(streams.get(key)))
            for key in self.content["drawn"]
        ]

    @property
    def reviewed(self) -> int:
        return sum(item.is_reviewed for item in self.items)

    @property
    def flagged(self) -> int:
        return sum(item.review == FLAGGED for item in self.items)

    @property
    def next_item(self) -> Item | None:
        return next((item for item in self.items if item.stream and not item.is_reviewed), None)


def draw(name: str, search: Search, size: int, seed: str, user_id: int | None) -> int:
    """Returns the sample's number. A list shorter than `size` is taken whole."""
    found = search.listed(name).order_by().values_list("pk", flat=True)
    population = sorted(found[: MAX_POPULATION + 1])
    if not population:
        raise InvalidRequest("The list is empty, so there is nothing to draw from.")
    if len(population) > MAX_POPULATION:
        raise InvalidRequest(f"A sample is drawn from at most {MAX_POPULATION:,}. Narrow the list.")
    used = seed or secrets.token_hex(8)
    drawn = list_rows.pick(population, used, size)
    content = {
        "list": name,
        "filters": search.described(hiding=NOT_LOGGED),
        "population": len(population),
        "population_sha256": list_rows.population_hash(population),
        "seed": used,
        "seed_chosen": bool(seed),
        "size": len(drawn),
        "drawn": drawn,
    }
    with transaction.atomic():
        number = Sample.objects.create(population=population).pk
        stream = log.system_stream(f"sample:{number}")
        log.record(stream, list_rows.DRAWN, content, log.actor_of(user_id))
    return number


def streams() -> QuerySet[Stream]:
    """Newest first. A sample's row could be deleted unnoticed, and its stream cannot."""
    named = Stream.objects.exclude(name="").filter(name__startswith="sample:")
    return named.filter(name__regex=r"^sample:[0-9]{1,18}$").order_by("-created_at", "-pk")


def load(number: int) -> Drawn | None:
    """None if there is no such sample, or its entry was altered."""
    streams = Stream.objects.exclude(name="").filter(name=f"sample:{number}")
    entry: Stored | None = next(intact(Entry.objects.filter(stream__in=streams, seq=1)), None)
    if not (entry and entry.content):
        return None
    return Drawn(number, entry.stream, entry.at, entry.actor, entry.content)
