"""JSON schemas as a model should see them, and help for a model that gets one wrong."""

import contextlib
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import msgspec
from pydantic import ValidationError

from remit.contracts.text import Json, shorten, too_deep

_NOISE = {"title", "discriminator", "$schema", "$id", "$comment", "$defs", "definitions"}
_SCHEMAS_BY_NAME = {"properties", "patternProperties", "dependentSchemas"}
_SCHEMAS = {"items", "prefixItems", "contains", "additionalProperties", "propertyNames"}
_SCHEMAS |= {"anyOf", "oneOf", "allOf", "not", "if", "then", "else"}
_MAX_INLINED = 500  # definitions that each use the next one twice would otherwise double at every level
_MAX_PROBLEMS = 8

UNEXPECTED = "not expected, so leave it out"
_WORDING = {"missing": "required", "extra_forbidden": UNEXPECTED}
_SCHEMA_WORDS = {"type", "title", "description", "value"}
_TYPES = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}


def flat_schema(schema: Json) -> Json:
    """The schema without noise, and with its references inlined unless they are recursive."""
    kept: list[str] = []
    inlined = 0

    def flatten(node: Any, inside: tuple[str, ...]) -> Any:
        nonlocal inlined
        if isinstance(node, list):
            return [flatten(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        flat: Json = {}
        for key, value in node.items():
            if key in _SCHEMAS_BY_NAME and isinstance(value, dict):
                flat[key] = {name: flatten(member, inside) for name, member in value.items()}
            elif key not in _NOISE:
                flat[key] = flatten(value, inside) if key in _SCHEMAS else value
        ref = flat.get("$ref", "")
        if ref == "#" or (target := _resolve(ref, schema)) is None:
            return _without_null_default(flat)
        if ref in inside or inlined >= _MAX_INLINED:
            if ref not in kept:
                kept.append(ref)
            return flat | {"$ref": f"#/$defs/d{kept.index(ref)}"}
        inlined += 1
        del flat["$ref"]
        return flatten(target, (*inside, ref)) | flat

    root: Json = flatten(schema, ())
    for number, ref in enumerate(kept):  # the list grows as these are flattened
        root.setdefault("$defs", {})[f"d{number}"] = flatten(_resolve(ref, schema), tuple(kept))
    return root


def _without_null_default(schema: Json) -> Json:
    """`x: int | None = None` is simply an integer that may be left out."""
    if schema.get("default", ...) is not None:
        return schema
    del schema["default"]
    others = [branch for branch in schema.get("anyOf", ()) if branch != {"type": "null"}]
    if len(others) == 1 and isinstance(others[0], dict):
        del schema["anyOf"]
        return others[0] | schema
    return schema


def _resolve(ref: Any, root: Json) -> Json | None:
    """What a pointer into this same schema points at."""
    if not isinstance(ref, str) or ref.split("/")[0] != "#":
        return None
    node: Any = root
    try:
        for part in unquote(ref).split("/")[1:]:
            node = node[int(part) if isinstance(node, list) else part.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return node if isinstance(node, dict) else None


def explain(error: ValidationError) -> str:
    """What is wrong, field by field, in few enough words for a model to act on."""
    found = error.errors(include_url=False, include_context=False, include_input=False)
    return list_problems([(e["loc"], _WORDING.get(e["type"], e["msg"].removeprefix("Value error, "))) for e in found])


def list_problems(problems: Sequence[tuple[Sequence[str | int], str]]) -> str:
    """Pairs of a path and a message, as one bounded line."""
    lines = [
        (f"{shorten('.'.join(map(str, path)), 80)}: " if path else "") + shorten(message, 300)
        for path, message in problems[:_MAX_PROBLEMS]
    ]
    if len(problems) > _MAX_PROBLEMS:
        lines.append(f"and {len(problems) - _MAX_PROBLEMS} more")
    return "; ".join(lines)


def repair(arguments: Json, schema: Json) -> Json:
    """The arguments, with slips of form put right where only one reading is possible. Valid ones are unchanged."""
    required = schema.get("required")
    if required and arguments.keys().isdisjoint(required):
        # The whole call in an envelope, such as {"type": "object", "properties": {...}} or {"arguments": {...}}.
        match [name for name in arguments if name != "type"]:
            case [name] if name not in schema.get("properties", ()):
                inner = arguments[name]
                if isinstance(inner, dict) and inner.keys() >= set(required):
                    arguments = inner
    repaired: Json = _repair(arguments, schema, schema)
    return repaired


def _repair(value: Any, schema: Any, root: Json) -> Any:
    branches = _branches(schema, root)
    fitting = [branch for branch in branches if _fits(value, branch)]
    if not fitting:
        for reading in _readings(value):
            if any(_fits(reading, branch) for branch in branches):
                return _repair(reading, schema, root)
    if len(fitting) != 1:
        return value
    [branch] = fitting
    if isinstance(value, list) and "items" in branch and "prefixItems" not in branch:
        return [_repair(item, branch["items"], root) for item in value]
    if isinstance(value, dict) and (properties := branch.get("properties")):
        return {
            name: _repair(member, properties[name], root) if name in properties else member
            for name, member in value.items()
            if member is not None
            or name in branch.get("required", ())
            or any(_fits(None, option) for option in _branches(properties.get(name), root))
        }
    return value


def _branches(schema: Any, root: Json, depth: int = 0) -> list[Json]:
    """The alternatives that a schema allows. What is not understood allows anything, and so is left alone."""
    if not isinstance(schema, dict) or depth > 4:
        return [{}]
    if "type" not in schema:
        if "$ref" in schema:
            return _branches(_resolve(schema["$ref"], root), root, depth + 1)
        if options := schema.get("anyOf") or schema.get("oneOf"):
            return [branch for option in options for branch in _branches(option, root, depth + 1)]
    return [schema]


def _fits(value: Any, schema: Json) -> bool:
    """Whether the value has a JSON type that the schema allows."""
    allowed = schema.get("type")
    kind = "integer" if isinstance(value, float) and value.is_integer() else _TYPES.get(type(value), "object")
    if allowed is None or allowed == kind:
        return True
    allowed = allowed if isinstance(allowed, list) else [allowed]
    return kind in allowed or (kind == "integer" and "number" in allowed)


def _readings(value: Any) -> list[Any]:
    """What a value of the wrong type may have been meant as."""
    if isinstance(value, str):
        with contextlib.suppress(msgspec.DecodeError, RecursionError, UnicodeError):
            parsed = msgspec.json.decode(value)
            return [] if parsed is None or too_deep(parsed) else [parsed]
    elif isinstance(value, dict) and value.keys() <= _SCHEMA_WORDS:
        inner = value.get("value", value.get("description"))
        return [] if inner is None else [inner, *_readings(inner)]
    elif type(value) in (int, float):
        return [str(value)]
    return []
