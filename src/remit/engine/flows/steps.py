"""Any function as a step of a flow."""

import inspect
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import msgspec
from pydantic_core import to_jsonable_python

from remit.contracts import events as ev
from remit.contracts.context import Context
from remit.contracts.errors import UsageError
from remit.contracts.text import Json, legal_name
from remit.engine.agents.shapes import restore_output
from remit.tools import Tool
from remit.tools.calling import call


def as_step(fn: Callable[..., Any], args: tuple[Any, ...], kwargs: Json) -> tuple[Tool, Json]:
    """The tool to call, and the arguments as the journal keeps them."""
    if isinstance(fn, Tool):
        names = list(fn.parameters.get("properties", ()))
        if len(args) > len(names):
            raise UsageError(f"Tool {fn.name} takes {len(names)} arguments, and was given {len(args)}.")
        return fn, _plain(dict(zip(names, args, strict=False)) | kwargs)
    if not callable(fn):
        raise UsageError(f"task.step takes a function and its arguments, not {fn!r}: write task.step(fn, x).")
    wants_context = [name for name, hint in _hints(fn).items() if hint is Context and name != "return"]
    given = {f"arg{at}": value for at, value in enumerate(args)} | kwargs
    with suppress(ValueError, TypeError):  # built-in functions have no signature
        given = inspect.signature(fn).bind_partial(*args, **kwargs).arguments

    async def invoke(_: Json, context: Context) -> Any:
        return await call(fn, *args, **kwargs, **{name: context for name in wants_context if name not in given})

    name = getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__).strip("<>")
    # Nothing is known about what it does, so it counts as a write.
    step = Tool(
        name=legal_name(name),
        description="",
        parameters={},
        effect="write",
        approval=False,
        private=False,
        timeout=None,
        function=fn,
        validate=lambda arguments, claims: {},
        invoke=invoke,
    )
    return step, _plain(given)


def value_of(result: ev.Returned, tool: Tool) -> Any:
    """A step's result, read back from the journal so that it is the same in every replay."""
    gives = _hints(tool.function).get("return", Any)
    if result.is_json or gives not in (str, Any):  # a person's word of an interrupted write arrives as text
        with suppress(msgspec.DecodeError):
            return restore_output(gives, msgspec.json.decode(result.text))
    return result.text


def with_sets_sorted(plain: Any, value: Any) -> Any:
    """`plain`, the JSON of `value`. A set has another order in each process, which would make it another call."""
    if isinstance(plain, list) and isinstance(value, set | frozenset):
        return sorted(plain, key=repr)
    if isinstance(plain, list) and isinstance(value, list | tuple) and len(plain) == len(value):
        return list(map(with_sets_sorted, plain, value))
    if isinstance(plain, dict) and isinstance(value, dict) and len(plain) == len(value):
        return dict(zip(plain, map(with_sets_sorted, plain.values(), value.values()), strict=True))
    if isinstance(plain, dict):
        return {name: with_sets_sorted(item, getattr(value, name, None)) for name, item in plain.items()}
    return plain


def _plain(arguments: Json) -> Json:
    """A live object, such as a connection, stands as the name of its type."""
    unread = _unread(arguments)
    plain = to_jsonable_python(unread, fallback=_type_name, bytes_mode="base64", inf_nan_mode="strings")
    return dict(with_sets_sorted(plain, unread))


def _unread(value: Any) -> Any:
    """The value without its iterators, such as open files, which writing them down would use up."""
    if isinstance(value, dict):
        return {name: _unread(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_unread, value))
    return _type_name(value) if isinstance(value, Iterator) else value


def _type_name(value: Any) -> str:
    return f"<{type(value).__name__}>"


def _hints(fn: Callable[..., Any]) -> Json:
    with suppress(Exception):
        return typing.get_type_hints(fn)
    return {}
