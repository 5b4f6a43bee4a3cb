"""What a conversation has been about, so that the records under discussion can be told from the rest."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from remit.context.identifiers import identifiers_in
from remit.context.steps import Did, Heard, Spoke, Step
from remit.contracts.text import to_json

_MESSAGES = 24
_CHARACTERS = 2400  # of one message
_WORD = re.compile(r"[^\W_]+")


class Discussion:
    """The latest messages, indexed by word. A set of messages is a bit mask, in which higher bits are later."""

    def __init__(self, steps: Sequence[Step], note: str) -> None:
        """`note` is what the sender wrote into the brief, which counts as the last thing said."""
        messages = [note]
        for step in reversed(steps):
            if len(messages) >= _MESSAGES:
                break
            messages += filter(None, _said(step))
        messages = [message[:_CHARACTERS] for message in messages]
        self.identifiers = identifiers_in(" ".join(messages))[:24]
        self._messages = [message.lower() for message in reversed(messages)]
        self._words: dict[str, int] = {}
        for position, message in enumerate(self._messages):
            bit = 1 << position
            for word in set(_WORD.findall(message)):
                self._words[word] = self._words.get(word, 0) | bit
        self._known: dict[Any, int] = {}

    def mentions(self, value: Any) -> int:
        """The messages that hold every word of a scalar."""
        found = self._known.get(value)
        if found is None:
            found = self._known[value] = self._find(value)
        return found

    def freshness(self, mentions: int) -> float:
        """1 for the latest message, falling towards 0 for older ones."""
        return 0.92 ** (len(self._messages) - mentions.bit_length()) if mentions else 0.0

    def _find(self, value: Any) -> int:
        # People round and pad prices, so only the whole part of a number is compared.
        text = str(value).partition(".")[0] if isinstance(value, float) else str(value).lower()
        if isinstance(value, bool) or (len(text) < 2 and text.isascii()):
            return 0
        if not text.isascii():  # not every script has spaces between its words
            return sum(1 << position for position, message in enumerate(self._messages) if text in message)
        if text.isalnum():
            return self._words.get(text, 0)
        found = -1
        for word in _WORD.findall(text):
            found &= self._words.get(word, 0)
            if not found:
                break
        return max(found, 0)


def _said(step: Step) -> Iterator[str]:
    """The messages of one step, latest first."""
    if isinstance(step, Heard | Spoke):
        yield step.text
    elif isinstance(step, Did):
        if step.write:
            yield to_json(list(step.arguments.values()))
        yield step.reason
    else:
        yield from (step.meta.notes, step.reason, step.request, step.meta.in_reply_to)
