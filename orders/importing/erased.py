"""Keeping erased customers out of what is imported."""

from collections.abc import Sequence
from dataclasses import replace

from orders import forgetting
from orders.importing.documents import OrderDocument, digest_of
from orders.models import Customer, ErasedName, Order


def without_erased(documents: Sequence[OrderDocument]) -> list[OrderDocument]:
    """An erased customer's orders still come in, but for their blank record."""
    return [
        _for_blank_record(document, blank) if blank else document
        for document, blank in zip(documents, _blank_records(documents), strict=True)
    ]


def erased_meanwhile(documents: Sequence[OrderDocument]) -> bool:
    """Whether an erasure has overtaken `without_erased`. Ask once the customers are locked."""
    blanks = zip(documents, _blank_records(documents), strict=True)
    return any(blank not in (None, document.customer.shop_id) for document, blank in blanks)


def _blank_records(documents: Sequence[OrderDocument]) -> list[str | None]:
    if not ErasedName.objects.exists():
        return [None] * len(documents)
    ids = [document.order.shop_id for document in documents]
    stored = Order.objects.filter(shop_id__in=ids, customer__erased_names__isnull=False)
    owners = dict(stored.values_list("shop_id", "customer__shop_id"))
    by_name = forgetting.erased_records([(d.customer, d.order.placed_at) for d in documents])
    return [owners.get(shop_id, named) for shop_id, named in zip(ids, by_name, strict=True)]


def _for_blank_record(document: OrderDocument, shop_id: str) -> OrderDocument:
    gaps = document.gaps and replace(document.gaps, customer_id=False)
    blank = replace(document, customer=Customer(shop_id=shop_id), gaps=gaps)
    blank.order.digest = ""
    blank.order.digest = digest_of(blank)
    return blank
