"""Who had which rights when. It reads the log alone, and never the accounts as they are now."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from audit import failures
from audit.chains import Fault
from audit.models import Entry, Stream
from audit.rows import Stored, intact
from support_agent.access import access_log
from support_agent.access.roles import ROLES
from support_agent.console.filters import QueryForm
from support_agent.conversations.sentences import CONTENT_ERRORS, Names
from support_agent.review.pages import page_of_list, render_page
from support_agent.review.search import day_field

ACCEPTED = "user.invitation_accepted"
KINDS = ("user.added", "user.changed", "user.renamed", ACCEPTED, "token.added", "token.revoked")


@dataclass(frozen=True)
class Rights:
    name: str = ""
    roles: tuple[str, ...] = ()
    active: bool = True
    # The most that they could approve, as ("USD", "500.00").
    limits: tuple[tuple[str, str], ...] = ()


@dataclass
class Period:
    """A time in which an account's rights stayed the same, or the life of one of its tokens."""

    account: "Account"
    rights: Rights
    start: Stored
    end: Stored | None = None
    token: int | None = None

    def overlaps(self, first: date | None, last: date | None) -> bool:
        ended_before = first and self.end and timezone.localdate(self.end.at) < first
        return not (ended_before or (last and timezone.localdate(self.start.at) > last))


@dataclass
class Account:
    own: list[Period] = field(default_factory=list)
    tokens: dict[int, Period] = field(default_factory=dict)
    # One of its entries was altered, so any of its periods may be wrong.
    altered: bool = False

    @property
    def now(self) -> Rights:
        return self.own[-1].rights if self.own else Rights()

    def add(self, entry: Stored) -> None:
        content: Any = entry.content
        if entry.kind == ACCEPTED:
            # The account and its limits are logged apart, but it never existed without them.
            del self.own[:-1]
            return
        if entry.kind == "token.revoked":
            if period := self.tokens.get(content["token"]):
                period.end = entry
            return
        if entry.kind.startswith("user.") and (rights := _changed(self.now, content)) != self.now:
            if self.own:
                self.own[-1].end = entry
            self.own.append(Period(self, rights, entry))
        if token := content.get("token"):
            of_token = Rights(self.now.name, (content["role"],))
            self.tokens[token] = Period(self, of_token, entry, token=token)


def _changed(rights: Rights, content: dict[str, Any]) -> Rights:
    """What an entry leaves out stays as it was."""
    roles = content.get("roles", [content["role"]] if "role" in content else rights.roles)
    return replace(
        rights,
        name=content.get("name", rights.name),
        roles=tuple(sorted(roles)),
        active=content.get("active", rights.active),
        limits=tuple(sorted(dict(content.get("limits", rights.limits)).items())),
    )


def accounts() -> Iterator[Account]:
    streams = Stream.objects.exclude(name="").filter(name__startswith="user:")
    entries = Entry.objects.filter(kind__in=KINDS, stream__in=streams).order_by("seq")
    # Listed first, so that an entry which is added meanwhile is not taken for an altered one.
    listed = list(entries.values_list("stream", "seq"))
    sound = {(entry.stream, entry.seq): entry for entry in intact(entries)}
    found: dict[object, Account] = defaultdict(Account)
    for stream, seq in listed:
        if entry := sound.get((stream, seq)):
            with suppress(*CONTENT_ERRORS):
                found[stream].add(entry)
        else:
            failures.remember(str(Fault(stream, seq, "it was changed")))
            found[stream].altered = True
    return iter(found.values())


class RightsFilter(QueryForm):
    person = forms.CharField(
        required=False, max_length=150, help_text="Any name that they have had"
    )
    role = forms.ChoiceField(required=False, choices={"": "Any", **{role: role for role in ROLES}})
    since = day_field("From")
    until = day_field("To")

    def matches(self, period: Period) -> bool:
        names = {each.rights.name.casefold() for each in period.account.own}
        person, role, rights = self.given.get("person"), self.given.get("role"), period.rights
        return (
            (not person or person.casefold() in names)
            and (not role or (role in rights.roles and rights.active))
            and period.overlaps(self.given.get("since"), self.given.get("until"))
        )


@require_safe
def rights(request: HttpRequest) -> HttpResponse:
    form, names = RightsFilter(request.GET), Names()
    found = list(accounts())
    periods = [period for each in found for period in (*each.own, *each.tokens.values())]
    matching = filter(form.matches, periods if form.is_valid() else [])
    page = page_of_list(request, sorted(matching, key=_newest_first, reverse=True))
    rows = [(period, names(period.start.actor, period.start.at)) for period in page]
    access_log.record(request.user.pk, "rights_read")
    return render_page(request, "rights", "Who had which rights", form=form, page=page, rows=rows)


def _newest_first(period: Period) -> tuple[datetime, int, bool]:
    return period.start.at, period.start.seq, not period.token
