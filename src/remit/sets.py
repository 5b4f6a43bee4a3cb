"""A set has another order in each process, and a flow that is resumed elsewhere must still make the same calls.

This knows nothing of the runtime, so that both the engine and the patterns may use it.
"""

from typing import Any

from pydantic import RootModel


def with_sets_sorted(plain: Any, value: Any) -> Any:
    """`plain`, the JSON of `value`, with each list sorted that was a set."""
    if isinstance(value, RootModel):
        return with_sets_sorted(plain, value.root)
    if isinstance(plain, list) and isinstance(value, set | frozenset):
        return sorted(plain, key=repr)
    if isinstance(plain, list) and isinstance(value, list | tuple) and len(plain) == len(value):
        return list(map(with_sets_sorted, plain, value))
    if isinstance(plain, dict) and isinstance(value, dict) and len(plain) == len(value):
        return dict(zip(plain, map(with_sets_sorted, plain.values(), value.values()), strict=True))
    if isinstance(plain, dict):
        return {name: with_sets_sorted(item, getattr(value, name, None)) for name, item in plain.items()}
    return plain
