"""A person's conversations, pictures and emails, for the personal-data page and `audit_export`."""

import tempfile
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import IO
from uuid import UUID

from django import forms
from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.http import FileResponse, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from orders.erasure import shared_emails
from orders.errors import InvalidRequest, NotFound
from orders.models import Customer
from support_agent.access import access_log
from support_agent.access.roles import Ability, abilities_of
from support_agent.conversations import photos
from support_agent.conversations.models import Conversation, Photo
from support_agent.mail.models import Raw, Received
from support_agent.review import downloads, search

# Before compression. The personal-data page states it.
MAX_MEGABYTES = 200
BATCH = 500


class WhoseData(forms.Form):
    customers = forms.ModelMultipleChoiceField(
        Customer.objects.order_by("pk"), to_field_name="shop_id", required=False
    )
    # A visitor is named by one of their conversations, as on their page.
    visitor = forms.ModelChoiceField(Conversation.objects.exclude(visitor_email=""), required=False)


def photos_in(streams: Sequence[UUID]) -> list[Photo]:
    return [
        each for ids in _batches(streams) for each in Photo.objects.filter(conversation__in=ids)
    ]


def emails_in(streams: Sequence[UUID], customers: list[Customer], address: str) -> list[int]:
    """With those from the person's own address that were screened out of every conversation."""
    senders = {address.lower(), *({c.email_key for c in customers} - shared_emails(customers))}
    # Tokens and card numbers are masked only when a worker reads the message.
    read = Raw.objects.exclude(received__status=Received.Status.WAITING)
    found = [read.filter(received__conversation__in=ids) for ids in _batches(streams)]
    found.append(read.filter(received__conversation=None, received__sender__in=senders - {""}))
    return sorted(key for rows in found for key in rows.values_list("pk", flat=True))


def email_files(keys: Iterable[int]) -> Iterator[tuple[str, bytes]]:
    for key in keys:
        for raw in Raw.objects.filter(pk=key):
            yield f"{key}.eml", bytes(raw.content)


def photo_files(wanted: Iterable[Photo], problems: list[str]) -> Iterator[tuple[str, bytes]]:
    """A picture that is lost or altered is added to `problems`, and the rest still come."""
    for photo in wanted:
        try:
            yield f"{photo.pk}.jpg", photos.read(photo)
        except NotFound as error:
            problems.append(f"Picture {photo.pk} was left out. {error}")


@require_POST
def download(request: HttpRequest) -> HttpResponseBase:
    if Ability.MANAGE not in abilities_of(request.user):
        raise PermissionDenied
    form = WhoseData(request.POST)
    if not (form.is_valid() and any(form.cleaned_data.values())):
        raise BadRequest("The form names no customer and no visitor.")
    customers, visitor = list(form.cleaned_data["customers"]), form.cleaned_data["visitor"]
    # Written to a file first, so that a slow download does not hold a database connection.
    file = tempfile.TemporaryFile()  # noqa: SIM115
    try:
        _write(file, customers, visitor.visitor_email if visitor else "", request.user.pk)
    except InvalidRequest as error:
        file.close()
        messages.error(request, f"Nothing was downloaded. {error}")
        if visitor:
            return redirect("admin:erase_visitor", visitor.pk)
        return redirect("admin:orders_customer_change", customers[0].pk)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename="personal-data.zip")


def _write(file: IO[bytes], customers: list[Customer], address: str, user_id: int | None) -> None:
    """Raises InvalidRequest past the limit."""
    keys = [customer.pk for customer in customers]
    streams = search.conversations_of(keys, address)
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        members = _members(streams, emails_in(streams, customers, address), user_id)
        room = MAX_MEGABYTES * 1_000_000
        for name, parts in members:
            with archive.open(name, "w") as member:
                for part in parts:
                    if (room := room - len(part)) < 0:
                        raise InvalidRequest(
                            f"A download holds at most {MAX_MEGABYTES} MB, and they have more. "
                            "Ask whoever runs this installation to export it."
                        )
                    member.write(part)
    access_log.record(user_id, "personal_data_exported", customers=keys, streams=len(streams))


def _members(
    streams: Sequence[UUID], emails: Collection[int], user_id: int | None
) -> Iterator[tuple[str, Iterable[bytes]]]:
    """The conversations come last, since reading them logs an export that may yet be refused."""
    problems: list[str] = []
    for name, data in photo_files(photos_in(streams), problems):
        yield f"pictures/{name}", [data]
    for name, data in email_files(emails):
        yield f"emails/{name}", [data]
    if problems:
        yield "left-out.txt", [f"{problem}\n".encode() for problem in problems]
    yield "conversations.jsonl", downloads.json_lines(streams, user_id)


def _batches(streams: Sequence[UUID]) -> Iterator[Sequence[UUID]]:
    return (streams[start : start + BATCH] for start in range(0, len(streams), BATCH))
