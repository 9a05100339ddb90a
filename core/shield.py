"""Keeping control tokens that a user types as text.

Before a conversation is rendered, each control token's name in it is broken with a mark. So the
names that are whole afterwards are the prompt format's own.
"""

import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from tokendial.core.tokenizer import Tokenizer

MARK = "\ufdd0"  # a noncharacter: Unicode reserves it for a program's own use
T = TypeVar("T")


class Shield:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        names = sorted(filter(None, tokenizer.controls), key=len, reverse=True)
        self._control = re.compile(f"({'|'.join(map(re.escape, names)) or '(?!)'})")

    def cover(self, value: T) -> T:
        """A copy of messages, tools or options, with every control token's name broken."""
        return cast("T", self._cover(value))

    def encode(self, rendered: str) -> list[int]:
        if MARK not in rendered:
            return self._tokenizer.encode(rendered, controls=True)
        ids: list[int] = []
        for index, part in enumerate(self._control.split(rendered)):
            if index % 2:
                ids.append(self._tokenizer.controls[part])
            elif part:
                encode = self._tokenizer.encode_continuation if ids else self._tokenizer.encode
                ids += encode(uncover(part), controls=False)
        return ids

    def _cover(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._control.sub(lambda found: MARK.join(found[0]), value)
        if isinstance(value, Mapping):
            return {self._cover(key): self._cover(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._cover, value))
        if is_dataclass(value) and not isinstance(value, type):
            covered = {f.name: self._cover(getattr(value, f.name)) for f in fields(value)}
            return replace(value, **covered)
        return value


def uncover(text: str) -> str:
    return text.replace(MARK, "")
