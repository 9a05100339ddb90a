"""Turns a validation error into one sentence: where, what is wrong, and the nearest right thing."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from tokendial.engines.registry import engine_kinds
from tokendial.settings import fields

Location = Sequence[int | str]


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    return next(iter(difflib.get_close_matches(word.lower()[:100], list(known), 1, cutoff)), None)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    match = nearest(word, known)
    return f" Did you mean {match}?" if match else ""


def explain(model: type[BaseModel], errors: Sequence[ErrorDetails]) -> tuple[Location, str]:
    """The place and the sentence for the first mistake."""
    # A misspelt key also leaves the right one missing, and the spelling is the news.
    error = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
    location, annotation = _follow(model, error["loc"])
    if error["type"] == "extra_forbidden":
        key = str(error["loc"][-1])
        keys = [name for table in _models(annotation) for name in table.model_fields]
        return (*location, key), f"there is no such key.{did_you_mean(key, keys)}"
    if error["type"] == "missing":
        return location, "this key is needed."

    # Each member of a union, such as a number or "off", has a complaint of its own.
    reasons = [_reason(e) for e in errors if _follow(model, e["loc"])[0] == location]
    sentence = " or ".join(dict.fromkeys(reasons)).replace(" or should be ", " or ")
    if not location or fields.is_secret(annotation) or isinstance(error["input"], dict):
        return location, f"{sentence}."
    known = engine_kinds() if location == ("engine",) else fields.choices(annotation)
    hint = did_you_mean(str(error["input"]), known)
    return location, f"{sentence}, not {error['input']!r:.60}.{hint}"


def dotted(location: Location) -> str:
    """Such as `personas[2].name`, counting from 1."""
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step:.60}" for step in location)
    return "".join(steps).removeprefix(".")


def _reason(error: ErrorDetails) -> str:
    message = error["msg"].removeprefix("Value error, ").removeprefix("Input ").rstrip(".")
    message = message.partition(", unable to ")[0]
    return message[:1].lower() + message[1:] if message[1:2].islower() else message


def _models(annotation: Any) -> list[type[BaseModel]]:
    return [kind for kind in fields.alternatives(annotation) if fields.is_a(kind, BaseModel)]


def _follow(model: type[BaseModel], location: Location) -> tuple[Location, Any]:
    """The steps that the user wrote, without pydantic's names for unions, and the type there."""
    written: list[int | str] = []
    annotation: Any = model
    for step in location:
        inner = [
            m.model_fields[step].annotation for m in _models(annotation) if step in m.model_fields
        ]
        for kind in fields.alternatives(annotation):
            if fields.is_a(kind, dict) and isinstance(step, str) and step != "[key]":
                inner.append(kind.__args__[-1])
            elif fields.is_a(kind, list, tuple, set, frozenset) and isinstance(step, int):
                inner.append(kind.__args__[0])
        if inner:
            written.append(step)
            annotation = inner[0]
    return tuple(written), annotation
