"""Exporting a filtered list, and drawing and working through a sample of it."""

import io
from collections.abc import Callable
from functools import partial

from django.contrib import messages
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from audit import failures
from audit.checkpoints import Invalid
from audit.publishing import Alarm
from orders.errors import InvalidRequest
from support_agent.access import access_log
from support_agent.console.filters import page_of
from support_agent.conversations.sentences import Names
from support_agent.review import list_exports, samples, views
from support_agent.review.pages import page_of_list, render_page
from support_agent.review.search import Search

# Each row counts its own progress, which takes a few queries.
SAMPLES_PER_PAGE = 10
LISTS = {"refunds": views.refunds, "actions": views.actions}


@require_POST
def export(request: HttpRequest, name: str) -> HttpResponseBase:
    search, back = Search(request.GET), _address_of(request, name)
    if not search.is_valid():
        messages.error(request, "Nothing was exported: the search is not valid.")
        return redirect(back)
    if views.ExportForm(request.POST).cleaned()["format"] == "csv":
        make, filename = list_exports.csv_of, f"{name}.csv"
    else:
        make, filename = list_exports.bundle_of, f"evidence-{name}.html"
    return _download(request, partial(make, name, search, request.user.pk), filename, back)


@require_POST
def draw(request: HttpRequest, name: str) -> HttpResponse:
    search, form, back = (
        Search(request.GET),
        samples.DrawForm(request.POST),
        _address_of(request, name),
    )
    if not search.is_valid():
        messages.error(request, "No sample was drawn: the search is not valid.")
        return redirect(back)
    if not form.is_valid():
        return LISTS[name](request, form)
    try:
        number = samples.draw(name, search, **form.cleaned_data, user_id=request.user.pk)
    except InvalidRequest as error:
        messages.error(request, f"No sample was drawn. {error}")
        return LISTS[name](request, form)
    return redirect("admin:audit_sample", number)


@require_safe
def all_samples(request: HttpRequest) -> HttpResponse:
    page = page_of(request, samples.streams(), size=SAMPLES_PER_PAGE)
    numbers = [int(stream.name.removeprefix("sample:")) for stream in page]
    loaded, names = [(number, samples.load(number)) for number in numbers], Names()
    rows = [(number, each, each and names(each.actor, each.at)) for number, each in loaded]
    return render_page(request, "samples", "Samples", page=page, rows=rows)


@require_safe
def sample(request: HttpRequest, number: int) -> HttpResponse:
    shown = _sample(number)
    page = page_of_list(request, shown.items)
    customer = "customer" if shown.content["list"] == "actions" else "order__customer"
    found = shown.rows.select_related("order", customer).in_bulk([item.key for item in page])
    access_log.record(request.user.pk, "sample_read", sample=number)
    return render_page(
        request,
        "sample",
        f"Sample {number}",
        sample=shown,
        drawn_by=Names()(shown.actor, shown.at),
        page=page,
        rows=[(item, found.get(item.key)) for item in page],
    )


@require_POST
def export_sample(request: HttpRequest, number: int) -> HttpResponseBase:
    make = partial(list_exports.sample_bundle, _sample(number), request.user.pk)
    back = reverse("admin:audit_sample", args=[number])
    return _download(request, make, f"evidence-sample-{number}.html", back)


def _sample(number: int) -> samples.Drawn:
    if not (found := samples.load(number)):
        raise Http404
    return found


def _address_of(request: HttpRequest, name: str) -> str:
    if name not in LISTS:
        raise Http404
    return f"{reverse(f'admin:audit_{name}')}?{request.GET.urlencode()}"


def _download(
    request: HttpRequest, make: Callable[[], bytes], filename: str, back: str
) -> HttpResponseBase:
    try:
        return FileResponse(io.BytesIO(make()), as_attachment=True, filename=filename)
    except (Alarm, Invalid, InvalidRequest) as error:
        if isinstance(error, Invalid):
            failures.remember(str(error))
        messages.error(request, f"Nothing was exported. {error}")
        return redirect(back)
