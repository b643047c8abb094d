"""Trigram indexes on PostgreSQL. Searches give the same without them, but read every row."""

import logging
from typing import Any

from django.db import DatabaseError, migrations, transaction

INDEXES = {
    "conversations_by_words": "conversations_conversation USING gin (search_text gin_trgm_ops)",
    "customers_by_words": (
        "orders_customer USING gin "
        "(UPPER(name) gin_trgm_ops, email_key gin_trgm_ops, UPPER(shop_id) gin_trgm_ops)"
    ),
    "orders_by_words": "orders_order USING gin (number_key gin_trgm_ops)",
    "lines_by_words": "orders_line USING gin (UPPER(name) gin_trgm_ops, sku gin_trgm_ops)",
}


def add(apps: Any, editor: Any) -> None:
    if editor.connection.vendor != "postgresql":
        return
    try:
        with transaction.atomic():
            editor.execute("CREATE EXTENSION IF NOT EXISTS pg_trgm")
            for name, definition in INDEXES.items():
                # Every search reads the whole list of pending rows, so it is kept short.
                editor.execute(
                    f"CREATE INDEX {name} ON {definition} WITH (gin_pending_list_limit = 256)"
                )
    except DatabaseError as error:
        logging.getLogger(__name__).warning("Searches will have no index: %s", error)


def remove(apps: Any, editor: Any) -> None:
    for name in INDEXES:
        editor.execute(f"DROP INDEX IF EXISTS {name}")


class Migration(migrations.Migration):
    dependencies = [
        ("console", "0001_initial"),
        ("conversations", "0003_run_in_person"),
        ("orders", "0007_shopify_order_once"),
    ]
    operations = [migrations.RunPython(add, remove)]
