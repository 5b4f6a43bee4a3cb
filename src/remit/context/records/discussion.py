"""What a conversation has been about, so that the records under discussion can be told from the rest."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any

from remit.context.records.identifiers import identifiers_in, is_identifier
from remit.context.steps import Did, Heard, Spoke, Step
from remit.contracts.brief import Brief
from remit.contracts.text import to_json

_MESSAGES = 24
_CHARACTERS = 2400  # of one message
_WORD = re.compile(r"[^\W_]+")
_PART = re.compile(r"[^\W\d_]{4,}|\b(?=[\w-]*[^\W\d_])\w[\w-]{3,}|(?<![\w-])\d{4}-\d\d(?![\w-])")
_SEPARATOR = re.compile(r"[ ,./:-]")
_PRICE = re.compile(r"(?<![\d,.])\d[\d,]{0,14}\.\d{1,6}")


class Discussion:
    """The latest messages, indexed by word. A set of messages is a bit mask, in which higher bits are later."""

    def __init__(self, steps: Sequence[Step], note: str) -> None:
        """`note` is what the sender wrote into the brief, which counts as the last thing said."""
        said = [(note, True), *islice((message for message in _said(steps) if message[0]), _MESSAGES)]
        messages = [text[:_CHARACTERS] for text, _ in said]
        self._prose = sum(prose << position for position, (_, prose) in enumerate(reversed(said)))
        self.identifiers = identifiers_in(" ".join(messages))[:24]
        self._messages = [message.lower() for message in reversed(messages)]
        self._words: dict[str, int] = {}
        for position, message in enumerate(self._messages):
            bit = 1 << position
            prices = [str(float(price.replace(",", ""))) for price in _PRICE.findall(message)]
            for word in {*_WORD.findall(message), *prices}:
                self._words[word] = self._words.get(word, 0) | bit
        self._known: dict[Any, int] = {}
        self._terms: dict[str, list[Any]] = {}

    def mentions(self, value: Any) -> int:
        """The messages that hold every word of a scalar."""
        found = self._known.get(value)
        if found is None:
            found = self._known[value] = self._find(value)
        return found

    def terms_in(self, value: Any) -> list[Any]:
        """Those of the terms of a field's value that were mentioned."""
        if type(value) is not str:
            return list(filter(self.mentions, terms_of([value])))
        if value not in self._terms:  # the rows of a list share many values
            self._terms[value] = list(filter(self.mentions, terms_of([value])))
        return self._terms[value]

    def spoken_of(self, value: Any) -> bool:
        """Whether anybody named a scalar in words, rather than only passing it to a tool."""
        return bool(self.mentions(value) & self._prose)

    def words_in(self, text: str) -> set[str]:
        """The words of `text` that were said."""
        return self._words.keys() & _WORD.findall(text.lower())

    def weight(self, value: Any) -> float:
        """How telling the mention of a scalar is: more if it is recent, and if it is unlikely to be chance."""
        if not (mentions := self.mentions(value)):
            return 0.0
        text = str(value)
        is_amount = isinstance(value, float) and len(text) > 4
        rarity = 3 if is_identifier(text) else 1.5 if is_amount else min(len(text) - 1, 5) / 5
        return rarity * 0.92 ** (len(self._messages) - mentions.bit_length())

    def _find(self, value: Any) -> int:
        if isinstance(value, float) and not value.is_integer():
            return self._words.get(str(value), 0)
        text = str(int(value) if isinstance(value, float) else value).lower()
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


def _said(steps: Sequence[Step]) -> Iterator[tuple[str, bool]]:
    """The messages, latest first, and whether each is prose. The arguments of a run of calls count as one."""
    for called, run in groupby(reversed(steps), lambda step: isinstance(step, Did)):
        if called:
            calls = (step for step in islice(run, _MESSAGES) if isinstance(step, Did))
            yield " ".join(f"{call.reason} {to_json(list(call.arguments.values()))}" for call in calls), False
            continue
        for step in run:
            if isinstance(step, Brief):
                for text in step.meta.notes, step.reason, step.request, step.meta.in_reply_to:
                    yield text, True
            elif isinstance(step, Heard | Spoke):
                yield step.text, True


def terms_of(values: Iterable[Any]) -> list[Any]:
    """The scalars by which somebody might refer to a record."""
    terms: list[Any] = []
    for value in values:
        kind = type(value)
        if kind is dict or kind is list:
            terms += terms_of(value.values() if kind is dict else value)
        elif kind is str and len(value) > 8 and _SEPARATOR.search(value):
            terms += [value] * (len(value) < 40) + _PART.findall(value)  # a sentence or a path is named by a part
        elif kind is not bool:
            terms.append(value)
    return terms
