"""The reviewer's pages. The admin site lets in only those who may audit."""

import io
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from uuid import UUID

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Prefetch, Q
from django.http import FileResponse, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from audit import failures, log
from audit.chains import Fault
from audit.checkpoints import Invalid
from audit.models import Entry, Stream
from audit.publishing import Alarm
from audit.rows import Stored, intact, stored
from orders import money
from orders.errors import InvalidRequest
from orders.models import Action, Refund
from orders.refunds.statements import refunds_in
from support_agent.access import access_log
from support_agent.console.filters import QueryForm, page_of
from support_agent.console.forms import PostForm, Text, choice
from support_agent.conversations.intake import clean_text
from support_agent.conversations.models import Conversation
from support_agent.conversations.sentences import Names, sentence
from support_agent.conversations.sentences.ledger import label_of
from support_agent.review import action_history, downloads, samples, sign_offs
from support_agent.review.checks import standing_with_policies
from support_agent.review.pages import PER_PAGE, render_page
from support_agent.review.refund_history import askers_of, story_of
from support_agent.review.search import Search
from support_agent.review.sign_offs import REVIEWS
from support_agent.review.timeline import Line, Timeline, entries_of, subject_of

# A system stream grows for ever, so its page shows only this many of its latest entries.
LATEST = 200
SUBJECTS = {
    "user.sign": "Sign-ins",
    "user.": "Users and roles",
    "token.": "Tokens",
    "webhook": "Webhooks",
    "policy.": "Policy",
    "refunds.": "Pauses",
    "log.": "Reads, exports and the log itself",
    "gateway.": "Gateway news",
}


class ActivityFilter(forms.Form):
    subject = forms.ChoiceField(required=False, choices={"": "Any", **SUBJECTS})
    person = forms.ModelChoiceField(
        User.objects.order_by("username"), required=False, empty_label="Anyone"
    )
    before = forms.IntegerField(
        required=False, min_value=0, max_value=2**62, widget=forms.HiddenInput
    )


class ReviewForm(PostForm):
    act = choice(["flag", "sign_off"], "Choose to flag it or to sign it off.")
    note = Text()
    # The last entry that the reviewer's page showed.
    seen = forms.IntegerField(required=False, error_messages={"invalid": sign_offs.READ_AGAIN})


class InSample(QueryForm):
    sample = forms.IntegerField(required=False, min_value=1, max_value=2**62)


class ExportForm(PostForm):
    format = Text()


@require_safe
def conversations(request: HttpRequest) -> HttpResponse:
    form = Search(request.GET)
    found = form.conversations() if form.is_valid() else Conversation.objects.none()
    shown = found.select_related("customer", "order").prefetch_related(
        Prefetch("stream__refunds", Refund.objects.order_by("created_at", "pk")),
        Prefetch("stream__actions", Action.objects.order_by("created_at", "pk")),
    )
    page = page_of(request, shown.defer("search_text"), size=PER_PAGE)
    rows = [(row, REVIEWS.get(vars(row)["review"])) for row in page]
    access_log.record(request.user.pk, "searched", list="conversations", by=list(form.given))
    return render_page(request, "conversations", "Conversations", form=form, page=page, rows=rows)


def refunds(request: HttpRequest, draw: samples.DrawForm | None = None) -> HttpResponse:
    form, draw = Search(request.GET), draw or samples.DrawForm()
    found = form.refunds() if form.is_valid() else Refund.objects.none()
    shown = found.select_related("order__customer").prefetch_related("verdicts")
    page = page_of(request, shown, size=PER_PAGE)
    askers, names = askers_of(page), Names()
    rows = [(row, askers.get(row.pk, "Not in the log"), _approvers(row, names)) for row in page]
    access_log.record(request.user.pk, "searched", list="refunds", by=list(form.given))
    return render_page(request, "refunds", "Refunds", form=form, draw=draw, page=page, rows=rows)


def actions(request: HttpRequest, draw: samples.DrawForm | None = None) -> HttpResponse:
    form, draw = Search(request.GET), draw or samples.DrawForm()
    found = form.actions() if form.is_valid() else Action.objects.none()
    page = page_of(request, found.select_related("order", "customer", "refund"), size=PER_PAGE)
    askers, names = action_history.askers_of(page), Names()
    rows = [(row, askers.get(row.pk, "Not in the log"), _approvers(row, names)) for row in page]
    access_log.record(request.user.pk, "searched", list="actions", by=list(form.given))
    return render_page(request, "actions", "Actions", form=form, draw=draw, page=page, rows=rows)


def _approvers(asked: Refund | Action, names: Names) -> list[str]:
    if isinstance(asked, Refund):
        standing = (v for v in asked.verdicts.all() if v.approved and not v.lapsed)
        return [names(log.actor_of(verdict.by_id), verdict.at) for verdict in standing]
    approved = asked.decided_by_id and asked.status != Action.Status.REJECTED
    return [names(log.actor_of(asked.decided_by_id), asked.decided_at)] if approved else []


def timeline(request: HttpRequest, key: UUID) -> HttpResponse:
    if request.method not in ("GET", "HEAD"):
        raise PermissionDenied
    stream = get_object_or_404(Stream, id=key)
    access_log.record(request.user.pk, "read", conversation=str(key))
    return _timeline(request, stream)


def _timeline(request: HttpRequest, stream: Stream, note: str = "") -> HttpResponse:
    # First, so that a row which cannot be read is reported before it stops the page.
    standing = standing_with_policies(stream.id)
    hidden = max(stream.length - LATEST, 0) if stream.name else 0
    latest = Entry.objects.filter(stream=stream, seq__gt=hidden).order_by("seq")
    entries = list(stored(latest)) if hidden else entries_of(stream.id)
    return render_page(
        request,
        "timeline",
        str(stream),
        stream=stream,
        conversation=Conversation.objects.filter(pk=stream.id).first(),
        refunds=refunds_in(stream.pk),
        actions=stream.actions.order_by("created_at", "pk"),
        standing=standing,
        subject=subject_of(entries),
        seen=entries[-1].seq if entries else 0,
        review=REVIEWS.get(sign_offs.review_of(stream.id)),
        rows=Timeline(entries, Names()).rows,
        hidden=hidden,
        note=note,
        sample=(sample := _sample_of(request)),
        sampled=sample and [item for item in sample.items if item.stream == stream.id],
    )


def _sample_of(request: HttpRequest) -> samples.Drawn | None:
    """The sample that the reviewer is working through, if they came from one."""
    key = InSample(request.GET).given.get("sample")
    return samples.load(key) if key else None


def refuse_change(request: HttpRequest, key: UUID | None = None) -> HttpResponse:
    raise PermissionDenied


@require_POST
def review(request: HttpRequest, key: UUID) -> HttpResponse:
    """Flag or sign off. The note goes in the conversation's own log, so erasure reaches it."""
    stream = get_object_or_404(Stream, id=key, name="")
    form = ReviewForm(request.POST)
    try:
        _add_review(request, key, **form.cleaned())
    except (InvalidRequest, BadRequest) as error:
        messages.error(request, str(error))
        access_log.record(request.user.pk, "read", conversation=str(key))
        return _timeline(request, stream, form["note"].value() or "")
    if not (sample := _sample_of(request)):
        return redirect("admin:audit_stream_change", key)
    if not sample.next_item:
        return redirect("admin:audit_sample", sample.number)
    following = reverse("admin:audit_stream_change", args=[sample.next_item.stream])
    return redirect(f"{following}?sample={sample.number}")


def _add_review(request: HttpRequest, key: UUID, act: str, note: str, seen: int | None) -> None:
    user_id, note = request.user.pk, clean_text(note, "The note")
    if act == "flag":
        sign_offs.flag(key, note, user_id)
        messages.success(request, "Flagged. Your note is in the log.")
        return
    if standing_with_policies(key).faults:
        raise InvalidRequest("A conversation that does not verify can only be flagged.")
    seen = sign_offs.last_seen(key, user_id) if seen is None else seen
    if sign_offs.sign_off(key, note, user_id, seen=seen):
        messages.success(request, "Signed off. Your note is in the log.")
    elif not seen:
        messages.warning(request, "You had not opened this log, so your sign-off covers nothing.")
    else:
        more = "More has happened since you opened it, so the review stays open."
        messages.warning(request, f"Signed off up to entry {seen}. {more}")


@require_safe
def refund(request: HttpRequest, key: str) -> HttpResponse:
    shown = get_object_or_404(Refund.objects.select_related("order__customer"), pk=key)
    access_log.record(request.user.pk, "read", conversation=str(shown.stream_id), refund=key)
    standing = standing_with_policies(shown.stream_id)
    return render_page(
        request,
        "refund",
        f"Refund of {money.with_code(shown.amount, shown.currency)} on order {shown.order}",
        refund=shown,
        story=story_of(shown),
        standing=standing,
        differences=[fault.problem for fault in standing.faults if key in fault.problem],
    )


@require_safe
def action(request: HttpRequest, key: str) -> HttpResponse:
    shown = get_object_or_404(Action.objects.select_related("order", "customer", "refund"), pk=key)
    access_log.record(request.user.pk, "read", conversation=str(shown.stream_id), action=key)
    standing = standing_with_policies(shown.stream_id)
    return render_page(
        request,
        "action",
        label_of(shown.kind) + (f" on order {shown.order}" if shown.order else ""),
        action=shown,
        story=action_history.story_of(shown),
        standing=standing,
        differences=[fault.problem for fault in standing.faults if key in fault.problem],
    )


@require_POST
def export(request: HttpRequest, key: UUID) -> HttpResponseBase:
    stream = get_object_or_404(Stream, id=key)
    if ExportForm(request.POST).cleaned()["format"] == "jsonl":
        return _json_lines(request, [key], f"audit-{key}.jsonl")
    try:
        made = downloads.bundle(stream, request.user.pk)
    except (Alarm, Invalid) as error:
        messages.error(request, f"No bundle can be made. {error}")
        return redirect("admin:audit_stream_change", key)
    return FileResponse(io.BytesIO(made), as_attachment=True, filename=f"evidence-{key}.html")


@require_POST
def export_found(request: HttpRequest) -> HttpResponseBase:
    if not (form := Search(request.GET)).is_valid():
        messages.error(request, "Nothing was exported: the search is not valid.")
        return redirect("admin:audit_conversations")
    found = form.conversations().reverse().values_list("pk", flat=True)
    return _json_lines(request, list(found), "audit.jsonl")


def _json_lines(request: HttpRequest, streams: Iterable[UUID], name: str) -> FileResponse:
    # Written to a file first, so that a slow download does not hold a database connection.
    file = tempfile.TemporaryFile()  # noqa: SIM115
    file.writelines(downloads.json_lines(streams, request.user.pk))
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename=name, content_type="application/jsonl")


@require_safe
def activity(request: HttpRequest) -> HttpResponse:
    form = ActivityFilter(request.GET)
    named = Stream.objects.exclude(name="")
    found = Entry.objects.filter(stream__in=named).order_by("-pk")
    found = found.filter(_activity(**form.cleaned_data)) if form.is_valid() else found.none()
    ids = list(found.values_list("pk", flat=True)[: PER_PAGE + 1])
    shown = Entry.objects.filter(pk__in=ids[:PER_PAGE]).order_by("-pk")
    entries, sound = list(stored(shown)), list(intact(shown))
    streams, names = named.in_bulk({entry.stream for entry in entries}), Names()
    rows = [(e, streams[e.stream], _activity_line(e, names, e in sound)) for e in entries]
    access_log.record(request.user.pk, "browsed")
    older = ids[PER_PAGE - 1] if ids[PER_PAGE:] else None
    return render_page(request, "activity", "Activity", form=form, rows=rows, older=older)


def _activity_line(entry: Stored, names: Names, is_intact: bool) -> Line:
    said = sentence(entry, names)
    if not is_intact:
        failures.remember(str(Fault(entry.stream, entry.seq, "it was changed")))
        said = replace(said, tone="bad", tag="Altered")
    return Line(said, [entry])


def _activity(subject: str, person: User | None, before: int | None) -> Q:
    found = Q(kind__startswith=subject)
    if subject == "user.":
        found &= ~Q(kind__startswith="user.sign")
    elif subject == "webhook":
        found |= Q(kind__startswith="delivery.")
    if person:
        actor = log.actor_of(person.pk)
        found &= Q(actor=actor) | Q(stream__name=actor)
    return found if before is None else found & Q(pk__lt=before)
