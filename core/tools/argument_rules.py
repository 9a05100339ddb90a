"""A tool's schema as a grammar, for families whose arguments are not JSON.

llguidance enforces a schema only on JSON. So objects and lists are taken apart here, and what is
written as in JSON, such as a number, is handed back to it. Properties may come in any order.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tokendial.core.tools.kinds import Kind, Schema, kinds_of, objects_of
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

_IDENTIFIER = "/[A-Za-z_][A-Za-z0-9_]{0,63}/"
_BARE_KEY = r"""/[^\s<>"{}\[\](),:=][^\n<>"{}(),:=]{0,63}/"""
_SPACE = r"[ \n]{0,16}"
_ESCAPE = r"""\\([\\'"\/nrtbf]|u[0-9a-fA-F]{4})"""
_IN_REGEX = {"/": r"\/", "\n": r"\n"}
_COMMA = f"/,{_SPACE}/"
_TRACKED = 64  # the bits in a rule's parameter
_MAX_DEPTH = 24
_INTRICATE = {
    *("$ref", "allOf", "anyOf", "oneOf", "prefixItems"),
    *("patternProperties", "minProperties", "maxProperties"),
}
_STRING_LIMITS = {"minLength", "maxLength", "pattern", "format"}
_EVERY_TYPE = ("string", "number", "boolean", "null", "array", "object")
Key = str | list[str]
"""A property's name, or else the names that it does not have."""
Member = Callable[[Key, object], str]
"""The rule for a property with this key and schema."""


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
    # Small models invent more properties, so an object that lists its own is closed.
    is_open = not properties or bool(_INTRICATE & schema.keys())
    others = schema.get("additionalProperties", is_open)
    required = list(dict.fromkeys(schema.get("required") or ()))
    names = [n for n in dict.fromkeys([*required, *properties]) if properties.get(n) is not False]
    rules = [member(name, properties.get(name, others or True)) for name in names]
    free = rules[_TRACKED:] + ([] if others is False else [member(names, others)])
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


def _key(key: Key, free: str) -> str:
    """A lexeme. A listed name must not also pass for a free one, whose value could be anything."""
    if isinstance(key, str):
        return json.dumps(key)
    return f"({free} & ~({' | '.join(map(json.dumps, key))}))" if key else free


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


def _quoted(text: str) -> tuple[str, str]:
    return json.dumps(text, ensure_ascii=False), repr(text)


def _bracketed(brackets: str, inside: str) -> str:
    return rf"/\{brackets[0]}{_SPACE}/ {inside} /{_SPACE}\{brackets[1]}/"


class _Literals:
    """Values as Python or JSON write them, or with the family's own quotes and bare keys."""

    def __init__(self, lark: Lark, root: Schema, style: Keywords, *, multiline: bool) -> None:
        self._lark, self._root, self._style = lark, root, style
        self._multiline = multiline
        self._known: dict[tuple[str, int], tuple[str, Schema]] = {}
        self._depth = 0

    def arguments(self) -> str:
        options = (
            _members(self._lark, one, self._keyword, _COMMA) for one in objects_of(self._root)
        )
        return self._lark.rule(_bracketed(self._style.brackets, self._lark.rule(*options)))

    def one_of(self, kinds: Sequence[Kind]) -> str:
        return self._lark.rule(*map(self._kind, kinds))

    def _value(self, schema: object) -> str:
        return self.one_of(kinds_of(schema if self._depth < _MAX_DEPTH else True, self._root))

    def _keyword(self, key: Key, schema: object) -> str:
        name = _key(key, _BARE_KEY if self._style.quote else _IDENTIFIER)
        assigned = self._lark.terminal(f"{name} {json.dumps(self._style.assign)} / ?/")
        return self._lark.rule(f"{assigned} {self._value(schema)}")

    def _entry(self, key: Key, schema: object) -> str:
        if isinstance(key, str):
            name = self._string({"const": key})
        else:
            taken = [spelt for one in key for spelt in _quoted(one)]
            name = self._lark.terminal(_key(taken, f"({' | '.join(self._any_string())})"))
        return self._lark.rule(f"{name} /: ?/ {self._value(schema)}")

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
            return _bracketed("{}", _members(self._lark, schema, member, _COMMA))
        return self.one_of([Kind(name, {}) for name in _EVERY_TYPE])

    def _string(self, schema: Schema) -> str:
        if quote := self._style.quote:
            return f"{self._lark.markup(quote)} {self._lark.until(quote, _raw_text(schema))}"
        if "const" in schema:
            return self._lark.rule(*map(json.dumps, _quoted(schema["const"])))
        if not _STRING_LIMITS & schema.keys():
            return self._lark.rule(*self._any_string())
        options = [self._as_json("string", schema)]
        if "format" not in schema:
            plain = rf"({_raw_text(schema)}) & /[^'\\\x00-\x1f]*/"
            options.append(self._lark.terminal(f'"\'" ({plain}) "\'"'))
        return self._lark.rule(*options)

    def _any_string(self) -> list[str]:
        breaks = "" if self._multiline else r"\x00-\x1f"
        return [rf"/{quote}([^{quote}\\{breaks}]|{_ESCAPE})*{quote}/" for quote in "'\""]

    def _list(self, schema: Schema) -> str:
        item = self._value(True if "prefixItems" in schema else schema.get("items"))
        least, most = int(schema.get("minItems", 0)), schema.get("maxItems")
        if most == 0:
            return '"[" "]"'
        more = f"{{{max(least - 1, 0)},{'' if most is None else int(most) - 1}}}"
        return _bracketed("[]", f"({item} ({_COMMA} {item}){more})" + "?" * (not least))

    def _as_json(self, type: str, schema: Schema) -> str:
        typed = schema if type == "any" else {**schema, "type": type}
        return self._lark.rule(part_rule(typed, self._root))


class _Tags:
    def __init__(self, lark: Lark, root: Schema, style: Tagged) -> None:
        self._lark, self._root, self._style = lark, root, style
        self._literals = _Literals(lark, root, PYTHON, multiline=False)
        self._padding = "\n" * style.padded

    def arguments(self) -> str:
        objects = objects_of(self._root)
        return self._lark.rule(*(_members(self._lark, one, self._argument) for one in objects))

    def _argument(self, name: Key, schema: object) -> str:
        lark, style = self._lark, self._style
        kinds = kinds_of(schema, self._root)
        texts = [_raw_text(kind.schema) for kind in kinds if kind.type in ("string", "any")]
        others = [kind for kind in kinds if kind.type != "string"]
        key = f"{lark.markup(style.before)} {lark.terminal(_key(name, _BARE_KEY))}"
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
