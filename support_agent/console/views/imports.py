from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from orders.importing.files import Report
from orders.refunds.export import csv_line
from support_agent.access.roles import Ability
from support_agent.celery import wake
from support_agent.console import tasks, uploads
from support_agent.console.filters import PageNumber, QueryForm, page_of
from support_agent.console.forms import UploadActionForm, UploadForm
from support_agent.console.models import Upload
from support_agent.console.permissions import allow, current_user, is_htmx

ROWS_SHOWN = 50


class KindQuery(QueryForm):
    kind = forms.ChoiceField(choices=Upload.Kind.choices, required=False)


class ProblemsQuery(PageNumber):
    list = forms.CharField(required=False)


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def start(request: HttpRequest) -> HttpResponse:
    if request.method == "GET":
        kind = KindQuery(request.GET).given.get("kind", Upload.Kind.ORDERS)
        recent = Upload.objects.filter(kind=kind).defer("report").order_by("-pk")
        context = {
            "kind": kind,
            "page": page_of(request, recent),
            # The limit is on the whole request, so leave room for the form's other fields.
            "max_bytes": settings.MAX_UPLOAD_BYTES - 10_000,
            "max_megabytes": settings.MAX_UPLOAD_BYTES // 1_000_000,
        }
        return render(request, "console/import.html", context)
    form = UploadForm(request.POST, request.FILES)
    file, kind = form.cleaned()["file"], form.cleaned()["kind"] or Upload.Kind.ORDERS
    stored = uploads.store(
        file.name, file.file, form.options(), by=current_user(request), kind=kind
    )
    wake(tasks.work_on_upload, stored.pk)
    return redirect("upload", stored.pk)


@allow(get=Ability.MANAGE, post=Ability.MANAGE)
def upload(request: HttpRequest, key: int) -> HttpResponse:
    if request.method == "POST":
        return _act(request, get_object_or_404(Upload, pk=key))
    shown = Upload.objects.select_related("by").filter(pk=key).first()
    if not shown:
        if not is_htmx(request):
            messages.error(request, "That upload has been deleted.")
        return redirect("import")
    report = uploads.report_of(shown) or Report()
    context = {
        "upload": shown,
        "report": report,
        "errors": _problems(request, "refused", report.errors),
        "warnings": _problems(request, "warnings", report.warnings),
        "waiting": shown.status in Upload.WAITING,
    }
    return render(request, "console/upload.html", context)


@allow(get=Ability.MANAGE)
def report(request: HttpRequest, key: int) -> HttpResponse:
    found = uploads.report_of(get_object_or_404(Upload, pk=key)) or Report()
    rows = [
        [str(problem["row"]), kind, problem["message"]]
        for kind, problems in (("refused", found.errors), ("warning", found.warnings))
        for problem in problems
    ]
    return HttpResponse(
        "\ufeff" + "".join(map(csv_line, [["row", "kind", "message"], *rows])),
        "text/csv; charset=utf-8",
        headers={"Content-Disposition": 'attachment; filename="import-report.csv"'},
    )


def _problems(request: HttpRequest, name: str, rows: list[dict[str, Any]]) -> Page[Any]:
    """The page number is for the list that the address names. The other stays at its first."""
    given = ProblemsQuery(request.GET).given
    number = given.get("page") if given.get("list") == name else 1
    return Paginator(rows, ROWS_SHOWN).get_page(number)


def _act(request: HttpRequest, shown: Upload) -> HttpResponse:
    form = UploadActionForm(request.POST)
    match form.cleaned()["act"]:
        case "import":
            uploads.confirm(shown.pk, form.cleaned()["previewed"], by=current_user(request))
        case "check":
            uploads.check_again(shown.pk, form.options())
        case "discard":
            shown.delete()
            stopped = shown.status == Upload.Status.IMPORTING
            kept = f"Stopped. {shown.get_kind_display()} saved so far stay."
            messages.info(request, kept if stopped else "Deleted.")
            is_products = shown.kind == Upload.Kind.PRODUCTS
            return redirect(reverse("import", query={"kind": shown.kind} if is_products else None))
    wake(tasks.work_on_upload, shown.pk)
    return redirect("upload", shown.pk)
