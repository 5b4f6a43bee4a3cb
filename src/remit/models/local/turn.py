"""One reply, decided in stages: which action, then its arguments or its words."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile
from typing import Protocol

from remit.contracts.errors import ModelError
from remit.contracts.messages import RawCall, Reply, Request, Usage
from remit.models.local import prompt
from remit.models.local.grammar import WORDS, arguments_grammar
from remit.models.local.prefixes import common_length

# A small model reaches for the runtime's ways out before it tries its own tools, so these must be thrice as likely.
_HANDICAPS = dict.fromkeys(("reject", "recall"), math.log(3))


class LoadedModel(Protocol):
    """What a turn needs of `Llama`."""

    context: int

    def encode(self, messages: Sequence[tuple[str, str]], opening: str = "") -> list[int]: ...
    def read(self, tokens: list[int], checkpoint: Callable[[], None]) -> int: ...
    def odds(self, tokens: list[int]) -> list[float]: ...
    def write(self, grammar: str | None = None) -> Iterator[str]: ...


class _OutOfRoom(Exception):
    """The reply has reached its limit of tokens."""


class Turn:
    """The fixed text of a reply is read rather than written, which is several times faster."""

    def __init__(self, request: Request, checkpoint: Callable[[], None]) -> None:
        self._tools = {tool.name: prompt.without_bookkeeping(tool) for tool in request.tools}
        self._answer = prompt.answer_action(request.tools)
        self._messages = prompt.conversation(request, list(self._tools.values()))
        self._spent = [(call.name, call.arguments) for call in prompt.spent_calls(request.messages)]
        self._on_text, self._checkpoint = request.on_text, checkpoint
        self._text = ""
        self._length = 0  # of the reply so far, in tokens

    def take(self, llama: LoadedModel, window: int) -> Reply:
        """The request may fill `window` tokens of the context, and the reply has the rest."""
        self._llama, self._prompt, self._max_tokens = llama, llama.encode(self._messages), llama.context - window
        if len(self._prompt) > window:
            raise ModelError(f"The request has {len(self._prompt)} tokens, and the model takes {window}.", "overflow")
        cached = llama.read(self._prompt, self._checkpoint)
        calls, truncated = [], False
        try:
            if call := self._call():
                calls.append(call)
            else:
                self._speak()
        except _OutOfRoom:
            truncated = True
        return Reply(self._text, calls, Usage(len(self._prompt), self._length, cached, cost=0.0), truncated)

    def _call(self) -> RawCall | None:
        """The call that the model chooses, or None if it chooses to answer."""
        for name in takewhile(lambda name: name != self._answer, self._actions()):
            arguments = "".join(self._write(prompt.action(name), arguments_grammar(self._tools[name].parameters)))
            if (name, json.loads(arguments)) not in self._spent:  # a small model would copy its last call for ever
                return RawCall(name, arguments.strip())
        return None

    def _actions(self) -> Iterator[str]:
        """The actions, likeliest first. The model is asked only at the tokens where their names part."""
        spelt = {name: self._llama.encode(self._messages, prompt.action(name)) for name in [*self._tools, self._answer]}
        groups = [(0.0, list(spelt))]  # names that start alike, each group with its log probability
        while groups:
            groups.sort(key=lambda group: group[0] - min(_HANDICAPS.get(name, 0) for name in group[1]))
            score, names = groups.pop()
            if len(names) == 1:
                yield names[0]
                continue
            fork = min(common_length(spelt[names[0]], spelt[name]) for name in names)
            branches: dict[int, list[str]] = {}
            for name in names:
                branches.setdefault(spelt[name][fork], []).append(name)
            self._read(spelt[names[0]][:fork])
            odds = self._llama.odds(list(branches))
            groups += zip((score + each for each in odds), branches.values(), strict=True)

    def _speak(self) -> None:
        for piece in self._write(prompt.action(self._answer), WORDS) if self._tools else self._write(""):
            piece = piece if self._text else piece.lstrip()
            self._text += piece
            if piece and self._on_text:
                self._on_text(piece)

    def _write(self, opening: str, grammar: str | None = None) -> Iterator[str]:
        """The reply's next pieces, given that it starts with `opening`."""
        self._read(self._llama.encode(self._messages, opening))
        for piece in self._llama.write(grammar):
            self._checkpoint()
            self._grow_to(self._length + 1)
            yield piece

    def _read(self, tokens: list[int]) -> None:
        self._grow_to(len(tokens) - len(self._prompt))
        self._llama.read(tokens, self._checkpoint)

    def _grow_to(self, length: int) -> None:
        if length > self._max_tokens:
            raise _OutOfRoom
        self._length = length
