"""A model's image encoder, and running it between the steps of other people's replies."""

import threading
import time
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from tokendial.core.images import Image

TURN_SECONDS = 0.1
"""An encoder takes seconds on a CPU. Replies get a token, and Stop is heard, after each turn."""
KEPT_BYTES = 256 * 2**20
Key = tuple[str, str]
"""Who may reuse a picture's encoding, and its digest."""


@dataclass(frozen=True, eq=False, slots=True)
class EncodedImage:
    features: Any
    """In whatever form the backend reads."""
    size: int
    """Its bytes."""
    overlap: int = 0
    """How many fewer positions than tokens it takes. Qwen's tokens share theirs, in a grid."""


class Vision(ABC):
    """It spells pictures, as `ImageTokens`, and encodes them."""

    placeholder: int
    mark: str | None = None

    @abstractmethod
    def spell(self, image: Image) -> str: ...

    @abstractmethod
    def encode(self, image: Image, carry_on: Callable[[], bool]) -> EncodedImage:
        """Call `carry_on` often: it may wait. After a `False`, return or raise anything."""


class Encodings:
    """Encodes one picture at a time, and keeps the latest results."""

    def __init__(self, vision: Vision) -> None:
        self._vision = vision
        self._kept: OrderedDict[Key, EncodedImage] = OrderedDict()
        self._current: _Encoding | None = None

    def get(self, key: Key) -> EncodedImage | None:
        if key in self._kept:
            self._kept.move_to_end(key)
        return self._kept.get(key)

    def work(self, wanted: dict[Key, Image]) -> tuple[Key, Exception] | None:
        """Take a turn at the picture that is begun, or else at the first. Returns any failure."""
        self.keep_to(wanted)
        key = self._current.key if self._current else next(iter(wanted))
        self._current = self._current or _Encoding(self._vision, key, wanted[key])
        if (outcome := self._current.take_turn()) is None:
            return None
        self._current = None
        if isinstance(outcome, Exception):
            return key, outcome
        while self._kept and sum(e.size for e in self._kept.values()) + outcome.size > KEPT_BYTES:
            self._kept.popitem(last=False)
        self._kept[key] = outcome
        return None

    def keep_to(self, wanted: Collection[Key]) -> None:
        """Give up the picture that is begun, unless it is one of these."""
        if self._current and self._current.key not in wanted:
            self._current.abandon()
            self._current = None


class _Encoding:
    """A thread is the way to pause a library in mid-call. It never runs beside its caller."""

    def __init__(self, vision: Vision, key: Key, image: Image) -> None:
        self.key = key
        self._turns = SimpleQueue[float | None]()
        """When each turn is to end. `None` means that there will be no more."""
        self._outcomes = SimpleQueue[EncodedImage | Exception | None]()
        self._until: float | None = None
        self._thread = threading.Thread(
            target=self._run, args=[vision, image], name="tokendial-vision", daemon=True
        )
        self._thread.start()

    def take_turn(self) -> EncodedImage | Exception | None:
        self._turns.put(time.perf_counter() + TURN_SECONDS)
        return self._outcomes.get()

    def abandon(self) -> None:
        self._turns.put(None)
        self._thread.join()

    def _run(self, vision: Vision, image: Image) -> None:
        self._until = self._turns.get()
        try:
            self._outcomes.put(vision.encode(image, self._carry_on))
        except Exception as error:
            self._outcomes.put(error)

    def _carry_on(self) -> bool:
        if self._until is not None and time.perf_counter() >= self._until:
            self._outcomes.put(None)
            self._until = self._turns.get()
        return self._until is not None
