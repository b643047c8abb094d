"""What the reviewer's pages share."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from audit.health import health
from support_agent.console.filters import PageNumber

PER_PAGE = 50


def render_page(request: HttpRequest, name: str, title: str, **context: Any) -> HttpResponse:
    context = {**admin.site.each_context(request), "title": title, "health": health(), **context}
    page = render_to_string(f"admin/review/{name}.html", context, request)
    # Logged text may hold a lone surrogate, which strict UTF-8 cannot encode.
    return HttpResponse(page.encode("utf-8", "backslashreplace"))


def page_of_list(request: HttpRequest, rows: Sequence[Any]) -> Page[Any]:
    """Like `filters.page_of`, for rows that are worked out and not queried."""
    paginator: Any = Paginator(rows, PER_PAGE)
    paginator.total = f"{len(rows):,}"
    page: Page[Any] = paginator.get_page(PageNumber(request.GET).given.get("page", 1))
    return page
