"""A call's arguments in any notation, passed on as JSON while they are written.

The object's closing brace is never passed on here. The call's reader adds it once the call has
ended properly, so the arguments of one that was cut off are no valid JSON.
"""

import json
import re
from collections.abc import Mapping

from tokendial.core.text.cursor import Cursor, Emit, Reading
from tokendial.core.text.markup import GAP, pattern
from tokendial.core.tools.arguments import dump_arguments, parse_literal
from tokendial.core.tools.kinds import Schema, kinds_of, objects_of, property_names, type_of
from tokendial.core.tools.styles import CDATA_CLOSE, CDATA_OPEN, Keywords, Tagged
from tokendial.core.unicode import well_formed
from tokendial.core.vocabulary import any_of

_ESCAPE = (
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|u(?![dD][89abAB])[0-9a-fA-F]{4}"
    r"|x[0-9a-fA-F]{2}|U[0-9a-fA-F]{8}|[^ux])"
)
_PLAIN_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"} | {c: c for c in "\\/'\""}
_PUNCTUATION = r"\[\]{}(),:="


def read_json_object(text: Cursor, emit: Emit) -> Reading[None]:
    depth = 0
    while True:
        mark = text.skip((yield from text.seek(r'["{}\[\]]', emit)).end())
        depth += (mark in "{[") - (mark in "}]")
        if not depth:
            return
        emit(mark)
        in_string = mark == '"'
        while in_string:
            found = yield from text.seek(r'(?s)\\.|"', emit)
            emit(text.skip(found.end()))
            in_string = found[0] != '"'


def read_tagged(text: Cursor, emit: Emit, style: Tagged, parameters: Schema) -> Reading[None]:
    necks = f"(?P<text>{pattern(style.neck)})|{pattern(style.other_neck or style.neck)}"
    opening = f"{GAP}{pattern(style.before)}(?P<key>.{{1,256}}?)(?:{necks})"
    closing = "\n?" * style.padded + pattern(style.after)
    separator = ""
    emit("{")
    while found := (yield from text.take(opening)):
        emit(f"{separator}{_quoted(found['key'])}: ")
        separator = ", "
        if style.padded:
            yield from text.take("\n")
        types = _types_of(found["key"], parameters)
        if style.cdata and (yield from text.take(re.escape(CDATA_OPEN))):
            yield from _raw_string(text, emit, re.escape(CDATA_CLOSE) + closing)
        elif found["text"] if style.other_neck else types == {"string"}:
            yield from _raw_string(text, emit, closing)
        else:
            pieces: list[str] = []
            yield from text.take_until(closing, pieces.append)
            emit(_typed("".join(pieces), {"any"} if style.other_neck else types))


def read_keywords(text: Cursor, emit: Emit, style: Keywords, parameters: Schema) -> Reading[bool]:
    """Returns whether they were well formed."""
    quote = re.escape(style.quote) + '|["]' if style.quote else "['\"]"
    word = rf"(?P<word>[^{_PUNCTUATION}\s][^{_PUNCTUATION}]{{0,255}})(?P<next>[{_PUNCTUATION}])"
    lexeme = f"{GAP}(?:(?P<quote>{quote})|(?P<mark>[{_PUNCTUATION}])|{word})"
    # A listed name may hold any character. Any other ends where its value is assigned.
    keys = (
        any_of(property_names(parameters)),
        rf"(?!{quote})[^{_PUNCTUATION}\s][^:={{}}()]{{0,255}}?",
    )
    closers: list[str] = []
    comma = ""
    while found := (yield from text.peek(lexeme)):
        text.skip(found.start("next") if found["word"] else found.end())
        mark = found["mark"]
        if mark in ("]", "}", ")"):
            comma, closer = "", closers.pop()
            if not closers:
                return True
            emit(closer)
            continue
        if mark == ",":  # held back, because Python allows one before a closing bracket
            comma = ", "
        else:
            emit(comma)
            comma = ""
        if found["quote"]:
            read = _raw_string if found["quote"] == style.quote else _escaped_string
            yield from read(text, emit, re.escape(found["quote"]))
        elif found["word"]:
            emit(_typed(found["word"], {"any"}))
        elif mark in ":=":
            emit(": ")
        elif mark != ",":
            is_object = mark == "{" or not closers
            closers.append("}" if is_object else "]")
            emit("{" if is_object else "[")
        for key in keys if mark and mark in ",{(" and closers[-1] == "}" else ():
            if named := (yield from text.take(f"{GAP}(?P<key>{key}){GAP}[:=]")):
                emit(f"{comma}{_quoted(named['key'])}: ")
                comma = ""
                break
    return False


def _types_of(key: str, parameters: Schema) -> set[str]:
    def schema_in(one: Schema) -> object:
        listed = one.get("properties")
        others = one.get("additionalProperties")
        return listed.get(key, others) if isinstance(listed, Mapping) else others

    schemas = [schema for one in objects_of(parameters) if (schema := schema_in(one))]
    return {kind.type for schema in schemas or [None] for kind in kinds_of(schema, parameters)}


def _typed(text: str, types: set[str]) -> str:
    """Unquoted text as JSON: the literal that it spells if the schema allows that, or a string."""
    value = parse_literal(text)
    kind = type_of(value)
    allowed = {"any", kind, "number" if kind == "integer" else kind} & types
    is_literal = kind != "string" and (allowed or "string" not in types)
    return dump_arguments(value) if is_literal else _quoted(text)


def _raw_string(text: Cursor, emit: Emit, closing: str) -> Reading[None]:
    emit('"')
    yield from text.take_until(closing, lambda piece: emit(_quoted(piece)[1:-1]))
    emit('"')


def _escaped_string(text: Cursor, emit: Emit, closing: str) -> Reading[None]:
    def put(piece: str) -> None:
        emit(_quoted(piece)[1:-1])

    emit('"')
    while True:
        mark = text.skip((yield from text.seek(f"{_ESCAPE}|{closing}", put)).end())
        if not mark.startswith("\\"):
            break
        put(_unescaped(mark))
    emit('"')


def _unescaped(escape: str) -> str:
    """As in Python, a backslash that begins no escape is a backslash."""
    if len(escape) == 2:
        return _PLAIN_ESCAPES.get(escape[1], escape)
    value = parse_literal(f'"{escape}"')
    return escape if value == f'"{escape}"' else str(value)


def _quoted(text: str) -> str:
    return json.dumps(well_formed(text), ensure_ascii=False)
