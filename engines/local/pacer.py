"""How many of a prompt's tokens fit into one step, going by what the last ones took."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tokendial.engines.local.backend import Chunk

STEP_SECONDS = 0.25
"""Every other reply, every newcomer and Stop wait for the step that is under way."""
DOUBLING_DEPTH = 1024
"""A token this deep is taken to cost twice the first one. Most models slow down less."""


class Pacer:
    """`grain` is the fewest tokens that the backend reads at full speed."""

    def __init__(self, grain: int) -> None:
        self.clock = time.perf_counter
        self._grain = grain
        self._seconds_a_token = STEP_SECONDS / (2 * grain)
        self._depth = 0.0

    def seconds(self, depth: int, tokens: int) -> float:
        deeper = (DOUBLING_DEPTH + depth) / (DOUBLING_DEPTH + self._depth)
        return tokens * self._seconds_a_token * max(deeper, 1)

    def share(self, depth: int, pending: int, room: int, spent: float) -> int:
        """How many `pending` tokens to add to a step that has `room` for more, and whose other
        prompts take `spent` seconds.

        No piece is smaller than a grain, if there is room for that. A library may read a small
        one with other arithmetic, and the reply would then depend on the clock.
        """
        left, grain = STEP_SECONDS - spent, self._grain
        if pending <= room and self.seconds(depth, pending) <= left:
            return pending
        in_time = int(left / self.seconds(depth, grain))
        grains = min(in_time, room // grain, pending // grain - 1)
        if grains > 0 or spent:
            return max(grains, 0) * grain
        return min(grain if pending >= 2 * grain else pending, room)

    @contextmanager
    def timing(self, chunks: Sequence[Chunk]) -> Iterator[None]:
        started = self.clock()
        yield
        tokens = sum(len(chunk.tokens) for chunk in chunks)
        if any(len(chunk.tokens) >= self._grain for chunk in chunks):
            self._seconds_a_token = max(self.clock() - started, 1e-6) / tokens
            self._depth = sum(len(chunk.tokens) * chunk.start for chunk in chunks) / tokens
