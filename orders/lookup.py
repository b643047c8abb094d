"""Finding orders and customers by what people type."""

import re
from dataclasses import dataclass
from datetime import date

from django.db.models import F, Q, QuerySet

from orders import platforms
from orders.errors import InvalidRequest, NotFound
from orders.models import Customer, Line, Order

MAX_FOUND = 10
MAX_SEARCHED = 200
MAX_WORDS = 60
# How many unknown numbers of one query a live platform is asked for.
MAX_FETCHED = 3
NEWEST_FIRST = (F("placed_at").desc(nulls_last=True), "-pk")

EMAIL = re.compile(r"[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+")
TOKEN = re.compile(r"#?[^\s#,;:!?()\"'“”‘’<>\[\]，。？！]+")
ASCII_TOKEN = re.compile(r"#?[A-Za-z0-9][A-Za-z0-9_-]*")
ORDER_NUMBER = re.compile(r"(?=.*\d)[^@\x00-\x1f]{1,50}")
WORD = re.compile(r"[^\W\d_]{2,}")
FILLER = frozenset(
    """a about ago all am an and any are arrived as at back be bought but by came can cancel could
    day days did do does for from get got had has have hello help hi how if in is it item items
    just last like me money month my need new no not of on one or order ordered orders our please
    purchase refund return returned send set so status thank thanks that the them these they this
    those to us want was we week were what when where which will with would yesterday you your
    """.split()  # noqa: SIM905
)


def number_key(order_id: str) -> str:
    """`#1001`, ` 1001 ` and `1001` are one number, and so are `A-8821` and `a-8821`."""
    return order_id.strip().lstrip("#").strip().casefold()


def get_order(order_id: str, *, of: Customer | None = None) -> Order:
    """Someone else's order is not found, in the same words as one that does not exist."""
    candidates = list(_orders_of(of).filter(number_key=number_key(order_id)))
    exact = [order for order in candidates if order.shop_id == order_id]
    if len(candidates) == 1 or exact:
        return (exact or candidates)[0]
    if candidates:
        ids = " or ".join(sorted(repr(order.shop_id) for order in candidates))
        raise InvalidRequest(f"$.order_id: {order_id!r} could be {ids}. Ask which is meant.")
    raise NotFound(f"There is no order {order_id!r}" + (" for this customer." if of else "."))


def get_or_fetch_order(order_id: str, *, of: Customer | None = None) -> Order:
    """Also asks a live platform for an order that is not here. Call it outside any transaction."""
    _fetch_missing([order_id])
    try:
        return get_order(order_id, of=of)
    except NotFound as missing:
        hints = (platform.blind_spot() for platform in platforms.connected())
        raise NotFound(" ".join(filter(None, [str(missing), *hints]))) from None


def _fetch_missing(numbers: list[str]) -> None:
    if not platforms.connected():
        return
    likely = {number_key(text): text for text in numbers if ORDER_NUMBER.fullmatch(text.strip())}
    here = Order.objects.filter(number_key__in=likely).values_list("number_key", flat=True)
    known = set(here)
    platforms.fetch_orders([text for key, text in likely.items() if key not in known][:MAX_FETCHED])


def get_customer(id_or_email: str) -> Customer:
    text = id_or_email.strip()
    by_id = Customer.objects.filter(shop_id=text).first()
    # A webhook may have named someone by email before the shop sent their record.
    if by_id and ("@" not in text or by_id.orders.exists()):
        return by_id
    found = list(Customer.objects.filter(email_key=text.casefold())[:2]) if text else []
    if by_id and len(found) != 1:
        return by_id
    if len(found) > 1:
        raise InvalidRequest("$.customer_id: several customers have that email. Use an id.")
    if not found:
        raise NotFound(f"There is no customer {text!r}.")
    return found[0]


@dataclass(frozen=True)
class Found:
    # number, item or recent (the customer's latest, when the words matched nothing)
    matched_by: str
    orders: list[Order]
    customer: Customer | None


def find_orders(
    query: str, *, of: Customer | None, after: date | None = None, before: date | None = None
) -> Found:
    """It may ask a live platform, so call it outside any transaction."""
    tokens = _tokens(query)
    _fetch_missing([token for token in tokens if " " not in token])
    by_number = _orders_of(of).filter(number_key__in=[number_key(token) for token in tokens])
    if orders := list(by_number.prefetch_related("lines").order_by(*NEWEST_FIRST)[:MAX_FOUND]):
        return Found("number", orders, of)

    customer = of or _customer_named(query, tokens)
    candidates = _orders_of(customer)
    if after:
        candidates = candidates.exclude(placed_at__date__lt=after)
    if before:
        candidates = candidates.exclude(placed_at__date__gt=before)
    stems = _stems(EMAIL.sub(" ", query))
    if not customer:
        named = Q(pk__in=[])
        for stem in stems:
            named |= Q(name__icontains=stem)
        candidates = candidates.filter(pk__in=Line.objects.filter(named).values("order"))
    recent = list(candidates.prefetch_related("lines").order_by(*NEWEST_FIRST)[:MAX_SEARCHED])
    scores = [max(_score(line, query, stems) for line in order.lines.all()) for order in recent]
    if best := max(scores, default=0):
        orders = [order for order, score in zip(recent, scores, strict=True) if score == best]
        return Found("item", orders[:MAX_FOUND], customer)
    return Found("recent", recent[:MAX_FOUND] if customer else [], customer)


def _orders_of(customer: Customer | None) -> QuerySet[Order]:
    orders = Order.objects.select_related("customer")
    return orders.filter(customer=customer) if customer else orders


def _tokens(query: str) -> list[str]:
    """Whatever could be an id. A short bare number is a quantity, unless "order" precedes it."""
    tokens = [query]
    for match in [*TOKEN.finditer(query), *ASCII_TOKEN.finditer(query)]:
        token = match[0].rstrip(".")
        before = query[max(match.start() - 30, 0) : match.start()]
        after_order = re.search(r"order(?: number| no\.?)?:? *$", before, re.I)
        if not (token.isdecimal() and len(token) < 3) or after_order:
            tokens.append(token)
    return list(dict.fromkeys(tokens))[: 5 * MAX_WORDS]


def _customer_named(query: str, tokens: list[str]) -> Customer | None:
    emails = [email.casefold() for email in EMAIL.findall(query)]
    named = list(Customer.objects.filter(Q(shop_id__in=tokens) | Q(email_key__in=emails))[:2])
    return named[0] if len(named) == 1 else None


def _stems(text: str) -> set[str]:
    words = [word for word in WORD.findall(text.casefold()) if word not in FILLER][:MAX_WORDS]
    return {re.sub(r"(?<=..)(?:es|s|e|ies|y)$", "", word) for word in words}


def _score(line: Line, query: str, stems: set[str]) -> int:
    # Chinese and Japanese have no spaces to split on.
    quoted = not line.name.isascii() and line.name.casefold() in query.casefold()
    by_sku = bool(line.sku) and line.sku.casefold() in query.casefold().split()
    return len(stems & _stems(line.name)) + quoted + by_sku
