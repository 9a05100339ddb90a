"""Checking values from outside against a pydantic model, with one sentence for what is wrong.

Left to itself, pydantic builds an error for every wrong item and every unknown key, which takes
gigabytes for a few megabytes of input. `Items`, `at_most` and `Closed` stop it early.
"""

from itertools import islice
from typing import Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticKnownError

from tokendial.core.errors import InvalidRequest

Checked = TypeVar("Checked", bound=BaseModel)
Item = TypeVar("Item")
Items = Annotated[list[Item], Field(fail_fast=True)]
MOST_KEYS = 64
"""More than any `Closed` model has fields."""


def at_most(entries: int) -> BeforeValidator:
    """For a map, which pydantic measures only once it has checked every entry."""

    def check(value: object) -> object:
        if isinstance(value, dict) and len(value) > entries:
            limits = {"max_length": entries, "actual_length": len(value)}
            raise PydanticKnownError("too_long", {"field_type": "Dictionary", **limits})
        return value

    return BeforeValidator(check)


class Closed(BaseModel):
    """Refuses a key that it does not know."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _few_unknown_keys_are_enough(cls, values: Any) -> Any:
        closed = cls.model_config.get("extra") == "forbid"
        if not (closed and isinstance(values, dict) and len(values) > MOST_KEYS):
            return values
        kept = (*islice(values, MOST_KEYS), *cls.model_fields)
        return {key: values[key] for key in kept if key in values}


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


def validate(
    model: type[Checked], values: object, *, quote: bool = False, context: object = None
) -> Checked:
    """`values` as a `model`. The first fault raises `InvalidValue`, whose `field` is its place.

    With `quote` the message repeats the wrong value, which must then be no secret.
    """
    try:
        return model.model_validate(values, context=context)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
    fault = Fault.of(first)
    place = ".".join(fault.place)
    value = f", but it is {first['input']!r:.60}" if quote else ""
    raise InvalidValue(f"{place or 'The request'}: {first['msg']}{value}.", place or None, fault)
