"""From a token's place in a slot to its position, which is lower after some models' pictures."""

from collections import defaultdict

from tokendial.engines.local.backend import Chunk


class Positions:
    def __init__(self) -> None:
        self._overlaps: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        """For each slot, where each such picture ends and its `overlap`."""

    def of(self, slot: int, place: int) -> int:
        """`place` is not within a picture."""
        return place - sum(overlap for end, overlap in self._overlaps[slot] if end <= place)

    def note(self, chunk: Chunk) -> None:
        if chunk.image and chunk.image.overlap:
            end = chunk.start + len(chunk.tokens)
            self._overlaps[chunk.slot].append((end, chunk.image.overlap))

    def copy(self, source: int, target: int, length: int) -> None:
        """With one slot for both, this trims it."""
        self._overlaps[target] = [pair for pair in self._overlaps[source] if pair[0] <= length]
