"""How a member's contract is filled from what came before it, and whether it can be."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json, to_jsonable_python

from remit import Agent, Brief, ToolError, UsageError
from remit.sets import with_sets_sorted

Json = dict[str, Any]

_DEPTH = 6  # to which types are compared, since they may be recursive


def fields_of(value: Any) -> Json:
    """The named values of an output, or the contract fields of a brief."""
    named = plain if isinstance(plain := json_of(value), dict) else {}
    return {name: item for name, item in named.items() if name not in Brief.model_fields}


def text_of(output: Any) -> str:
    return output if isinstance(output, str) else to_json(json_of(output)).decode()


def json_of(value: Any) -> Any:
    return with_sets_sorted(to_jsonable_python(value, by_alias=False), value)


def brief_for(agent: Agent[Any], known: Mapping[str, Any], **common: Any) -> Brief:
    """The agent's own kind of brief, with the `known` fields that its contract names."""
    fields = {name: value for name, value in known.items() if name in agent.takes.model_fields}
    try:
        return agent.takes.model_validate_json(to_json(fields | common), by_name=True)
    except ValidationError as error:
        problems = "; ".join(f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in error.errors())
        raise ToolError(f"{agent.name} cannot take what it was given. {problems}") from None


def check_contract(agent: Agent[Any], takes: type[Brief], earlier: Sequence[Agent[Any]] = ()) -> None:
    """Raise unless the pattern's own brief and the outputs of `earlier` supply what the agent takes."""
    supplied = {name: ("the brief", kind) for name, kind in _Type.of(takes).fields().items()}
    is_open = False  # an output such as a dict may turn out to hold anything
    for source in earlier:
        for output in _Type.of(source.gives).options():
            supplied |= {name: (source.name, kind) for name, kind in output.fields().items()}
            is_open |= output.name in ("any", "object") and not output.fields()
    for name, wanted in _Type.of(agent.takes).fields().items():
        if name in Brief.model_fields:
            continue
        if name in supplied and not supplied[name][1].fits(wanted):
            source_name, kind = supplied[name]
            raise UsageError(f"{agent.name} takes {name} as {wanted}, but {source_name} gives it as {kind}.")
        if name not in supplied and agent.takes.model_fields[name].is_required() and not is_open:
            offered = ", ".join(it for it in supplied if it not in Brief.model_fields) or "no fields"
            raise UsageError(f"{agent.name} takes {name}, which nothing before it gives. It would be given: {offered}.")


def kinds_given(agent: Agent[Any]) -> set[str]:
    """The JSON types of an agent's output, such as "string" and "object"."""
    return {option.name for option in _Type.of(agent.gives).options()}


class _Type:
    """A type as JSON has it. Values cross as JSON, so a list fits a tuple, and one class another of the same shape."""

    def __init__(self, schema: Json, definitions: Json) -> None:
        self._schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
        self._definitions = definitions
        self.name = str(self._schema.get("type", "any"))

    @classmethod
    def of(cls, annotation: Any) -> "_Type":
        try:
            schema = TypeAdapter(annotation).json_schema(by_alias=False)
        except PydanticUserError as error:
            raise UsageError(f"{annotation!r} cannot pass between agents: it cannot be written as JSON.") from error
        return cls(schema, schema.get("$defs", {}))

    def options(self) -> Iterator["_Type"]:
        if union := self._schema.get("anyOf") or self._schema.get("oneOf"):
            for schema in union:
                yield from self._part(schema).options()
        else:
            yield self

    def fields(self) -> dict[str, "_Type"]:
        return {name: self._part(schema) for name, schema in self._schema.get("properties", {}).items()}

    def fits(self, wanted: "_Type", depth: int = _DEPTH) -> bool:
        return not depth or all(
            any(mine._is_a(theirs, depth - 1) for theirs in wanted.options()) for mine in self.options()
        )

    def _is_a(self, wanted: "_Type", depth: int) -> bool:
        if self.name != wanted.name:
            return "any" in (self.name, wanted.name) or (self.name, wanted.name) == ("integer", "number")
        if self.name == "array":
            return self._items().fits(wanted._items(), depth)
        mine, required = self.fields(), wanted._schema.get("required", ())
        return not mine or all(
            mine[name].fits(kind, depth) if name in mine else name not in required
            for name, kind in wanted.fields().items()
        )

    def _items(self) -> "_Type":
        return self._part(self._schema.get("items", {}))

    def _part(self, schema: Json) -> "_Type":
        return _Type(schema, self._definitions)

    def __str__(self) -> str:
        if len(options := list(self.options())) > 1:
            return " or ".join(map(str, options))
        if self.name == "array":
            return f"[{self._items()._outline()}]"
        return self._outline()

    def _outline(self) -> str:
        return f"{{{', '.join(self.fields())}}}" if self.fields() else self.name
