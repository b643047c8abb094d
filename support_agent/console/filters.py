"""Reading the query string of a list. A value that makes no sense is ignored."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import Any

from django.core.paginator import Page, Paginator
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone

PAGE_SIZE = 30
MAX_SEARCH = 200
MAX_COUNTED = 1000
MAX_LISTED = 200


def page_of(request: HttpRequest, rows: QuerySet[Any]) -> Page[Any]:
    number = request.GET.get("page", "")
    before = PAGE_SIZE * (int(number) - 1) if number.isdecimal() and len(number) < 10 else 0
    paginator: Any = Paginator(rows, PAGE_SIZE)
    # Counting every row would make each list slower with each day of business.
    most = max(before, 0) + MAX_COUNTED
    paginator.count = count_up_to(most + 1, rows)
    paginator.total = count_text(paginator.count, most)
    return paginator.get_page(number)  # type: ignore[no-any-return]


def count_up_to(most: int, rows: QuerySet[Any]) -> int:
    return rows.values("pk").order_by()[:most].count()


def count_text(count: int, most: int = MAX_COUNTED) -> str:
    return f"{most:,}+" if count > most else f"{count:,}"


def search_words(request: HttpRequest) -> str:
    return request.GET.get("q", "").strip()[:MAX_SEARCH]


def matching(request: HttpRequest, condition: Callable[[str], Q]) -> Q:
    return condition(words) if (words := search_words(request)) else Q()


def among(field: str, rows: QuerySet[Any], column: str) -> Q:
    """Whether `field` is in that column of `rows`.

    Few are given as a list, since a subquery after OR rules every index out. Many stay a subquery,
    which PostgreSQL may read whole.
    """
    keys = list(rows.order_by().values_list(column, flat=True)[:MAX_LISTED])
    if len(keys) < MAX_LISTED:
        return Q(**{f"{field}__in": keys})
    return Q(Exists(rows.filter(**{column: OuterRef(field)})))


def customer_named(words: str) -> Q:
    return (
        Q(name__icontains=words)
        | Q(email_key__contains=words.casefold())
        | Q(shop_id__iexact=words)
    )


def in_period(request: HttpRequest) -> Q:
    """Rows created from the day `from` to the day `to`, both included."""
    return created_between(_day(request, "from"), _day(request, "to"))


def created_between(first: date | None, last: date | None, prefix: str = "") -> Q:
    condition = Q()
    if first:
        condition &= Q(**{f"{prefix}created_at__gte": midnight(first)})
    if last:
        condition &= Q(**{f"{prefix}created_at__lt": midnight(last + timedelta(days=1))})
    return condition


def _day(request: HttpRequest, name: str) -> date | None:
    try:
        day = date.fromisoformat(request.GET.get(name, ""))
    except ValueError:
        return None
    return day if 1970 <= day.year <= 2200 else None


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), timezone.get_current_timezone())
