"""JSON in and out, the same for every protocol."""

import asyncio
import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pydantic_core import from_json
from starlette.requests import Request
from starlette.responses import Response

from tokendial.core.errors import InvalidRequest
from tokendial.core.json_size import require_modest
from tokendial.core.unicode import well_formed_json

Result = TypeVar("Result")
LARGE = 64 * 1024
_MAY_HOLD_IMAGE = re.compile(r"image|\\u00[4-7]|\\x00")
"""The word, or letters in escapes or UTF-16. A picture can be small, and still slow to decode."""
# Large bodies take turns, so that many at once need no more memory or threads than one.
_large_bodies = ThreadPoolExecutor(1, thread_name_prefix="tokendial-parse")


async def beside_loop(heavy: bool, read: Callable[[], Result]) -> Result:
    """Call `read` without holding the event loop up."""
    return await asyncio.wrap_future(_large_bodies.submit(read)) if heavy else read()


def is_heavy(body: bytes | str) -> bool:
    return len(body) >= LARGE or bool(_MAY_HOLD_IMAGE.search(repr(body)))


async def read_json(request: Request, interpret: Callable[[dict[str, Any]], Result]) -> Result:
    """What `interpret` makes of the body, whatever its content type. Middleware has bounded it."""
    body = await request.body()
    return await beside_loop(is_heavy(body), lambda: interpret(parse_json(body)))


def parse_json(data: bytes | str) -> dict[str, Any]:
    """A JSON object from outside. NaN, nesting over 200 and sheer size raise `InvalidRequest`."""
    try:
        text = data if isinstance(data, str) else json_text(data)
        require_modest(text)
        value = from_json(well_formed_json(text), allow_inf_nan=False)
    except ValueError as error:
        raise InvalidRequest(f"This is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise InvalidRequest("Send a JSON object, in curly brackets.")
    return value


def json_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data))


def to_json(value: object) -> str:
    """Compact JSON, with non-ASCII text as it is."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def json_response(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")
