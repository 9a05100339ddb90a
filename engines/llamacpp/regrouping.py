"""Keeping each reply's cached tokens side by side.

llama.cpp gives a step's tokens the next free cells, so the tokens of eight replies lie interleaved
and attention waits for memory at every one. It has no call to move cells, but a sequence that is
saved, removed and restored takes the free ones in order.
"""

from collections.abc import Sequence
from typing import Any

import llama_cpp

from tokendial.engines.llamacpp import sequences
from tokendial.engines.local.backend import Chunk

RUN = 16
"""Steps between two regroupings, and so the tokens that lie together."""


class Regrouper:
    """`spare` is a sequence that nothing else uses."""

    def __init__(self, context: Any, spare: int) -> None:
        self._context, self._spare = context, spare
        self._cache = llama_cpp.llama_get_memory(context)
        self._scattered_from: dict[int, int] = {}

    def before(self, chunks: Sequence[Chunk]) -> None:
        """Call it before each step. It touches only the slots that take part."""
        ends = {chunk.slot: chunk.start for chunk in chunks if len(chunk.tokens) == 1}
        known = self._scattered_from if len(ends) > 1 else {}
        starts = {slot: min(known.get(slot, end), end) for slot, end in ends.items()}
        if any(ends[slot] - start >= RUN for slot, start in starts.items()):
            tails = {slot: self._lift(slot, at) for slot, at in starts.items() if at < ends[slot]}
            for slot, tail in tails.items():
                self._lay(slot, tail)
            starts = ends
        self._scattered_from = starts

    def _lift(self, slot: int, start: int) -> sequences.Saved:
        """Take a slot's last tokens out of the cache."""
        sequences.hand_over(self._context, slot, self._spare, start)
        tail = sequences.read(self._context, self._spare)
        llama_cpp.llama_memory_seq_rm(self._cache, self._spare, -1, -1)
        return tail

    def _lay(self, slot: int, tail: sequences.Saved) -> None:
        sequences.write(self._context, self._spare, tail)
        sequences.hand_over(self._context, self._spare, slot)
