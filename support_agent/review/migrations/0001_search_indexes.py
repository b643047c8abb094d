"""Indexes on PostgreSQL for reviewers' searches, which would otherwise read the whole log."""

from typing import Any

from django.db import migrations


def holding(*fragments: str) -> str:
    return "audit_body (entry_id) WHERE " + " OR ".join(
        f"content LIKE $$%{fragment}%$$".replace("_", r"\_") for fragment in fragments
    )


ERROR = '"error":{"kind":'
AFTER_NAME = """SUBSTRING(content, STRPOS(content, '"name":"') + 8, 101)"""
INDEXES = {
    # Over every row, since the planner keeps no statistics for a partial index.
    "calls_by_tool": f"""audit_body ((
        CASE WHEN content LIKE '{{"index":%'
        THEN UPPER(LEFT({AFTER_NAME}, STRPOS({AFTER_NAME}, '"'))) END
    ))""",
    "denying_entries": holding('"outcome":"deny"'),
    "failed_calls": holding(f'{ERROR}"timeout"', f'{ERROR}"tool_error"'),
    "model_mistakes": holding(
        f'{ERROR}"invalid_input"',
        f'{ERROR}"unknown_tool"',
        f'{ERROR}"forbidden"',
        '"stop":"incomplete"',
    ),
    "entries_by_person": "audit_entry (actor) WHERE actor NOT IN ('agent', 'customer', 'system')",
}


def add(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        for name, definition in INDEXES.items():
            editor.execute(f"CREATE INDEX {name} ON {definition}", None)
        editor.execute("ANALYZE audit_body")


def remove(apps: Any, editor: Any) -> None:
    for name in INDEXES:
        editor.execute(f"DROP INDEX IF EXISTS {name}")


class Migration(migrations.Migration):
    dependencies = [("audit", "0004_append_only_leaves")]
    operations = [migrations.RunPython(add, remove)]
