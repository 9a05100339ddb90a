"""A tool's schema as a grammar, for families whose arguments are not JSON.

llguidance enforces a schema only on JSON. So objects and lists are taken apart here, and what is
written as in JSON, such as a number, is handed back to it. Properties may come in any order.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tokendial.core.tools.kinds import Kind, Schema, kinds_of
from tokendial.core.tools.lark import ANY, Lark
from tokendial.core.tools.schemas import arguments_rule, enforced_schema, part_rule
from tokendial.core.tools.styles import (
    CDATA_CLOSE,
    CDATA_OPEN,
    PYTHON,
    JsonObject,
    Keywords,
    Tagged,
)

_KEY = "/[A-Za-z_][A-Za-z0-9_.-]{0,63}/"
_ESCAPE = r"""\\([\\'"\/nrtbf]|u[0-9a-fA-F]{4})"""
_IN_REGEX = {"/": r"\/", "\n": r"\n"}
_COMMA = "/, ?/"
_TRACKED = 64  # the bits in a rule's parameter
_MAX_DEPTH = 24
_INTRICATE = {
    *("$ref", "allOf", "anyOf", "oneOf", "prefixItems"),
    *("patternProperties", "minProperties", "maxProperties"),
}
_STRING_LIMITS = {"minLength", "maxLength", "pattern", "format"}
_EVERY_TYPE = ("string", "number", "boolean", "null", "array", "object")
Member = Callable[[str | None, object], str]
"""The rule for a property of this name and schema. With no name, it may have any."""


def arguments_for(
    lark: Lark, tool: Mapping[str, Any], style: JsonObject | Tagged | Keywords
) -> str:
    """Raises `InvalidRequest` if the tool is `strict` and its schema cannot be enforced."""
    if isinstance(style, JsonObject):
        return lark.rule(arguments_rule(tool))
    root = enforced_schema(tool)
    if isinstance(style, Tagged):
        return _Tags(lark, root, style).arguments()
    return _Literals(lark, root, style, multiline=True).arguments()


def _members(lark: Lark, schema: Schema, member: Member, separator: str = "") -> str:
    """Every required property once, and any other at most once."""
    properties = schema.get("properties") or {}
    others = schema.get("additionalProperties", True)
    required = list(dict.fromkeys(schema.get("required") or ()))
    names = [n for n in dict.fromkeys([*required, *properties]) if properties.get(n) is not False]
    rules = [member(name, properties.get(name, others)) for name in names]
    free = rules[_TRACKED:] + ([] if others is False else [member(None, others)])
    needed = min(len([name for name in names if name in required]), _TRACKED)
    if not rules:
        return lark.rule('""', *(f"{one} ({separator} {one})*" for one in free))
    more = lark.new_name()
    once = list(enumerate(rules[:_TRACKED]))
    steps = [
        f'"" %if is_ones([0:{needed}])' if needed else '""',
        *(f"{separator} {rule} {more}::set_bit({bit}) %if bit_clear({bit})" for bit, rule in once),
        *(f"{separator} {rule} {more}::_" for rule in free),
    ]
    lark.define(f"{more}::_", " | ".join(steps))
    firsts = [f"{rule} {more}::{1 << bit:#x}" for bit, rule in once]
    return lark.rule(*firsts, *(f"{rule} {more}::0x0" for rule in free), *['""'] * (not needed))


def _raw_text(schema: Schema) -> str:
    """A lexeme for a string that has no quotes or escapes."""
    if "const" in schema:
        return json.dumps(schema["const"])
    least, most = int(schema.get("minLength", 0)), schema.get("maxLength")
    text = f"/(?s:.{{{least},{'' if most is None else int(most)}}})/"
    if (pattern := schema.get("pattern")) is None:
        return text if least or most is not None else ANY
    before = "" if pattern.startswith("^") else "(?s:.*)"
    after = "" if pattern.endswith("$") and not pattern.endswith(r"\$") else "(?s:.*)"
    inner = pattern.removeprefix("^")[: None if after else -1]
    inner = re.sub(r"(?s)\\.|[/\n]", lambda found: _IN_REGEX.get(found[0], found[0]), inner)
    return f"{text} & /{before}(?:{inner}){after}/"


class _Literals:
    """Values as Python or JSON write them, or with the family's own quotes and bare keys."""

    def __init__(self, lark: Lark, root: Schema, style: Keywords, *, multiline: bool) -> None:
        self._lark, self._root, self._style = lark, root, style
        self._multiline = multiline
        self._known: dict[tuple[str, int], tuple[str, Schema]] = {}
        self._depth = 0

    def arguments(self) -> str:
        opening, closing = map(json.dumps, self._style.brackets)
        members = _members(self._lark, self._root, self._keyword, _COMMA)
        return self._lark.rule(f"{opening} {members} {closing}")

    def one_of(self, kinds: Sequence[Kind]) -> str:
        return self._lark.rule(*map(self._kind, kinds))

    def _value(self, schema: object) -> str:
        return self.one_of(kinds_of(schema if self._depth < _MAX_DEPTH else True, self._root))

    def _keyword(self, name: str | None, schema: object) -> str:
        assign = json.dumps(self._style.assign)
        key = self._lark.terminal(f"{_KEY if name is None else json.dumps(name)} {assign} / ?/")
        return self._lark.rule(f"{key} {self._value(schema)}")

    def _entry(self, name: str | None, schema: object) -> str:
        key = self._string({} if name is None else {"const": name})
        return self._lark.rule(f"{key} /: ?/ {self._value(schema)}")

    def _kind(self, kind: Kind) -> str:
        """Each gets its name before its body is written, since a schema may refer to itself."""
        key = kind.type, id(kind.schema) if kind.schema else 0
        if key not in self._known:
            self._known[key] = self._lark.new_name(), kind.schema  # kept, so that its id is
            self._depth += 1
            self._lark.define(self._known[key][0], self._body(*kind))
            self._depth -= 1
        return self._known[key][0]

    def _body(self, type: str, schema: Schema) -> str:
        takes_json = not self._style.quote
        if type == "string":
            return self._string(schema)
        if type in ("boolean", "null"):
            values = [schema["const"]] if "const" in schema else [True, False] * (type != "null")
            words = (
                word for value in values or [None] for word in (json.dumps(value), repr(value))
            )
            return " | ".join(map(json.dumps, words))
        if type in ("integer", "number") or (takes_json and _INTRICATE & schema.keys()):
            return self._as_json(type, schema)
        if "const" in schema:
            literal = self._style.write({"": schema["const"]})[2:-1]
            return self._lark.markup(literal, exact=True)
        if type == "array":
            return self._list(schema)
        if type == "object":
            member = self._entry if takes_json else self._keyword
            return f'"{{" {_members(self._lark, schema, member, _COMMA)} "}}"'
        return self.one_of([Kind(name, {}) for name in _EVERY_TYPE])

    def _string(self, schema: Schema) -> str:
        if quote := self._style.quote:
            return f"{self._lark.markup(quote)} {self._lark.until(quote, _raw_text(schema))}"
        if "const" in schema:
            spelt = json.dumps(schema["const"], ensure_ascii=False), repr(schema["const"])
            return self._lark.rule(*map(json.dumps, spelt))
        if _STRING_LIMITS & schema.keys():
            return self._as_json("string", schema)
        breaks = "" if self._multiline else r"\x00-\x1f"
        return self._lark.rule(*(rf"/{q}([^{q}\\{breaks}]|{_ESCAPE})*{q}/" for q in "'\""))

    def _list(self, schema: Schema) -> str:
        item = self._value(True if "prefixItems" in schema else schema.get("items"))
        least, most = int(schema.get("minItems", 0)), schema.get("maxItems")
        if most == 0:
            return '"[" "]"'
        more = f"{{{max(least - 1, 0)},{'' if most is None else int(most) - 1}}}"
        return f'"[" ({item} ({_COMMA} {item}){more}){"" if least else "?"} "]"'

    def _as_json(self, type: str, schema: Schema) -> str:
        typed = schema if type == "any" else {**schema, "type": type}
        return self._lark.rule(part_rule(typed, self._root))


class _Tags:
    def __init__(self, lark: Lark, root: Schema, style: Tagged) -> None:
        self._lark, self._root, self._style = lark, root, style
        self._literals = _Literals(lark, root, PYTHON, multiline=False)
        self._padding = "\n" * style.padded

    def arguments(self) -> str:
        return _members(self._lark, self._root, self._argument)

    def _argument(self, name: str | None, schema: object) -> str:
        lark, style = self._lark, self._style
        kinds = kinds_of(schema, self._root)
        texts = [_raw_text(kind.schema) for kind in kinds if kind.type in ("string", "any")]
        others = [kind for kind in kinds if kind.type != "string"]
        key = f"{lark.markup(style.before)} {_KEY if name is None else json.dumps(name)}"
        options = []
        if texts:
            options.append(f"{key} {self._neck(style.neck)} {self._string(texts)}")
        if others and (style.other_neck or ANY not in texts):
            value = self._literals.one_of(others)
            closing = lark.markup(self._padding, style.after)
            options.append(f"{key} {self._neck(style.other_neck or style.neck)} {value} {closing}")
        return lark.rule(*options)

    def _neck(self, neck: str) -> str:
        padding = " /\\n?/" if self._style.padded else ""
        return self._lark.markup(neck) + padding

    def _string(self, texts: list[str]) -> str:
        lark, style = self._lark, self._style
        text = "(" + " | ".join(f"({one})" for one in texts) + ")" + " /\\n?/" * style.padded
        if not style.cdata:
            return lark.until(style.after, text)
        wrapped = lark.until(CDATA_CLOSE + style.after, f"{json.dumps(CDATA_OPEN)} {text}")
        return lark.rule(wrapped, lark.until(style.after, lark.without_start([CDATA_OPEN], text)))
