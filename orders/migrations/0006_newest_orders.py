from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def add_index(apps: object, editor: BaseDatabaseSchemaEditor) -> None:
    """SQLite refuses NULLS LAST in an index, and its plain index already runs in this order."""
    if editor.connection.vendor == "postgresql":
        editor.execute(
            "CREATE INDEX newest_orders ON orders_order (placed_at DESC NULLS LAST, id DESC)"
        )


class Migration(migrations.Migration):
    dependencies = [("orders", "0005_list_order")]
    operations = [migrations.RunPython(add_index)]
