"""Reading a JSON Schema, for the grammar that enforces it and for the prompt that describes it."""

from typing import Any
from urllib.parse import unquote

from remit.contracts.text import Json


def resolve(schema: Any, root: Json) -> Json:
    """`schema` with its `$ref` and `allOf` folded in. What cannot be followed allows anything."""
    seen: set[str] = set()

    def fold(part: Any) -> Json:
        if not isinstance(part, dict):
            return {}
        bases = list(part.get("allOf", ()))
        if isinstance(ref := part.get("$ref"), str) and ref not in seen:
            seen.add(ref)
            bases.append(_pointed_at(ref, root))
        merged: Json = {}
        for layer in (*map(fold, bases), part):
            for key, value in layer.items():
                if key == "properties":
                    merged[key] = merged.get(key, {}) | value
                elif key == "required" and isinstance(value, list):
                    merged[key] = merged.get(key, []) + value
                elif key not in ("$ref", "allOf", "required"):
                    merged[key] = value
        return merged

    return fold(schema)


def choices_in(schema: Json) -> list[Any]:
    """The only values that it allows, if it lists them."""
    return [schema["const"]] if "const" in schema else schema.get("enum") or []


def _pointed_at(ref: str, root: Json) -> Any:
    start, *steps = unquote(ref).split("/")
    target: Any = root if start == "#" else None
    for step in steps:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target
