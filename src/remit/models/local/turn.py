"""One reply, decided in stages: whether to call a tool, which one, then its arguments."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from remit.contracts.errors import ModelError
from remit.contracts.messages import RawCall, Reply, Request, Usage
from remit.models.local import prompt
from remit.models.local.grammar import PROSE, arguments_grammar, one_of


class Generator(Protocol):
    """What a turn needs of `Llama`."""

    context: int

    def encode(self, messages: Sequence[tuple[str, str]], opening: str = "") -> list[int]: ...
    def read(self, tokens: list[int], checkpoint: Callable[[], None]) -> int: ...
    def write(self, grammar: str | None = None) -> Iterator[str]: ...


class _OutOfRoom(Exception):
    """The reply has reached its limit of tokens."""


class Turn:
    """The fixed text of a call is read rather than written, which is several times faster."""

    def __init__(self, request: Request, checkpoint: Callable[[], None]) -> None:
        self._tools = {tool.name: prompt.without_bookkeeping(tool) for tool in request.tools}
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
        cached = self._llama.read(self._prompt, self._checkpoint)
        try:
            calls, truncated = self._decide(), False
        except _OutOfRoom:
            calls, truncated = [], True
        return Reply(self._text.strip(), calls, Usage(len(self._prompt), self._length, cached, cost=0.0), truncated)

    def _decide(self) -> list[RawCall]:
        if not self._speak(self._continue()):
            return []
        name = self._choose_tool()
        opening = f"{self._text}{prompt.CALL_START}{name}{prompt.CALL_MIDDLE}"
        arguments = "".join(self._write(opening, arguments_grammar(self._tools[name].parameters))).strip()
        if (name, json.loads(arguments)) not in self._spent:
            return [RawCall(name, arguments)]
        # A small model copies its last call for ever, unless it is made to say something instead.
        self._speak(self._write(self._text, PROSE))
        return []

    def _speak(self, pieces: Iterator[str]) -> bool:
        """Take text until the model ends its turn, or starts a call, which gives True."""
        held = ""
        for piece in pieces:
            held += piece
            if self._tools and prompt.CALL_TAG in held:
                self._say(held.partition(prompt.CALL_TAG)[0])
                return True
            safe = next(index for index in range(len(held) + 1) if prompt.CALL_TAG.startswith(held[index:]))
            self._say(held[:safe])
            held = held[safe:]
        self._say(held)
        return False

    def _say(self, text: str) -> None:
        self._text += text
        if text and self._on_text:
            self._on_text(text)

    def _choose_tool(self) -> str:
        """The model writes only as much of a name as tells it from the others."""
        candidates = {name + prompt.CALL_MIDDLE: name for name in self._tools}
        pieces, written = self._write(self._text + prompt.CALL_START, one_of(candidates)), ""
        while len(candidates) > 1:
            written += next(pieces)
            candidates = {text: name for text, name in candidates.items() if text.startswith(written)}
        return candidates.popitem()[1]

    def _write(self, opening: str, grammar: str | None = None) -> Iterator[str]:
        """The reply's next pieces, given that it starts with `opening`."""
        tokens = self._llama.encode(self._messages, opening)
        self._grow_to(len(tokens) - len(self._prompt))
        self._llama.read(tokens, self._checkpoint)
        yield from self._continue(grammar)

    def _continue(self, grammar: str | None = None) -> Iterator[str]:
        for piece in self._llama.write(grammar):
            self._checkpoint()
            self._grow_to(self._length + 1)
            yield piece

    def _grow_to(self, length: int) -> None:
        if length > self._max_tokens:
            raise _OutOfRoom
        self._length = length
