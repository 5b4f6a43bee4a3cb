"""One reply, decided in stages: which action, then its arguments or its words."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from remit.contracts.errors import ModelError
from remit.contracts.messages import RawCall, Reply, Request, Usage
from remit.models.local import prompt
from remit.models.local.grammar import WORDS, arguments_grammar, one_of


class Generator(Protocol):
    """What a turn needs of `Llama`."""

    context: int

    def encode(self, messages: Sequence[tuple[str, str]], opening: str = "") -> list[int]: ...
    def read(self, tokens: list[int], checkpoint: Callable[[], None]) -> int: ...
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

    def take(self, llama: Generator, window: int) -> Reply:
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
        names = [*self._tools, self._answer]
        while (name := self._choose(names)) != self._answer:
            arguments = "".join(self._write(prompt.action(name), arguments_grammar(self._tools[name].parameters)))
            if (name, json.loads(arguments)) not in self._spent:
                return RawCall(name, arguments.strip())
            names.remove(name)  # a small model would copy its last call for ever
        return None

    def _choose(self, names: list[str]) -> str:
        """The model writes only as much of a name as tells it from the others."""
        pieces, written = self._write(prompt.MARK, one_of(name + prompt.MARK for name in names)), ""
        while len(names) > 1:
            written += next(pieces)
            names = [name for name in names if (name + prompt.MARK).startswith(written)]
        return names[0]

    def _speak(self) -> None:
        for piece in self._write(prompt.action(self._answer), WORDS) if self._tools else self._write(""):
            piece = piece if self._text else piece.lstrip()
            self._text += piece
            if piece and self._on_text:
                self._on_text(piece)

    def _write(self, opening: str, grammar: str | None = None) -> Iterator[str]:
        """The reply's next pieces, given that it starts with `opening`."""
        tokens = self._llama.encode(self._messages, opening)
        self._grow_to(len(tokens) - len(self._prompt))
        self._llama.read(tokens, self._checkpoint)
        for piece in self._llama.write(grammar):
            self._checkpoint()
            self._grow_to(self._length + 1)
            yield piece

    def _grow_to(self, length: int) -> None:
        if length > self._max_tokens:
            raise _OutOfRoom
        self._length = length
