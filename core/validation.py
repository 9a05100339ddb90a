"""Checking values from outside against a pydantic model, with one sentence for what is wrong."""

from typing import NamedTuple, Self, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from tokendial.core.errors import InvalidRequest

Checked = TypeVar("Checked", bound=BaseModel)


class Fault(NamedTuple):
    """The rule that a value broke. It does not hold the value, which may be secret or huge."""

    place: tuple[str, ...]
    kind: str
    """pydantic's error type, such as `string_too_long`."""
    limits: dict[str, int | float | str]
    """The rule's parameters, such as `max_length`."""

    @classmethod
    def of(cls, error: ErrorDetails) -> Self:
        limits = {k: v for k, v in error.get("ctx", {}).items() if isinstance(v, int | float | str)}
        return cls(tuple(str(step)[:40] for step in error["loc"]), error["type"], limits)


class InvalidValue(InvalidRequest):
    """Its message is worded for programs. The page words `fault` for a person."""

    def __init__(self, message: str, field: str | None, fault: Fault) -> None:
        super().__init__(message, field)
        self.fault = fault


def validate(model: type[Checked], values: object, *, quote: bool = False) -> Checked:
    """`values` as a `model`. The first fault raises `InvalidValue`, whose `field` is its place.

    With `quote` the message repeats the wrong value, which must then be no secret.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
    fault = Fault.of(first)
    place = ".".join(fault.place)
    value = f", but it is {first['input']!r:.60}" if quote else ""
    raise InvalidValue(f"{place or 'The request'}: {first['msg']}{value}.", place or None, fault)
