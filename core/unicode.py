"""Replacing half a surrogate pair, which UTF-8 cannot hold, where text comes in.

JavaScript makes one by cutting an emoji, and JSON can spell one. Whatever reads JSON from outside
calls `well_formed_json`, and a `Request` cleans itself, so no code further in has to care.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar, cast

T = TypeVar("T")
_SURROGATE = re.compile("[\ud800-\udfff]")
_ESCAPE = re.compile(r"\\u[dD](?:([89abAB]..\\u[dD][c-fC-F]..)|[89a-fA-F][0-9a-fA-F]{2})")
_BACKSLASH = "\ud800"
"""Stands for an escaped one, in text that has no surrogate left."""


def well_formed(value: T) -> T:
    """Text, or any JSON value, with U+FFFD for each half. Anything else is left as it is."""
    match value:
        case str():
            return cast("T", value if value.isascii() else _SURROGATE.sub("\ufffd", value))
        case Mapping():
            return cast("T", {well_formed(key): well_formed(item) for key, item in value.items()})
        case list():
            return cast("T", list(map(well_formed, value)))
        case tuple():
            return cast("T", tuple(map(well_formed, value)))
    return value


def well_formed_json(text: str) -> str:
    """JSON text that spells no half. An escaped backslash and a whole pair stay."""
    text = well_formed(text)
    if not _ESCAPE.search(text):
        return text
    hidden = text.replace("\\\\", _BACKSLASH)
    mended = _ESCAPE.sub(lambda found: found[0] if found[1] else "\\ufffd", hidden)
    return mended.replace(_BACKSLASH, "\\\\")


def clean_fields(frozen: Any, *names: str) -> None:
    """Make these fields of a frozen dataclass well formed."""
    for name in names:
        with suppress(RecursionError):  # whatever reads such a value refuses it, with the cause
            object.__setattr__(frozen, name, well_formed(getattr(frozen, name)))
