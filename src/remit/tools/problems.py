"""What is wrong with a value, in words that a model or a person can act on."""

from collections.abc import Sequence

from pydantic import ValidationError

from remit.contracts.text import shorten

_MAX_PROBLEMS = 8
UNEXPECTED = "not expected, so leave it out"
_WORDING = {"missing": "required", "extra_forbidden": UNEXPECTED}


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
