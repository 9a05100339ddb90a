"""What a server says when it fails, as one of our errors."""

import re
from typing import Any

from tokendial.core.errors import (
    Busy,
    ContextOverflow,
    EngineUnavailable,
    GenerationError,
    InvalidRequest,
    TokendialError,
)

_LONGEST = 400
_CONTEXT = re.compile(
    r"(?:(?:context (?:size|length)|maximum model length)\D{0,12}|max_model_len=\D{0,24})(\d{1,9})",
    re.IGNORECASE,
)


class Forbidden(EngineUnavailable):
    """The key is wrong, or is not good for something in this request."""


class RemoteOverflow(ContextOverflow):
    """The context is the server's, so our `--context` would not help."""

    def __init__(self, size: int, limit: int) -> None:
        super().__init__(size, limit)
        self.args = (
            f"The request needs {size:,} tokens, and the server's context holds {limit:,} with "
            "the reply. Shorten it, or start the server with a larger context.",
        )


def is_failure(event: dict[str, Any]) -> bool:
    return bool(event.get("error")) or "error_code" in event or event.get("object") == "error"


def explanation(body: Any) -> str:
    """The sentence in an error document. Every server nests it differently."""
    if isinstance(body, list) and body:
        return explanation(body[0])
    for key in ("error", "message", "detail", "text"):
        if isinstance(body, dict) and body.get(key):
            return explanation(body[key])
    return " ".join(str(body).split())


def status_of(event: dict[str, Any]) -> int:
    """The HTTP status that a failure in mid-stream would have had."""
    error = event.get("error")
    code = (error if isinstance(error, dict) else event).get("code")
    return code if isinstance(code, int) and 400 <= code < 600 else 500


def failure(server: str, status: int, said: str) -> TokendialError:
    said = said[:_LONGEST]
    if status in (401, 403):  # their text may quote part of the key
        kind = Forbidden if status == 403 else EngineUnavailable
        fix = "Give the right one in the model's settings, or with --remote-key."
        return kind(f"{server} refused our key. {fix}")
    if status in (400, 413) and (context := _CONTEXT.search(said)):
        size = max(int(number) for number in re.findall(r"\d{1,9}", said))
        return RemoteOverflow(size, int(context[1]))
    if status in (400, 413, 422):
        return InvalidRequest(f"{server} refused the request: {said}")
    if status == 429:
        return Busy(f"{server} is busy: {said}", 5)
    if 300 <= status < 400:
        return EngineUnavailable(f"{server} redirects elsewhere. Use the address that it leads to.")
    if status in (404, 405, 502, 503, 504):
        return EngineUnavailable(f"{server} answered {status}: {said or 'no reason given.'}")
    return GenerationError(f"{server} failed: {said or f'status {status}.'}")
