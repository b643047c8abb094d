"""The index is no model's table, so backups leave it out, and loading the passages fills it."""

from typing import Any

from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVector
from django.db import migrations

ADD = """INSERT INTO help_index (rowid, heading_words, text_words)
    VALUES (new.id, new.heading_words, new.text_words);"""
REMOVE = """INSERT INTO help_index (help_index, rowid, heading_words, text_words)
    VALUES ('delete', old.id, old.heading_words, old.text_words);"""
TRIGGERS = {"insert": ADD, "delete": REMOVE, "update": REMOVE + ADD}
GIN = GinIndex(SearchVector("heading_words", "text_words", config="english"), name="help_index")


def create(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.add_index(apps.get_model("help_articles", "Passage"), GIN)
        return
    editor.execute(
        "CREATE VIRTUAL TABLE help_index USING fts5(heading_words, text_words, "
        "content=help_articles_passage, content_rowid=id, tokenize='porter unicode61')"
    )
    for event, statements in TRIGGERS.items():
        editor.execute(
            f"CREATE TRIGGER help_index_{event} AFTER {event} ON help_articles_passage "
            f"BEGIN {statements} END"
        )


def drop(apps: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.remove_index(apps.get_model("help_articles", "Passage"), GIN)
        return
    for event in TRIGGERS:
        editor.execute(f"DROP TRIGGER help_index_{event}")
    editor.execute("DROP TABLE help_index")


class Migration(migrations.Migration):
    dependencies = [("help_articles", "0001_initial")]

    operations = [migrations.RunPython(create, drop)]
