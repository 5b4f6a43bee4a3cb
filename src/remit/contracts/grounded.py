"""The `Grounded` marker. Validation collects the marked values; the engine then looks for their sources."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, ValidationInfo

_T = TypeVar("_T")


class Claims(list[tuple[str, Any]]):
    """A validation context that gathers each grounded value with the name of its field."""


def _claim(value: Any, info: ValidationInfo) -> Any:
    if isinstance(info.context, Claims):
        info.context.append((info.field_name or "value", value))
    return value


Grounded = Annotated[_T, AfterValidator(_claim)]
"""A value that a user, the application or a successful tool result must have supplied whole."""
