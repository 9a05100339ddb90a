"""The shapes of a tool call. `core/families.py` says which family writes which."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tokendial.core.messages import ToolCall
from tokendial.core.text.markup import Markup, markers_in, usual
from tokendial.core.tools.arguments import parse_arguments


@dataclass(frozen=True, slots=True)
class JsonObject:
    """The arguments are one JSON object."""

    markup = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Tagged:
    """Each argument is `before`, its name, `neck`, its value and `after`.

    A string stands as it is, with no quotes. Any other value is JSON, or Python.
    """

    before: str
    neck: str
    other_neck: str | None = None
    """For a value that is no string, where the markup tells the two apart."""
    after: str
    padded: bool = False
    """The value has lines of its own, so a line break at either end is not part of it."""
    cdata: bool = False
    """A string may be wrapped as in XML."""

    @property
    def markup(self) -> tuple[str, ...]:
        return self.before, self.neck, self.other_neck or "", self.after

    def write(self, values: Mapping[str, Any]) -> str:
        def one(key: str, value: Any) -> str:
            is_text, pad = isinstance(value, str), "\n" * self.padded
            neck = self.neck if is_text else usual(self.other_neck or self.neck)
            text = value if is_text else json.dumps(value, ensure_ascii=False)
            return f"{self.before}{key}{neck}{pad}{text}{pad}{self.after}"

        return "".join(one(key, value) for key, value in values.items())


@dataclass(frozen=True, slots=True, kw_only=True)
class Keywords:
    """The arguments are in `brackets`, each an unquoted name, `assign` and a literal."""

    brackets: str
    assign: str
    quote: str | None = None
    """What encloses a string, which then has no escapes. Without it, literals are Python's."""

    @property
    def markup(self) -> tuple[str, ...]:
        return (self.quote or "",)

    def write(self, values: Mapping[str, Any]) -> str:
        pairs = (f"{key}{self.assign}{self._literal(value)}" for key, value in values.items())
        return self.brackets[0] + ("," if self.quote else ", ").join(pairs) + self.brackets[1]

    def _literal(self, value: Any) -> str:
        match value:
            case _ if not self.quote:
                return repr(value)
            case str():
                return f"{self.quote}{value}{self.quote}"
            case dict():
                return self.write(value)
            case list():
                return f"[{','.join(map(self._literal, value))}]"
        return json.dumps(value)


PYTHON = Keywords(brackets="()", assign="=")
CDATA_OPEN, CDATA_CLOSE = "<![CDATA[", "]]>"


@dataclass(frozen=True, slots=True, kw_only=True)
class CallStyle:
    """Calls are `opener`, `lead`, one or more calls with `between` them, and `closer`.

    One call is `head`, the name, `neck`, the arguments and `tail`.
    """

    opener: Markup
    lead: str = ""
    head: str = ""
    neck: Markup = ""
    arguments: JsonObject | Tagged | Keywords = JsonObject()
    tail: Markup = ""
    between: str | None = None
    """`None` where the model was taught one call a turn."""
    closer: str = ""
    bare: bool = False
    """A reply that begins with a call needs no opener."""
    ends_thought: bool = False
    """A model may begin its calls without closing its thought first."""
    ids: Literal["any", "short", "named"] = "any"
    """What its templates need a past call's id to be: nine characters, or `functions.NAME:N`."""

    @property
    def markers(self) -> frozenset[str]:
        parts = self.opener, self.lead, self.head, self.neck, self.tail, self.closer
        return markers_in([*parts, self.between or "", *self.arguments.markup])

    @property
    def start(self) -> str:
        """All that comes before the first call's name."""
        return usual(self.opener) + self.lead + self.head

    def write(self, calls: Iterable[ToolCall]) -> str:
        """One turn's calls, as the model would have written them."""
        written = [self._write_one(call, number) for number, call in enumerate(calls)]
        opener = "" if self.bare else usual(self.opener)
        return opener + self.lead + (self.between or "\n").join(written) + self.closer

    def _write_one(self, call: ToolCall, number: int) -> str:
        arguments = call.arguments or "{}"
        values = parse_arguments(arguments)
        if isinstance(values, dict) and not isinstance(self.arguments, JsonObject):
            arguments = self.arguments.write(values)
        head, neck, tail = (usual(part, str(number)) for part in (self.head, self.neck, self.tail))
        return f"{head}{call.name}{neck}{arguments}{tail}"
