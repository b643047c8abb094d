from typing import Any

from django.core.management import call_command
from django.db import migrations


def create_table(apps: Any, schema_editor: Any) -> None:
    call_command("createcachetable", "access_cache", database=schema_editor.connection.alias)


class Migration(migrations.Migration):
    dependencies = [("access", "0002_people")]
    operations = [migrations.RunPython(create_table, migrations.RunPython.noop)]
