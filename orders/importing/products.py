"""Importing a file of products, in the formats of docs/catalogue.md."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, BinaryIO

from django.conf import settings
from django.db import transaction

from orders import money, platforms
from orders.errors import InvalidRequest
from orders.importing.fields import Fields
from orders.importing.files import BATCH, SAMPLE, Report, open_source
from orders.importing.json_files import MAX_ORDER_CHARACTERS
from orders.importing.options import Options
from orders.importing.rows import Draft
from orders.importing.shopify_products import MAX_VARIANTS
from orders.importing.tables import ProductTable
from orders.models import Order, Product, Variant
from orders.models.shop import ID_LENGTH

MAX_NAME = 500
# A longer description is cut to this.
MAX_DESCRIPTION = 5000
PRODUCT_FIELDS = ("name", "currency", "category", "description", "final_sale", "platform_id")
VARIANT_FIELDS = ("shop_id", "sku", "options", "price", "available")
# Fields by which an imported variant is matched to a stored one, the most reliable first.
MATCH_FIELDS = (("shop_id",), ("options", "sku"), ("sku",))


@dataclass(frozen=True)
class ProductDocument:
    product: Product
    variants: list[Variant]
    # The fields that its table has no column for. A stored product keeps them.
    omitted: Collection[str] = ()


def import_products(
    file: BinaryIO,
    options: Options | None = None,
    *,
    final_sale_tag: str = "",
    dry_run: bool = False,
    resume: Report | None = None,
    progress: Callable[[Report, float], object] = lambda report, share: None,
) -> Report:
    """Import every product that can be read, and report the others by row.

    To continue an interrupted import, pass as `resume` the last report that `progress` got.
    Raises InvalidRequest when the file as a whole cannot be read.
    """
    options = options or Options()
    options = replace(options, currency=options.currency or _only_currency())
    tag = final_sale_tag.strip() or settings.FINAL_SALE_TAG
    with open_source(file, options, ProductTable) as source:
        report = Report(source.format, source.encoding)
        for row, text in source.warnings:
            report.warn(row, text)
        documents = _read_all(source.entries, options.currency, tag, report)
        if resume:
            _pass_over(documents, resume, report)
        while batch := list(islice(documents, BATCH)):
            report.sample += map(_summary, batch[: SAMPLE - len(report.sample)])
            with transaction.atomic():
                # In one order, so that two imports at once cannot wait for each other's locks.
                for document in sorted(batch, key=lambda document: document.product.shop_id):
                    outcome = save_product(document)
                    setattr(report, outcome, getattr(report, outcome) + 1)
                transaction.set_rollback(dry_run)
            progress(report, source.share_done(report.orders))
    return report


def _pass_over(documents: Iterator[ProductDocument], done: Report, report: Report) -> None:
    """Take over an earlier run's counts. Its rows are read again, to know the ids that they use."""
    for _ in islice(documents, done.orders - done.refused):
        pass
    report.created, report.updated, report.unchanged = done.created, done.updated, done.unchanged
    report.sample = done.sample


def _summary(document: ProductDocument) -> dict[str, Any]:
    product = document.product
    return {
        "name": product.name,
        "category": product.category,
        "final_sale": product.final_sale,
        "variants": len(document.variants),
        "currency": product.currency,
        "price": money.plain(min(each.price for each in document.variants), product.currency),
    }


def _only_currency() -> str:
    """The currency of all the orders, or if there are none yet, of all the products."""
    for rows in (Order.objects.all(), Product.objects.all()):
        if codes := list(rows.order_by().values_list("currency", flat=True).distinct()[:2]):
            return codes[0] if len(codes) == 1 else ""
    return ""


def _read_all(
    entries: Iterable[tuple[int, Any]], currency: str, tag: str, report: Report
) -> Iterator[ProductDocument]:
    first_rows: dict[str, int] = {}
    for row, entry in entries:
        try:
            document = _read_entry(entry, currency, tag)
        except InvalidRequest as error:
            report.refuse(row, str(error))
            continue
        # Saving it again would take the first row's variants for gone.
        if (first := first_rows.setdefault(document.product.shop_id, row)) != row:
            report.refuse(row, f"id repeats row {first}. Give a product all its variants at once.")
        else:
            yield document


def _read_entry(entry: Any, currency: str, tag: str) -> ProductDocument:
    if isinstance(entry, InvalidRequest):
        raise entry
    if not isinstance(entry, Draft):
        return read_product(entry, currency)
    document = read_product(entry.values | {"final_sale": has_tag(entry.values["tags"], tag)})
    return replace(document, omitted=entry.gaps.columns)


def has_tag(tags: Iterable[str], tag: str) -> bool:
    return _tag_key(tag) in map(_tag_key, tags)


def _tag_key(tag: str) -> str:
    return re.sub(r"[\s_-]+", " ", tag.strip().casefold())


def read_product(values: Any, default_currency: str = "") -> ProductDocument:
    """Raises InvalidRequest, naming the first field at fault."""
    if not isinstance(values, dict):
        raise InvalidRequest("A product must be a JSON object.")
    top = Fields(values, "")
    product = Product(
        shop_id=top.id("id"),
        # Lines are matched by name, and a table's cells have no non-breaking spaces.
        name=top.text("name", required=True, limit=MAX_NAME).replace("\xa0", " "),
        currency=top.currency_code("currency", default_currency),
        category=top.text("category"),
        description=top.text("description", limit=MAX_ORDER_CHARACTERS)[:MAX_DESCRIPTION],
        final_sale=top.flag("final_sale"),
    )
    top.currency = product.currency
    variants: dict[tuple[str, str], Variant] = {}
    for fields in top.objects("variants", MAX_VARIANTS):
        variant = _variant(fields)
        key = ("id", variant.shop_id) if variant.shop_id else ("sku", variant.sku)
        if variants.setdefault(key, variant) is not variant:
            raise fields.error(key[0], f"repeats {key[1]!r}")
    if not variants:
        raise top.error("variants", "must hold at least one variant")
    return ProductDocument(product, list(variants.values()))


def _variant(fields: Fields) -> Variant:
    variant = Variant(
        shop_id=fields.text("id", limit=ID_LENGTH),
        sku=fields.text("sku", limit=ID_LENGTH),
        options=fields.options("options"),
        price=fields.amount("price", required=True),
        available=fields.flag("available") or not fields.has("available"),
    )
    if not (variant.shop_id or variant.sku):
        raise fields.error("id", "or sku is required")
    return variant


@transaction.atomic(savepoint=False)
def save_product(document: ProductDocument) -> str:
    """Return "created", "updated" or "unchanged"."""
    details = _values(document.product, set(PRODUCT_FIELDS).difference(document.omitted))
    product, created = Product.objects.select_for_update().get_or_create(
        shop_id=document.product.shop_id, defaults=details
    )
    if product.platform_id and not document.product.platform_id and platforms.connected():
        # A file is older than what the live connection has read.
        return "unchanged"
    if changed := details != _values(product, details):
        Product.objects.filter(pk=product.pk).update(**details)
    changed |= _save_variants(product, document, [] if created else product.variants.all())
    return "created" if created else "updated" if changed else "unchanged"


def _save_variants(product: Product, document: ProductDocument, stored: Iterable[Variant]) -> bool:
    """Return whether anything changed."""
    known, gone = _match(document.variants, stored)
    new, changed = [], []
    for n, variant in enumerate(document.variants):
        variant.product = product
        if not (old := known.get(n)):
            new.append(variant)
            continue
        variant.pk, variant.shop_id = old.pk, variant.shop_id or old.shop_id
        if "options" in document.omitted:
            variant.options = old.options
        if _values(variant, VARIANT_FIELDS) != _values(old, VARIANT_FIELDS):
            changed.append(variant)
    # A variant that is gone is kept, because old orders find their product through it.
    for variant in gone:
        if variant.available:
            variant.available = False
            changed.append(variant)
    Variant.objects.bulk_create(new)
    Variant.objects.bulk_update(changed, VARIANT_FIELDS, batch_size=BATCH)
    return bool(new or changed)


def _match(
    given: list[Variant], stored: Iterable[Variant]
) -> tuple[dict[int, Variant], list[Variant]]:
    """Each given variant's stored one, by its position, and the stored ones left over."""
    known: dict[int, Variant] = {}
    left = {old.pk: old for old in stored}
    for fields in MATCH_FIELDS:
        alike = {key: old for old in left.values() if (key := _match_key(old, fields))}
        for n, variant in enumerate(given):
            if n not in known and (old := alike.pop(_match_key(variant, fields), None)):
                known[n] = left.pop(old.pk)
    return known, list(left.values())


def _match_key(variant: Variant, fields: tuple[str, ...]) -> str:
    """Empty if the variant lacks the last of the fields."""
    values = [getattr(variant, field) for field in fields]
    return json.dumps(values, sort_keys=True) if values[-1] else ""


def _values(row: Product | Variant, fields: Iterable[str]) -> dict[str, Any]:
    return {field: getattr(row, field) for field in fields}
