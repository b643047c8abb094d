"""The categories, products and customer tiers that a shop really has, for its policy's rules."""

from collections.abc import Collection, Iterable
from functools import cached_property

from orders.models import Customer, Line, Product
from orders.names import unaccented
from orders.policy.facts import Item
from orders.policy.tables import comparable


class ShopWords:
    """Reads each kind when it is first needed. Keys are in the form that rules compare."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, str]] = {}

    def names(self, kind: str) -> dict[str, str]:
        """What to call each `category`, `product` or `tier` on a page."""
        if kind not in self._names:
            self._names[kind] = {comparable(value): name for value, name in self._read(kind)}
        return self._names[kind]

    def product(self, key: str) -> Item | None:
        return self._items.get(key)

    def search(self, kind: str, text: str, without: Collection[str]) -> list[tuple[str, str]]:
        """The value and name of each that has every word of the text, in order of name."""
        words = _bare(text).split()
        found = (
            (key if kind == "product" else name, name)
            for key, name in self.names(kind).items()
            if key not in without and all(word in _bare(name) for word in words)
        )
        return sorted(found, key=lambda pair: pair[1].casefold())

    def _read(self, kind: str) -> Iterable[tuple[str, str]]:
        if kind == "product":
            products = Product.objects.values_list("shop_id", "name")
            return ((shop_id, f"{name} ({shop_id})") for shop_id, name in products)
        if kind == "tier":
            words = set(Customer.objects.values_list("tier", flat=True).distinct())
        else:
            words = set(Product.objects.values_list("category", flat=True).distinct())
            words |= set(Line.objects.order_by().values_list("category", flat=True).distinct())
        return ((word, word) for word in sorted(words, reverse=True) if word.strip())

    @cached_property
    def _items(self) -> dict[str, Item]:
        products = Product.objects.values_list("shop_id", "category", "final_sale")
        return {
            comparable(shop_id): Item(category, final_sale, 0, shop_id)
            for shop_id, category, final_sale in products
        }


def _bare(text: str) -> str:
    return unaccented(text).casefold()
