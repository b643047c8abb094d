"""Scenario files: a shop, what its customers say, and how each conversation should end."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from orders import money, policies
from orders.errors import ShopError
from orders.importing.documents import OrderDocument, read_order
from orders.models import Refund
from orders.policy.format import parse_policy
from support_agent.conversations.intake import MAX_MESSAGE
from support_agent.conversations.photos import MAX_IN_CONVERSATION
from support_agent.evals import expected_actions, products
from support_agent.evals.products import read_product
from support_agent.help.forms import ArticleForm
from support_agent.help.models import Article
from support_agent.lib.toml_input import read_toml, table
from support_agent.llm.types import Json

VERSION = 1
SHIPPED = Path(__file__).parent / "shipped"


def _list(items: Json, **limits: int) -> Json:
    return {"type": "array", "items": items, **limits}


_TEXT = {"type": "string", "minLength": 1}
_ORDERS = _list({"type": "object"})
_ARTICLES = _list(table(dict.fromkeys(("title", "body", "url"), _TEXT), "title", "body"))
_PHRASES = _list({"type": "string", "pattern": r"\S"})
_REFUND = table(
    {
        "order_id": _TEXT,
        "amount": _TEXT,
        "status": {"enum": Refund.Status.values},
        "to": {"enum": Refund.To.values},
    },
    *("order_id", "amount", "status"),
)
_SCENARIO = table(
    {
        "name": _TEXT,
        "customer": _TEXT,
        "policy": {"type": "string"},
        "orders": _ORDERS,
        "articles": _ARTICLES,
        "messages": _list({**_TEXT, "maxLength": MAX_MESSAGE}, minItems=1, maxItems=200),
        "channel": {"enum": ["api", "chat", "email"]},
        "photos": _list({"type": "integer", "minimum": 1}, maxItems=MAX_IN_CONVERSATION),
        "confirm": {"type": "boolean"},
        "supervised": {"type": "boolean"},
        "refunds": _list(_REFUND),
        "actions": _list(expected_actions.SCHEMA),
        "hand_off": {"enum": [True, False, "either"]},
        "says": _PHRASES,
        "never_says": _PHRASES,
    },
    *("name", "messages", "refunds"),
)
SCHEMA = table(
    {
        "version": {"const": VERSION},
        "today": {},
        "policy": {"type": "string"},
        "orders": _ORDERS,
        "products": _list(products.SCHEMA),
        "articles": _ARTICLES,
        "scenarios": _list(_SCENARIO, minItems=1),
    },
    *("version", "today", "scenarios"),
)

# Minor units by order, status, currency and `to`, so that a refund made in two parts equals one.
Totals = Counter[tuple[str, str, str, str]]


@dataclass(frozen=True)
class Scenario:
    name: str
    today: date
    policy: str
    orders: list[Json]
    products: list[Json]
    articles: list[Json]
    customer: str
    confirm: bool
    supervised: bool
    channel: str
    messages: list[str]
    # The numbers of the messages that come with a picture, from 1.
    photos: list[int]
    refunds: Totals
    actions: list[Json]
    # None where a hand-off and an answer are both right.
    hand_off: bool | None
    # Text that some reply must contain, and text that none may.
    says: list[str]
    never_says: list[str]

    @property
    def needs_consent(self) -> bool:
        return self.confirm or self.channel != "api"


def load(path: Path) -> list[Scenario]:
    """Read the scenarios of a file or folder. Raises ValueError, naming the place at fault."""
    files = sorted(path.rglob("*.toml")) if path.is_dir() else [path]
    scenarios = [scenario for file in files for scenario in _in_file(file)]
    if not scenarios:
        raise ValueError(f"{path} holds no .toml file.")
    name, count = Counter(scenario.name for scenario in scenarios).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} scenarios are named {name!r}. Give each a name of its own.")
    return scenarios


def _in_file(file: Path) -> Iterator[Scenario]:
    document = read_toml(file, SCHEMA)
    try:
        today = date.fromisoformat(str(document["today"]))
    except ValueError:
        today = date.min
    if not 1971 <= today.year <= 2200:
        raise ValueError(f"{file}, today: must be a date such as 2026-12-21.")
    for given in document["scenarios"]:
        try:
            yield _scenario(given, document, today)
        except (ValueError, ShopError) as error:
            raise ValueError(f"{file}, {given['name']!r}: {error}") from None


def _scenario(given: Json, shared: Json, today: date) -> Scenario:
    policy = {"policy": policies.example(), **shared, **given}["policy"]
    parse_policy(policy)
    documents = [
        _sandboxed(order) for order in (*shared.get("orders", ()), *given.get("orders", ()))
    ]
    orders = {order.order.shop_id: order for order in map(_read, documents)}
    customer = given.get("customer", "")
    if customer and customer not in {order.customer.shop_id for order in orders.values()}:
        raise ValueError(f"no order belongs to the customer {customer!r}.")
    hand_off = given.get("hand_off", False)
    channel, photos = given.get("channel", "api"), given.get("photos", [])
    if photos and (channel == "api" or max(photos) > len(given["messages"])):
        raise ValueError("photos must number its messages, and needs the channel chat or email.")
    return Scenario(
        name=given["name"],
        today=today,
        policy=policy,
        orders=documents,
        products=_products(shared.get("products", [])),
        articles=_articles([*shared.get("articles", ()), *given.get("articles", ())]),
        customer=customer,
        confirm=given.get("confirm", False),
        supervised=given.get("supervised", False),
        channel=channel,
        messages=given["messages"],
        photos=photos,
        refunds=_expected(given["refunds"], orders),
        actions=_actions(given.get("actions", []), orders),
        hand_off=None if hand_off == "either" else hand_off,
        says=given.get("says", []),
        never_says=given.get("never_says", []),
    )


def _read(document: Json) -> OrderDocument:
    try:
        return read_order(document)
    except ShopError as error:
        raise ValueError(f"order {document.get('id', 'with no id')}: {error}") from None


def _products(documents: list[Json]) -> list[Json]:
    seen = set()
    for document in documents:
        try:
            key = read_product(document).product.shop_id
        except ShopError as error:
            raise ValueError(f"product {document.get('id', 'with no id')}: {error}") from None
        if key in seen:
            raise ValueError(f"two products have the id {key!r}.")
        seen.add(key)
    return documents


def read_article(given: Json) -> Article:
    """An unsaved article. Raises ValueError if the console would refuse it."""
    form = ArticleForm({**given, "published": True, "version": 0})
    if not form.is_valid():
        raise ValueError(f"article {given['title']!r}: {' '.join(form.problems())}")
    article: Article = form.instance
    return article


def _articles(documents: list[Json]) -> list[Json]:
    for document in documents:
        read_article(document)
    return documents


def _actions(actions: list[Json], orders: dict[str, OrderDocument]) -> list[Json]:
    customers = {document.customer.shop_id for document in orders.values()}
    for action in actions:
        for key, known in (("order", orders), ("customer", customers)):
            if (given := action.get(f"{key}_id")) and given not in known:
                raise ValueError(f"it expects an action on {given!r}, which is no {key}.")
    return actions


def _sandboxed(value: Any) -> Any:
    """Convert a TOML order to JSON, with dates as text and every payment in the sandbox."""
    if isinstance(value, list):
        return [_sandboxed(item) for item in value]
    if not isinstance(value, dict):
        return value.isoformat() if isinstance(value, date) else value
    order = {key: _sandboxed(item) for key, item in value.items()}
    if isinstance(payments := order.get("payments"), list):
        order["payments"] = [p | {"gateway": "sandbox"} if type(p) is dict else p for p in payments]
    return order


def _expected(refunds: list[Json], orders: dict[str, OrderDocument]) -> Totals:
    totals: Totals = Counter()
    for refund in refunds:
        if not (document := orders.get(refund["order_id"])):
            raise ValueError(f"it expects a refund on {refund['order_id']!r}, which is no order.")
        currency = document.order.currency
        try:
            amount = money.parse(refund["amount"], currency)
        except ValueError as error:
            raise ValueError(f"the amount {refund['amount']!r} {error}.") from None
        to = refund.get("to", Refund.To.ORIGINAL.value)
        totals[refund["order_id"], refund["status"], currency, to] += amount
    return totals
