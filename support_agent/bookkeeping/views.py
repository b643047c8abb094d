from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.utils import timezone

from support_agent.access.roles import Ability
from support_agent.bookkeeping.export import report_csv
from support_agent.bookkeeping.forms import PeriodForm, recent_months
from support_agent.console.csv_responses import csv_response
from support_agent.console.filters import PAGE_SIZE
from support_agent.console.permissions import allow

SHORTCUTS = 6


@allow(get=Ability.READ)
def report(request: HttpRequest) -> HttpResponse:
    return _page(request, PeriodForm(request.GET))


@allow(get=Ability.READ)
def export(request: HttpRequest) -> HttpResponseBase:
    form = PeriodForm(request.GET)
    if not form.is_valid():
        return _page(request, form)
    first, last = (day.isoformat() for day in form.period)
    name, lines = f"refunds-paid-{first}-to-{last}.csv", report_csv(form.report())
    return csv_response(request, lines, name, "report_exported", first=first, last=last)


def _page(request: HttpRequest, form: PeriodForm) -> HttpResponse:
    context: dict[str, Any] = {
        "form": form,
        "months": recent_months(SHORTCUTS)[::-1],
        "zone": timezone.get_current_timezone_name(),
    }
    if not form.is_valid():
        return render(request, "bookkeeping/report.html", context, status=400)
    found = form.report()
    totals = found.totals()
    paginator: Any = Paginator(found.listing(), PAGE_SIZE)
    # The totals have counted the rows already.
    paginator.count = sum(total.sums["rows"] for total in totals)
    page = paginator.get_page(request.GET.get("page"))
    context |= {"totals": totals, "page": page, "rows": found.rows_of(page), "period": form.period}
    return render(request, "bookkeeping/report.html", context)
