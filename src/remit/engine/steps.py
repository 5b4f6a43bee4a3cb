"""Any function as a step of a flow."""

import inspect
import typing
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from pydantic_core import to_jsonable_python

from remit.contracts import events as ev
from remit.contracts.context import Context
from remit.contracts.errors import UsageError
from remit.contracts.text import Json, legal_name
from remit.engine.shapes import restore_output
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


def _plain(arguments: Json) -> Json:
    """A live object, such as a connection, stands as the name of its type."""
    plain: Json = to_jsonable_python(
        {name: _ordered(value) for name, value in arguments.items()},
        fallback=lambda value: f"<{type(value).__name__}>",
        bytes_mode="base64",
        inf_nan_mode="strings",
    )
    return plain


def _ordered(value: Any) -> Any:
    """A set has another order in each process, which would make it another call."""
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else value


def _hints(fn: Callable[..., Any]) -> Json:
    with suppress(Exception):
        return typing.get_type_hints(fn)
    return {}
