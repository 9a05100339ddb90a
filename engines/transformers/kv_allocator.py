"""Where each slot's tokens lie in the KV store. Arithmetic only: the store does the moving."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tokendial.core.errors import GenerationError
from tokendial.engines.local.cache_plan import CachePlan

HEADROOM = 256


class Move(NamedTuple):
    """Copy `length` rows. The two ranges may overlap."""

    source: int
    target: int
    length: int


@dataclass(slots=True)
class Extent:
    """`room` rows from `start` are set aside for one slot, which fills the first `length`."""

    start: int = 0
    room: int = 0
    length: int = 0


class KvAllocator:
    """Keeps each slot in one unbroken run of rows, so that attention reads it without a copy.

    A slot that outgrows its room moves to the first gap that is large enough. When there is
    none, all slots close ranks, so every row of the capacity can be used.
    """

    def __init__(self, plan: CachePlan) -> None:
        self._plan = plan
        self._extents = [Extent() for _ in range(plan.slots)]

    def __getitem__(self, slot: int) -> Extent:
        return self._extents[slot]

    def trim(self, slot: int, length: int) -> int:
        extent = self._extents[slot]
        extent.length = min(extent.length, length)
        if not extent.length:
            extent.room = 0
        return extent.length

    def grow(self, lengths: Mapping[int, int]) -> list[Move]:
        """Lengthen slots. Returns the moves to make, in order, before any row is used."""
        needs = [lengths.get(slot, extent.length) for slot, extent in enumerate(self._extents)]
        if sum(needs) > self._plan.capacity or max(needs) > self._plan.context:
            raise GenerationError("The KV cache is full. Start with a larger --cache-tokens.")
        moves: list[Move] = []
        for slot, length in lengths.items():
            extent = self._extents[slot]
            if length <= extent.room:
                continue
            room = self._ample(length)
            start = self._gap(extent, room)
            if start is None:
                moves += self._close_ranks(needs, lengths)
                break
            moves.append(Move(extent.start, start, extent.length))
            extent.start, extent.room = start, room
        for slot, length in lengths.items():
            self._extents[slot].length = length
        return [move for move in moves if move.length and move.source != move.target]

    def _ample(self, length: int) -> int:
        return min(length + max(length // 2, HEADROOM), self._plan.context)

    def _gap(self, mover: Extent, room: int) -> int | None:
        """Where `room` rows are free: in place if possible, else as low as possible."""
        others = sorted((e.start, e.room) for e in self._extents if e.room and e is not mover)
        starts = [0, *(start + size for start, size in others)]
        ends = [*(start for start, _ in others), self._plan.capacity]
        gaps = list(zip(starts, ends, strict=True))
        if mover.length and any(low <= mover.start <= high - room for low, high in gaps):
            return mover.start
        return next((low for low, high in gaps if high - low >= room), None)

    def _close_ranks(self, needs: list[int], growing: Mapping[int, int]) -> list[Move]:
        """Lay the slots end to end, in their present order. The growing ones share what is left."""
        share = (self._plan.capacity - sum(needs)) // len(growing)
        moves, start = [], 0
        for slot, extent in sorted(enumerate(self._extents), key=lambda pair: pair[1].start):
            need = needs[slot]
            moves.append(Move(extent.start, start, extent.length))
            extent.start = start
            extent.room = min(need + share, self._ample(need)) if slot in growing else need
            start += extent.room
        # In this order no slot lands on one that has yet to move.
        down = [move for move in moves if move.target < move.source]
        return down + [move for move in reversed(moves) if move.target > move.source]
