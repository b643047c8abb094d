"""A tool's schema as OpenAI and compatible servers can take it.

The result may allow more than the full schema, which still checks every call. It depends on the
schema alone, so that the start of the prompt stays the same for a provider's cache.
"""

from typing import Any

from support_agent.llm.types import Json

# llama.cpp compiles a schema to a grammar, which fails on a long repetition and on many patterns.
# Other servers refuse keywords that they do not know.
LEFT_OUT = frozenset(
    {"minLength", "maxLength", "pattern", "patternProperties", "propertyNames", "multipleOf"}
    | {"not", "if", "then", "else", "dependentRequired", "dependentSchemas", "uniqueItems"}
    | {"$schema", "$id", "$comment"}
)
# A small bound compiles, and tells the model something that it might get wrong.
BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minItems", "maxItems")
MAX_BOUND = 100
COMBINATORS = ("anyOf", "oneOf", "allOf")
SCHEMAS_BY_NAME = ("properties", "$defs", "definitions")
TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


def portable(schema: Any) -> Json:
    if not isinstance(schema, dict):
        # JSON Schema allows `true` in place of a schema, but Ollama does not.
        return {}
    kept = {key: _value(key, value) for key, value in schema.items() if _is_kept(key, schema)}
    if "const" in kept:
        kept["enum"] = [kept.pop("const")]
    if kept.get("enum") and "type" not in kept:
        kept = {"type": _type_of(kept["enum"]), **kept}
    # OpenAI refuses an array without `items`, and an object without `properties`.
    if kept.get("type") == "array":
        kept.setdefault("items", {})
    if kept.get("type") == "object" and "properties" not in kept:
        # Given `properties`, llama.cpp allows no others unless it is told to.
        kept = {"additionalProperties": True, **kept, "properties": {}}
    return kept


def _is_kept(key: str, schema: Json) -> bool:
    if key in BOUNDS:
        return bool(abs(schema[key]) <= MAX_BOUND)
    if key in COMBINATORS:
        # Beside a type they only add conditions, but llama.cpp would read them in its place.
        return "type" not in schema
    if key == "additionalProperties":
        # Without the patterns, it would apply to the properties that they allow.
        return "patternProperties" not in schema
    return key not in LEFT_OUT


def _value(key: str, value: Any) -> Any:
    if key in SCHEMAS_BY_NAME:
        return {name: portable(part) for name, part in value.items()}
    if key in (*COMBINATORS, "prefixItems"):
        return [portable(part) for part in value]
    if key == "items" or (key == "additionalProperties" and isinstance(value, dict)):
        return portable(value)
    return value


def _type_of(choices: list[Any]) -> str | list[str]:
    found = {TYPES.get(type(choice), "string") for choice in choices}
    names = sorted(found - {"integer"} if "number" in found else found)
    return names[0] if len(names) == 1 else names
