"""Choosing among the shop's categories, products or tiers, of which there may be thousands."""

from dataclasses import dataclass
from typing import Any

from django import forms

from orders.policy.tables import comparable
from orders.shop_words import ShopWords
from support_agent.console.policy.fields import listed

KINDS = {"category": "Categories", "product": "Products", "tier": "Customer tiers"}
MAX_OFFERED = 8
# Each tick is a field of the request, and Django takes only so many of those.
MAX_TICKED = 250


@dataclass(frozen=True)
class Options:
    kind: str
    # Each is a value and its name.
    ticked: list[tuple[str, str]]
    offered: list[tuple[str, str]]
    not_shown: int


def options(kind: str, chosen: list[str], search: str, words: ShopWords) -> Options:
    names, keys = words.names(kind), {comparable(value): value for value in chosen}

    def name(key: str, value: str) -> str:
        return names.get(key, f"{value} (not in your shop)") if key else "None given"

    found = words.search(kind, search, without=keys)
    offered, typed = found[:MAX_OFFERED], comparable(search)
    # A rule may be written before the first order of its category or tier arrives.
    if typed and kind != "product" and not found and typed not in keys:
        offered = [(search, name(typed, search))]
    ticked = [(value, name(key, value)) for key, value in keys.items()]
    return Options(kind, ticked, offered, max(len(found) - MAX_OFFERED, 0))


class Picker(forms.Field):
    """Values past the first MAX_TICKED are not shown, and stay as they are."""

    widget = forms.MultipleHiddenInput

    def __init__(self, kind: str) -> None:
        super().__init__(label=KINDS[kind], required=False)
        self.kind = kind

    @property
    def kept(self) -> list[str]:
        return listed(self.initial)[MAX_TICKED:]

    def prepare_value(self, value: Any) -> list[str]:
        return listed(value)[:MAX_TICKED] if value is self.initial else listed(value)

    def clean(self, value: Any) -> list[str] | None:
        return list(dict.fromkeys([*listed(value), *self.kept])) or None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return set(map(comparable, listed(initial))) != set(map(comparable, self.clean(data) or ()))
