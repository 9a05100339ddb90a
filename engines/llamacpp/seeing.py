"""The backend of a model with a projector. llama.cpp counts positions, and the scheduler tokens."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tokendial.core.events import Logits
from tokendial.engines.local.backend import Backend, Chunk
from tokendial.engines.local.positions import Positions

if TYPE_CHECKING:  # an old build of llama.cpp cannot import it
    from tokendial.engines.llamacpp.projector import Projector


class SeeingBackend(Backend):
    def __init__(self, inner: Backend, projector: "Projector") -> None:
        self.plan, self.batch, self.memory = inner.plan, inner.batch, inner.memory
        self.grain, self.rewinds = inner.grain, inner.rewinds
        self.vision = self._projector = projector
        self._inner, self._positions = inner, Positions()

    def evaluate(self, chunks: Sequence[Chunk]) -> Logits:
        placed = [replace(c, start=self._positions.of(c.slot, c.start)) for c in chunks]
        for chunk in chunks:
            self._positions.note(chunk)
        return self._inner.evaluate(placed)

    def trim(self, slot: int, length: int) -> int:
        kept = length if self._inner.trim(slot, self._positions.of(slot, length)) else 0
        self._positions.copy(slot, slot, kept)
        return kept

    def copy(self, source: int, target: int, length: int) -> None:
        self._inner.copy(source, target, self._positions.of(source, length))
        self._positions.copy(source, target, length)

    def earliest(self, slot: int, length: int) -> int:
        position = self._positions.of(slot, length)
        earliest = self._inner.earliest(slot, position)
        return earliest and earliest + length - position

    def save(self, slot: int) -> object:
        return self._inner.save(slot)

    def restore(self, source: int, target: int, length: int, state: object) -> int:
        position = self._positions.of(source, length)
        kept = length if self._inner.restore(source, target, position, state) else 0
        self._positions.copy(source, target, kept)
        return kept

    def close(self) -> None:
        self._projector.close()
        self._inner.close()
