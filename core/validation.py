"""Checking values from outside against a pydantic model, with one sentence for what is wrong."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from tokendial.core.errors import InvalidRequest

Checked = TypeVar("Checked", bound=BaseModel)


def validate(model: type[Checked], values: object, *, quote: bool = False) -> Checked:
    """`values` as a `model`. The first fault raises `InvalidRequest`, whose `field` is its place.

    With `quote` the message repeats the wrong value, which must then be no secret.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors(include_url=False)[0]
    place = ".".join(str(step)[:40] for step in first["loc"])
    value = f", but it is {first['input']!r:.60}" if quote else ""
    raise InvalidRequest(f"{place or 'The request'}: {first['msg']}{value}.", place or None)
