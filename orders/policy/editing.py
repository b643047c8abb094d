"""Changing values in a policy's text, while keeping its comments and layout."""

import json
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from orders.policy.format import parse_policy, read_document
from orders.policy.tables import PolicyError

Document = dict[str, Any]


def value_at(table: Any, path: str) -> Any:
    """The value at a path such as `limits.USD.automatic` or `rules.0.name`, or None."""
    for key in path.split("."):
        table = table[int(key)] if isinstance(table, list) else (table or {}).get(key)
    return table


def put(table: Any, path: str, value: Any) -> None:
    """None removes the key, and any table that this leaves empty."""
    key, _, rest = path.partition(".")
    if isinstance(table, list):
        put(table[int(key)], rest, value)
    elif rest:
        put(table.setdefault(key, {}), rest, value)
        if not table[key]:
            del table[key]
    elif value is None:
        table.pop(key, None)
    else:
        table[key] = value


def rewrite(source: str, document: Document) -> str:
    """The text of `document`, as close to `source` as it can be. Raises PolicyError if invalid."""
    before = read_document(source)
    if before == document:
        return source
    kept = None
    # tomlkit cannot edit every layout, such as a table within an inline one. So its text is read
    # back, and if that is not the document, the comments are given up and all is written afresh.
    with suppress(TOMLKitError, PolicyError, ValueError, LookupError, TypeError):
        text = _patched(source.removeprefix("\ufeff"), before, document)
        kept = text if read_document(text) == document else None
    text = _patched("", {}, document) if kept is None else kept
    parse_policy(text)
    return text


def _patched(source: str, before: Document, after: Document) -> str:
    top = tomlkit.parse(f"{source.rstrip()}\n" if source.strip() else "")
    old_rules, rules = before.get("rules", []), after.get("rules", [])
    _update(top, {**before, "rules": None}, {**after, "rules": None}, inline=False)
    if rules and rules != old_rules:
        top["rules"] = _rule_tables(list(top.get("rules", [])), old_rules, rules)
    elif "rules" not in after:
        top.pop("rules", None)
    return tomlkit.dumps(top).strip("\n") + "\n"


def _rule_tables(tables: list[Any], before: list[Document], after: list[Document]) -> Any:
    places = {rule["name"]: place for place, rule in enumerate(before)}
    result = tomlkit.aot()
    for place, rule in enumerate(after):
        # With as many rules as before, one with a new name is the old one in its place, renamed.
        old = places.get(rule["name"], place if len(before) == len(after) else None)
        table = tomlkit.table() if old is None else tables[old]
        _update(table, {} if old is None else before[old], rule, inline=True)
        table.trivia.indent = ""
        if not table.as_string().endswith("\n\n"):
            table.add(tomlkit.nl())
        result.append(table)
    return result


def _update(table: Any, before: Document, after: Document, *, inline: bool) -> None:
    for key in before.keys() - after.keys():
        del table[key]
    for key, value in after.items():
        if key in before and before[key] == value:
            continue
        if key in before and isinstance(value, dict) and not inline:
            _update(table[key], before[key], value, inline=False)
        else:
            table[key] = _item(value, inline=inline)


def _item(value: Any, *, inline: bool) -> Any:
    if inline or not isinstance(value, dict):
        written = _written(value)
        return value if isinstance(value, bool) else tomlkit.value(written)
    only_tables = bool(value) and all(isinstance(each, dict) for each in value.values())
    table = tomlkit.table(is_super_table=only_tables)
    _update(table, {}, value, inline=False)
    return table


def _written(value: Any) -> str:
    """JSON's strings are TOML's too, whereas tomlkit writes escapes that tomllib cannot read."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_written(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, Decimal | date):
        return str(value)
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
