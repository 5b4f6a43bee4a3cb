"""JSON schemas as a model should see them: flat and short."""

from typing import Any
from urllib.parse import unquote

from remit.contracts.text import Json

_NOISE = {"title", "discriminator", "$schema", "$id", "$comment", "$defs", "definitions"}
_SCHEMAS_BY_NAME = {"properties", "patternProperties", "dependentSchemas"}
_SCHEMAS = {"items", "prefixItems", "contains", "additionalProperties", "propertyNames"}
_SCHEMAS |= {"anyOf", "oneOf", "allOf", "not", "if", "then", "else"}
_MAX_INLINED = 500  # definitions that each use the next one twice would otherwise double at every level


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
        if ref == "#" or (target := resolve_ref(ref, schema)) is None:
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
        root.setdefault("$defs", {})[f"d{number}"] = flatten(resolve_ref(ref, schema), tuple(kept))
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


def resolve_ref(ref: Any, root: Json) -> Json | None:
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
