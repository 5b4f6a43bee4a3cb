"""A model's own chat template, applied so that nothing in a message can pose as a control token."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

_CUT = "\ufdd0"  # a code point that Unicode reserves for a program's internal use


class Template:
    def __init__(self, render: Callable[[Any], str], control_tokens: Iterable[str]) -> None:
        self._render = render
        spellings = "|".join(re.escape(token) for token in control_tokens if len(token) > 1) or "(?!)"
        self._start_of_control = re.compile(f"(?={spellings}).", re.DOTALL)
        self._has_system_role = self._shows_system_role()

    def pieces(self, messages: Sequence[tuple[str, str]], opening: str = "") -> list[str]:
        """The prompt, to be tokenised a piece at a time: it is cut inside each control token that a message spells."""
        turns: list[dict[str, str]] = []
        for role, text in messages:
            role = "user" if role == "system" and not self._has_system_role else role
            if turns and turns[-1]["role"] == role:  # many templates insist that roles alternate
                turns[-1]["content"] += f"\n\n{text}"
            else:
                turns.append({"role": role, "content": text})
        prompt = self._render([turn | {"content": self._defuse(turn["content"])} for turn in turns])
        return (prompt + self._defuse(opening)).split(_CUT)

    def _defuse(self, text: str) -> str:
        return self._start_of_control.sub(rf"\g<0>{_CUT}", text.replace(_CUT, "\ufffd"))

    def _shows_system_role(self) -> bool:
        try:
            return _CUT in self._render([{"role": "system", "content": _CUT}, {"role": "user", "content": "Hello"}])
        except ValueError:  # how a template refuses
            return False
