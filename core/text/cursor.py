"""Parsing text that is still being written.

A parser is a generator that is sent each new piece. It reads like one for whole text, and pauses
wherever the next characters will decide.
"""

from collections.abc import Callable, Generator
from typing import TypeVar

import regex

Result = TypeVar("Result")
Reading = Generator[None, str, Result]
Match = regex.Match[str]
Emit = Callable[[str], object]


class Cursor:
    """No match of a pattern given to it may be the start of a longer match."""

    def __init__(self) -> None:
        self.unread = ""

    def peek(self, pattern: str) -> Reading[Match | None]:
        """Wait until it is clear whether the text goes on with `pattern`."""
        compiled = regex.compile(pattern)
        while (found := compiled.match(self.unread, partial=True)) and found.partial:
            yield from self._more()
        return found

    def take(self, pattern: str) -> Reading[Match | None]:
        if found := (yield from self.peek(pattern)):
            self.skip(found.end())
        return found

    def seek(self, pattern: str, emit: Emit) -> Reading[Match]:
        """Stop just before the next match. What comes first is passed on as soon as it is safe."""
        compiled = regex.compile(pattern)
        while True:
            found = compiled.search(self.unread, partial=True)
            if before := self.skip(found.start() if found else len(self.unread)):
                emit(before)
            if found and not found.partial:
                return compiled.match(self.unread) or found
            yield from self._more()

    def take_until(self, pattern: str, emit: Emit) -> Reading[None]:
        self.skip((yield from self.seek(pattern, emit)).end())

    def take_rest(self, emit: Emit) -> Reading[None]:
        while True:
            emit(self.skip(len(self.unread)))
            yield from self._more()

    def skip_spaces(self) -> Reading[None]:
        while not self.unread.strip():
            self.unread = yield
        self.unread = self.unread.lstrip()

    def skip(self, count: int) -> str:
        skipped, self.unread = self.unread[:count], self.unread[count:]
        return skipped

    def _more(self) -> Reading[None]:
        piece = yield
        self.unread += piece
