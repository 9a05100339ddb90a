"""The pictures that a visitor may name by digest: their own, and those of the owner's examples.

One that is attached waits in memory. It reaches the disk only with a message.
"""

import threading
import time
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel

from tokendial.core.errors import InvalidRequest, SettingsError
from tokendial.core.images import Image
from tokendial.storage.conversations.store import Store
from tokendial.storage.conversations.tree import Digest, Picture
from tokendial.ui.options.page import Example
from tokendial.ui.rpc import Call, Json
from tokendial.ui.uploads import File
from tokendial.ui.visitor import Visitor

SECONDS, MAX_BYTES = 6 * 3600, 256_000_000
THUMBNAIL = 400
EXPIRED = "The app no longer has this picture. Attach it again."


class _Held(NamedTuple):
    image: Image
    client: str
    until: float


class _Wanted(BaseModel):
    digest: Digest
    size: Literal["small", "whole"] = "small"


class Pictures:
    """Safe from any thread."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._examples: dict[str, Image] = {}
        self._held: dict[tuple[str, str], _Held] = {}
        """By owner and digest, the oldest first."""
        self._lock = threading.Lock()

    def add(self, call: Call) -> Json:
        file = call.parse(File)
        self.hold(call.visitor, image := Image.of(file.content(), file.name))
        return Picture.of(file.name, image).model_dump()

    def show(self, call: Call) -> str:
        """As a data URL."""
        wanted = call.parse(_Wanted)
        [image] = self.find(call.visitor, [wanted.digest])
        return (image.within(THUMBNAIL) if wanted.size == "small" else image).data_url

    def find(self, visitor: Visitor, digests: Iterable[str]) -> list[Image]:
        """May read the store. Raises `InvalidRequest`."""
        images = []
        for digest in digests:
            held = self._held.get((visitor.owner, digest))
            image = held.image if held else self._examples.get(digest)
            if not (image := image or self._store.image(visitor.owner, digest)):
                raise InvalidRequest(EXPIRED)
            images.append(image)
        return images

    def hold(self, visitor: Visitor, image: Image) -> None:
        """When there is no room, whoever holds the most loses their oldest."""
        key, now = (visitor.owner, image.digest), time.monotonic()
        with self._lock:
            held = {k: each for k, each in self._held.items() if each.until > now and k != key}
            held[key] = _Held(image, visitor.client, now + SECONDS)
            shares: Counter[str] = Counter()
            for each in held.values():
                shares[each.client] += _cost(each.image)
            while shares.total() > MAX_BYTES:
                ((client, _),) = shares.most_common(1)
                oldest = next(k for k, each in held.items() if each.client == client)
                shares[client] -= _cost(held.pop(oldest).image)
            self._held = held

    def release(self, owner: str, digests: Iterable[str]) -> None:
        """They are stored now. So deleting their message must leave no copy."""
        gone = {(owner, digest) for digest in digests}
        with self._lock:
            self._held = {key: each for key, each in self._held.items() if key not in gone}

    def offer(self, example: str | Example) -> Json:
        """An example as the scripts read it. Anyone may then see its pictures."""
        if isinstance(example, str):
            return {"text": example, "attachments": []}
        try:
            images = [Image.of(path) for path in example.images]
        except InvalidRequest as error:
            raise SettingsError(f"examples: {error}") from None
        self._examples |= {image.digest: image for image in images}
        named = zip(example.images, images, strict=True)
        pictures = [Picture.of(path.name, image).model_dump() for path, image in named]
        return {"text": example.text, "attachments": pictures}


def _cost(image: Image) -> int:
    """At least so much that their number is bounded too."""
    return max(len(image.data), 100_000)
