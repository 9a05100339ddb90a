"""JSON in and out, the same for every protocol."""

import json
import re
from typing import Any

from pydantic_core import from_json
from starlette.requests import Request

from tokendial.core.errors import InvalidRequest

_LONE_SURROGATE = re.compile(
    rb"(\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..)|\\u[dD][89a-fA-F][0-9a-fA-F]{2}"
)


async def read_json(request: Request) -> dict[str, Any]:
    """The body as a JSON object, whatever its content type. The guard has bounded its size."""
    return parse_json(await request.body())


def parse_json(data: bytes | str) -> dict[str, Any]:
    """A JSON object from outside. NaN and nesting deeper than 200 raise `InvalidRequest`.

    Half a surrogate pair, which JavaScript makes by cutting an emoji, becomes U+FFFD.
    """
    data = data.encode(errors="replace") if isinstance(data, str) else data
    try:
        if (encoding := json.detect_encoding(data)) != "utf-8":
            data = data.decode(encoding).encode()
        mended = _LONE_SURROGATE.sub(lambda found: found[1] or rb"\ufffd", data)
        value = from_json(mended, allow_inf_nan=False)
    except ValueError as error:
        raise InvalidRequest(f"This is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidRequest("Send a JSON object, in curly brackets.")
    return value


def to_json(value: object) -> str:
    """Compact JSON, with non-ASCII text as it is."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
