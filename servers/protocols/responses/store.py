"""Recent responses, for `previous_response_id`. They are in memory only."""

import json
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from cachetools import TTLCache

from tokendial.core.messages import Message
from tokendial.servers.errors import Refusal
from tokendial.servers.json_codec import to_json
from tokendial.servers.protocols.common.objects import Json

MOST_BYTES = 64 * 2**20
LIFETIME = 3600
_GONE = "One is kept for an hour, unless store was false, the app restarted or room ran out."


class Stored(NamedTuple):
    conversation: Sequence[Message]
    """The reply is its last turn. The instructions are no part of it."""
    response: str
    """As JSON text, which is many times smaller than its objects."""


class ResponseStore:
    """Whoever has a response's id may read it, so ids cannot be guessed. Safe from any thread."""

    def __init__(
        self, most_bytes: int = MOST_BYTES, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._recent: TTLCache[str, Stored] = TTLCache(most_bytes, LIFETIME, clock, _size_of)
        self._lock = threading.Lock()

    def keep(self, conversation: Sequence[Message], response: Json) -> None:
        stored = Stored(conversation, to_json(response))
        with self._lock, suppress(ValueError):  # it alone is larger than the store
            self._recent[response["id"]] = stored

    def get(self, response_id: str, code: str = "not_found") -> Stored:
        with self._lock:
            if stored := self._recent.get(response_id):
                return stored
        raise Refusal(404, code, f"There is no response {response_id!r:.80}. {_GONE}")

    def items(self) -> Callable[[str], Json]:
        """A look-up of output items by id, for one request. It parses each response once, and
        gives each item once, so that a small request cannot come to a huge one."""

        @cache
        def output_of(response_id: str) -> dict[str, Json]:
            return {
                item["id"]: item for item in json.loads(self.get(response_id).response)["output"]
            }

        def look_up(item: str) -> Json:
            with suppress(Refusal, KeyError):
                return output_of("resp_" + item.partition("_")[2].rpartition("_")[0]).pop(item)
            raise Refusal(
                404,
                "not_found",
                f"No stored response has the item {item!r:.80}, or it is named twice. {_GONE}",
            )

        return look_up

    def delete(self, response_id: str) -> None:
        self.get(response_id)
        with self._lock:
            self._recent.pop(response_id, None)


def new_response_id() -> str:
    return f"resp_{secrets.token_hex(16)}"


def item_id(prefix: str, response_id: str, index: int) -> str:
    """It holds its response's id, which is how a reference finds it."""
    return f"{prefix}_{response_id.removeprefix('resp_')}_{index}"


def _size_of(stored: Stored) -> int:
    """The responses of one conversation share its turns, and each is counted as if it did not."""
    size = len(stored.response.encode())
    for turn in stored.conversation:
        texts = (turn.content, turn.reasoning, *(call.arguments for call in turn.tool_calls))
        size += 256 + sum(len(text.encode()) for text in texts)
        size += sum(len(image.data) for image in turn.images)
    return size
