"""Picking tool calls out of an answer as it streams."""

import secrets
import string
from collections.abc import Collection, Generator
from contextlib import suppress
from typing import TypeVar

from tokendial.core.events import ToolCallDelta
from tokendial.core.text.stops import start_of_partial
from tokendial.core.tools.arguments import dump_arguments, from_keywords, parse_arguments
from tokendial.core.tools.styles import CallStyle, squeeze

Result = TypeVar("Result")
Reading = Generator[None, str, Result]
"""A step of the reader, which is sent one character at a time."""


class CallReader:
    """Splits an answer into prose and calls. What only looks like a call stays prose.

    A call in the expected form streams as it is written. One in another form, from an engine
    that takes no grammar, arrives whole. After the first call there is no more prose.
    """

    def __init__(self, style: CallStyle, names: Collection[str], *, parallel: bool = True) -> None:
        self.count = 0
        """Calls begun so far."""
        self._style, self._names, self._parallel = style, names, parallel
        bracket = "(" if style.python else "{"
        # A server that hides control tokens leaves no neck in Mistral's calls.
        necks = {style.neck} if style.head else {style.neck, ""}
        self._starts = {squeeze(style.head + n + k) + bracket: n for n in names for k in necks}
        self._held = self._prose = ""
        self._deltas: list[ToolCallDelta] = []
        self._reading = self._read()
        next(self._reading)

    def feed(self, text: str) -> tuple[str, tuple[ToolCallDelta, ...]]:
        """The new prose and the new parts of calls in `text`."""
        for character in text:
            self._reading.send(character)
        prose, deltas = self._prose, tuple(self._deltas)
        self._prose, self._deltas = "", []
        return prose, deltas

    def flush(self) -> str:
        """The answer ended, so what was held back began no call."""
        held, self._held = self._held, ""
        return "" if self.count else held

    def _read(self) -> Reading[None]:
        if self._style.bare:
            yield from self._call()
        while not self.count or self._parallel:
            yield from self._until_opener()
            yield from self._call()
        while True:
            yield

    def _next(self) -> Reading[str]:
        character = yield
        self._held += character
        return character

    def _until_opener(self) -> Reading[None]:
        while True:
            safe = start_of_partial(self._held, self._style.opener)
            shown = self._held[:safe].rstrip()  # white space before a call belongs to the call
            self._held = self._held[len(shown) :]
            self._prose += "" if self.count else shown
            while (character := (yield from self._next())).isspace():
                pass
            if self._held.endswith(self._style.opener):
                return
            if self.count and character == self._style.head[:1]:
                yield from self._call(character)  # in a list, only the first call has an opener

    def _call(self, begun: str = "") -> Reading[None]:
        """Read a call. If there is none, what was read stays held."""
        offset, seen = len(self._held) - len(begun), begun
        starts = list(self._starts)
        while seen not in self._starts:
            if not (starts := [start for start in starts if start.startswith(seen)]):
                if seen.startswith("{") and self._style.head:
                    yield from self._unexpected_object(self._held.index("{", offset))
                return
            character = yield from self._next()
            if not character.isspace() and (seen or character != self._style.lead):
                seen += character
            if self._held.endswith(self._style.opener):  # a reply may open twice, or needlessly
                offset, seen, starts = len(self._held), "", list(self._starts)
        if not self._style.python:
            yield from self._streamed_arguments(self._starts[seen])
        elif arguments := from_keywords((yield from self._bracketed(len(self._held) - 1))):
            self._begin(self._starts[seen], arguments)

    def _streamed_arguments(self, name: str) -> Reading[None]:
        self._begin(name, "{")
        brackets = _Brackets("{")
        while brackets.depth:
            character = yield
            brackets.feed(character)
            last = self._deltas.pop() if self._deltas else ToolCallDelta(self.count - 1)
            more = ToolCallDelta(last.index, last.arguments + character, last.id, last.name)
            self._deltas.append(more)

    def _unexpected_object(self, start: int) -> Reading[None]:
        """Keys in another order, under other names, or arguments in a string."""
        match call := parse_arguments((yield from self._bracketed(start))):
            case {"name": str(name)} if name in self._names:
                arguments = call.get("arguments", call.get("parameters", {}))
                arguments = parse_arguments(arguments) if isinstance(arguments, str) else arguments
                if isinstance(arguments, dict):
                    with suppress(ValueError, RecursionError):
                        self._begin(name, dump_arguments(arguments))

    def _bracketed(self, start: int) -> Reading[str]:
        brackets = _Brackets(self._held[start:])
        while brackets.depth > 0:
            brackets.feed((yield from self._next()))
        return self._held[start:]

    def _begin(self, name: str, arguments: str) -> None:
        self._deltas.append(ToolCallDelta(self.count, arguments, _new_id(), name))
        self.count += 1
        self._held = ""


class _Brackets:
    """How deeply JSON or Python text is nested, strings aside."""

    def __init__(self, text: str) -> None:
        self.depth = 0
        self._quotes = "\"'" if text.startswith("(") else '"'
        self._quote = ""
        self._escaped = False
        for character in text:
            self.feed(character)

    def feed(self, character: str) -> None:
        if self._escaped:
            self._escaped = False
        elif self._quote:
            self._escaped = character == "\\"
            self._quote = "" if character == self._quote else self._quote
        elif character in self._quotes:
            self._quote = character
        else:
            self.depth += (character in "{[(") - (character in "}])")


def _new_id() -> str:
    return "call_" + "".join(secrets.choice(string.ascii_letters) for _ in range(24))
