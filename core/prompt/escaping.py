"""Keeping control tokens that a user types as text.

Before a conversation is rendered, each control token's name in it is broken with a mark. So the
names that are whole afterwards are the prompt format's own. The same goes for markers such as
`<think>` that a vocabulary holds as ordinary tokens.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

from tokendial.core.messages import Message, ToolCall
from tokendial.core.text.thinking import THINK
from tokendial.core.tokenizer import Tokenizer
from tokendial.core.tools.arguments import parse_arguments
from tokendial.core.vocabulary import any_of

MARK = "\ufdd0"  # a noncharacter: Unicode reserves it for a program's own use
_ESCAPED_MARK = r"\ufdd0"  # what `repr` and ASCII-only JSON make of it
T = TypeVar("T")


class Escaper:
    def __init__(self, tokenizer: Tokenizer, markers: Collection[str] = ()) -> None:
        """`markers` are names of the tokenizer's `added` tokens."""
        self._tokenizer = tokenizer
        self._markers = {tokenizer.added[name]: name for name in markers}
        self._control = re.compile(f"({any_of([*tokenizer.controls, *markers])})(?!{MARK})")
        self._risky = re.compile(any_of([*tokenizer.controls, *markers, _ESCAPED_MARK]))
        self._own_marks = THINK.markers & set(markers)

    def escape(self, value: T) -> T:
        """A copy of messages, tools or options, with every control token's name broken."""
        return cast("T", self._escape(value))

    def encode(self, rendered: str) -> list[int]:
        tokenizer = self._tokenizer
        rendered = rendered.replace(_ESCAPED_MARK, MARK)
        if MARK not in rendered:
            return tokenizer.encode(rendered, controls=True)
        ids: list[int] = []
        trusted = ""
        for part in self._control.split(rendered):
            if MARK not in part:
                trusted += part
                continue
            ids += tokenizer.encode(trusted, controls=True)
            afresh = not trusted or self._starts_afresh
            encode = tokenizer.encode if afresh else tokenizer.encode_continuation
            ids += self._spelt_out(encode(unescape(part), controls=False))
            trusted = ""
        return ids + tokenizer.encode(trusted, controls=True)

    def _spelt_out(self, ids: list[int]) -> Iterator[int]:
        """A tokenizer finds its added tokens in any text, but not in two halves of it."""
        for token in ids:
            if name := self._markers.get(token):
                yield from self._tokenizer.encode_continuation(name[:1])
                yield from self._tokenizer.encode_continuation(name[1:])
            else:
                yield token

    @cached_property
    def _starts_afresh(self) -> bool:
        """Whether text after a control token is tokenised like the start of a text."""
        name = max([*self._tokenizer.controls, *self._markers.values()], key=len)
        after = self._tokenizer.encode(name + "a", controls=True)[1:]
        return after == self._tokenizer.encode("a", controls=False)

    def _escape(self, value: Any) -> Any:
        match value:
            case str():
                return self._risky.sub(lambda n: escaped(n[0]), value.replace(MARK, "\ufffd"))
            case Mapping():
                return {self._escape(key): self._escape(item) for key, item in value.items()}
            case list() | tuple():
                return type(value)(map(self._escape, value))
            case Message():
                texts = ("content", "reasoning", "name", "tool_calls", "tool_call_id")
                fields = {name: self._escape(getattr(value, name)) for name in texts}
                # Clients send replies back with their thinking, and templates cut it out by these.
                for mark in self._own_marks if value.role == "assistant" else ():
                    fields["content"] = fields["content"].replace(escaped(mark), mark)
                return replace(value, **fields)
            case ToolCall(id, name, arguments):
                # A template parses the arguments, which would undo an escape such as \u003c.
                if "\\" in arguments and (parsed := parse_arguments(arguments)) is not arguments:
                    arguments = json.dumps(self._escape(parsed), ensure_ascii=False)
                    return ToolCall(self._escape(id), self._escape(name), arguments)
                return ToolCall(*map(self._escape, (id, name, arguments)))
        return value


def escaped(name: str) -> str:
    """A control token's name, as a prompt format finds it in a message."""
    return "".join(character + MARK for character in name)


def unescape(text: str) -> str:
    return text.replace(_ESCAPED_MARK, "").replace(MARK, "")
