"""JSON in and out, the same for every protocol."""

import json
from typing import Any

from pydantic_core import from_json
from starlette.requests import Request

from tokendial.core.errors import InvalidRequest
from tokendial.core.unicode import well_formed_json


async def read_json(request: Request) -> dict[str, Any]:
    """The body as a JSON object, whatever its content type. Middleware has bounded its size."""
    return parse_json(await request.body())


def parse_json(data: bytes | str) -> dict[str, Any]:
    """A JSON object from outside. NaN and nesting deeper than 200 raise `InvalidRequest`."""
    try:
        text = data if isinstance(data, str) else data.decode(json.detect_encoding(data))
        value = from_json(well_formed_json(text), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidRequest(f"This is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidRequest("Send a JSON object, in curly brackets.")
    return value


def to_json(value: object) -> str:
    """Compact JSON, with non-ASCII text as it is."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
