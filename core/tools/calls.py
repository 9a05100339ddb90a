"""Picking tool calls out of an answer as it streams."""

import secrets
import string
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tokendial.core.events import ToolCallDelta
from tokendial.core.text.cursor import Cursor, Match, Reading
from tokendial.core.text.markup import GAP, pattern
from tokendial.core.tools.argument_readers import read_json_object, read_keywords, read_tagged
from tokendial.core.tools.arguments import dump_arguments, parse_arguments
from tokendial.core.tools.styles import CallStyle, JsonObject, Keywords, Tagged
from tokendial.core.vocabulary import any_of


class CallReader:
    """Splits an answer into prose and calls. What only looks like a call stays prose.

    A call in the expected form streams as it is written, its arguments as JSON. A JSON call in
    another form, from an engine that takes no grammar, arrives whole. After the first call there
    is no more prose.
    """

    def __init__(
        self, style: CallStyle, tools: Sequence[Mapping[str, Any]], *, parallel: bool = True
    ) -> None:
        self.count = 0
        """Calls begun so far."""
        self.whole = 0
        """Calls that were written to their end."""
        self._style, self._parallel = style, parallel
        self._parameters = {tool["name"]: tool.get("parameters") for tool in tools}
        self._text = Cursor()
        self._prose: list[str] = []
        self._held: list[str] = []
        self._deltas: list[ToolCallDelta] = []
        self._reading = self._read()
        next(self._reading)

    def feed(self, text: str) -> tuple[str, tuple[ToolCallDelta, ...]]:
        """The new prose and the new parts of calls in `text`."""
        self._reading.send(text)
        new = "".join(self._prose), tuple(self._deltas)
        self._prose.clear()
        self._deltas.clear()
        return new

    def flush(self) -> str:
        """The answer ended, so what was held back began no call."""
        held = "".join(self._held) + self._text.skip(len(self._text.unread))
        self._held.clear()
        return "" if self.count else held

    def _read(self) -> Reading[None]:
        style, text = self._style, self._text
        header = header_pattern(style, list(self._parameters))
        # A reply may open twice. White space before a call belongs to the call.
        opening = f"(?:{GAP}{pattern(style.opener)}){{1,2}}{GAP}{pattern(style.lead)}{GAP}"
        is_object = style.head.startswith("{")
        if style.bare and (found := (yield from text.peek(GAP + header))):
            yield from self._call(found)
        elif style.bare and is_object and (found := (yield from text.peek(GAP + r"\{"))):
            yield from self._unexpected_object(found)
        if not self.count:
            yield from self._next_call(opening, header, is_object)
        if style.between is not None:
            opening = f"(?:{opening}|{GAP}{pattern(style.between)}{GAP})"
        while self._parallel:
            yield from self._next_call(opening, header, is_object)
        yield from text.take_rest(self._say)

    def _next_call(self, opening: str, header: str, is_object: bool) -> Reading[None]:
        """Read on until one more call has begun and ended."""
        before = self.count
        while self.count == before:
            found = yield from self._text.seek(
                opening + (r"\{" if is_object else header), self._say
            )
            if expected := (yield from self._text.peek(opening + header)):
                yield from self._call(expected)
            else:
                yield from self._unexpected_object(found)

    def _call(self, header: Match) -> Reading[None]:
        text, notation = self._text, self._style.arguments
        text.skip(header.start("arguments"))
        self._begin(header["name"])
        parameters = self._parameters[header["name"]]
        schema, whole = parameters if isinstance(parameters, Mapping) else {}, True
        match notation:
            case JsonObject():
                yield from read_json_object(text, self._add)
            case Keywords():
                whole = yield from read_keywords(text, self._add, notation, schema)
            case Tagged():
                yield from read_tagged(text, self._add, notation, schema)
                whole = bool((yield from text.peek(GAP + pattern(self._style.tail))))
        if whole:
            self._add("}")
            self.whole += 1

    def _unexpected_object(self, opening: Match) -> Reading[None]:
        """Keys in another order, under other names, or arguments in a string."""
        self._held.append(self._text.skip(opening.end() - 1))
        yield from read_json_object(self._text, self._held.append)
        opener, written = self._held[0], "".join(self._held[1:]) + "}"
        self._held.clear()
        match call := parse_arguments(written):
            case {"name": str(name)} if name in self._parameters:
                arguments = call.get("arguments", call.get("parameters", {}))
                arguments = parse_arguments(arguments) if isinstance(arguments, str) else arguments
                with suppress(ValueError, RecursionError):
                    if isinstance(arguments, dict):
                        self._begin(name, dump_arguments(arguments))
                        self.whole += 1
                        return
        self._say(opener + written)

    def _say(self, prose: str) -> None:
        if not self.count:
            self._prose.append(prose)

    def _begin(self, name: str, arguments: str = "") -> None:
        self._deltas.append(ToolCallDelta(self.count, arguments, new_call_id(), name))
        self.count += 1

    def _add(self, arguments: str) -> None:
        last = self._deltas.pop() if self._deltas else ToolCallDelta(self.count - 1)
        self._deltas.append(replace(last, arguments=last.arguments + arguments))


def header_pattern(style: CallStyle, names: Sequence[str]) -> str:
    """One call up to the first character of its arguments, which shows that the name is whole."""
    match style.arguments:
        case JsonObject():
            first = r"\{"
        case Keywords(brackets=brackets):
            first = "\\" + brackets[0]
        case Tagged():
            first = "<"
    name = f"(?P<name>{any_of(names)})"
    return f"{pattern(style.head)}{GAP}{name}{GAP}{pattern(style.neck)}{GAP}(?P<arguments>{first})"


def new_call_id() -> str:
    return "call_" + "".join(secrets.choice(string.ascii_letters) for _ in range(24))
