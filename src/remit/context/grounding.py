"""Where a value or a quotation came from. Only people, the application and successful tools are sources."""

import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec
from pydantic_core import to_jsonable_python

from remit.contracts import events as ev
from remit.contracts.messages import Call
from remit.journal.store import Journal

_PAGE = 16
_RESULTS = (*ev.TOOL_ROLES, "question")


class Needle:
    """A value to look for, whole: "1234" is in "order 1234." but not in "12345", "ORD-1234" or "1234.5"."""

    def __init__(self, value: Any) -> None:
        self.text = str(value).strip()
        if isinstance(value, float | Decimal):  # 49.9 is 49.90, and 50.0 is 50
            self.text = f"{Decimal(str(value)).normalize():f}"
            body = re.escape(self.text) + ("0*" if "." in self.text else r"(?:\.0+)?")
        else:  # people and JSON encoders differ in their spacing
            parts = re.findall(r"\w+|\S", self.text)
            body = (r"\s*" if re.search(r"[\s\"]", self.text) else "").join(map(re.escape, parts))
            body += r"(?:\.0+)?" if isinstance(value, int) else ""
        # Scripts that are written without spaces put other letters right beside an identifier.
        word = "[A-Za-z0-9_]" if self.text.isascii() else "[A-Za-z0-9_À-ɏ]"
        start = rf"(?<!{word})(?<!{word}[-.@])" if re.match(word, self.text) else ""
        end = rf"(?!{word}|[-.@]{word})" if re.match(word, self.text[-1:]) else ""
        self._pattern = re.compile(start + body + end, re.IGNORECASE)

    @property
    def probe(self) -> str | None:
        """A piece that any text holding the value shows unchanged, however its JSON was escaped."""
        return max(re.findall("[A-Za-z0-9]+", self.text), key=len, default=None)

    def within(self, data: Any) -> bool:
        return bool(self.text) and any(self._pattern.search(text) for text in _texts(data))


def leaves(value: Any) -> Iterator[Any]:
    """The single values that make up a grounded one. Nothing was claimed by null or by a flag."""
    if not isinstance(value, Decimal):
        value = to_jsonable_python(value)
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif value is not None and not isinstance(value, bool):
        yield value


class Sources:
    """The sources in one thread, as one task may use them."""

    def __init__(self, journal: Journal, thread: str, owners: set[str]) -> None:
        self._journal, self._thread = journal, thread
        self._owners = owners  # the tasks whose private results count

    async def holding(self, needle: Needle) -> AsyncIterator[ev.Event]:
        """Each event that supplied the value, newest first."""
        kinds = (ev.Said, ev.Returned, ev.Told, ev.Briefed, ev.Called, ev.Configured)
        async for event in self._mentions(needle, *kinds):
            if await self.supplied(event, needle):
                yield event

    async def supplied(self, event: ev.Event, needle: Needle) -> bool:
        match event:
            case ev.Said(by="user") | ev.Told():
                return needle.within(event.text)
            case ev.Briefed(trusted=True):
                is_remote = event.brief.get("meta", {}).get("remote")
                return needle.within(event.brief | {"facts": ()} if is_remote else event.brief)
            case ev.Returned(fault=None) if event.role in _RESULTS and (
                not event.private or event.task in self._owners
            ):
                if not needle.within(event.text):
                    return False
                echoed = event.role != "question" and needle.within((await self.call_of(event))[0].arguments)
                return not echoed
            case ev.Configured() if needle.within(event.instructions):
                # Instructions that are a function may be quoting a brief, which a model wrote.
                return not await self._model_wrote(needle, before=event.seq)
            case ev.Called() if needle.within(event.call.arguments):
                # A flow is the application's code, but it may be passing on what a model made up.
                return not await self._model_wrote(needle, before=event.seq)
        return False

    async def call_of(self, result: ev.Returned) -> tuple[Call, str]:
        """The call that a result answers, and what its agent said in making it."""
        turns = await self._journal.events(
            self._thread,
            ev.Replied,
            ev.Called,
            task=result.task,
            containing=f'"id":"{result.call}"',
            before=result.seq,
            newest_first=True,
            limit=1,
        )
        match turns:
            case [ev.Called(call=call)]:
                return call, ""
            case [ev.Replied(calls=calls, text=text)] if found := [c for c in calls if c.id == result.call]:
                return found[0], text
        return Call(result.call, result.tool, {}), ""

    async def _model_wrote(self, needle: Needle, before: int) -> bool:
        async for event in self._mentions(needle, ev.Replied, before=before):
            if isinstance(event, ev.Replied) and needle.within([event.text, [c.arguments for c in event.calls]]):
                return True
        return False

    async def _mentions(self, needle: Needle, *kinds: type[ev.Event], before: int = ev.END) -> AsyncIterator[ev.Event]:
        while page := await self._journal.events(
            self._thread, *kinds, containing=needle.probe, before=before, newest_first=True, limit=_PAGE
        ):
            for event in page:
                yield event
            before = page[-1].seq


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        data = [*data.keys(), *data.values()]
    if isinstance(data, list | tuple):
        for item in data:
            yield from _texts(item)
    elif data is not None:
        yield (text := str(data))
        if "\\" in text and text[:1] in '{["':  # escapes hide a value from a search of the JSON itself
            with suppress(msgspec.DecodeError, RecursionError):
                yield from _texts(msgspec.json.decode(text))
