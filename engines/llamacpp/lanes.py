"""The backend without flash attention, in which a running slot has a whole context to itself.

Plain attention reads every cell up to the last one in use, whoever it belongs to. In one shared
pool, each token would pay for all cached conversations. llama.cpp calls a lane a stream.

There are more slots than lanes. Those that have waited longest are parked in main memory.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, takewhile

import numpy as np

from tokendial.core.events import Logits
from tokendial.engines.llamacpp import sequences
from tokendial.engines.llamacpp.backend import LlamaBackend
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.local.backend import Chunk
from tokendial.engines.local.cache_plan import MAX_SLOTS, CachePlan
from tokendial.engines.options import EngineOptions


class LanesBackend(LlamaBackend):
    grain = 16

    def __init__(
        self,
        model: GgufModel,
        plan: CachePlan,
        options: EngineOptions,
        memory: int,
        *,
        widest_pass: int = 0,
    ) -> None:
        lanes = min(plan.capacity // plan.context, MAX_SLOTS)
        slots = plan.slots if lanes >= options.parallel else lanes  # all that run need a lane
        plan = replace(plan, slots=slots, capacity=lanes * plan.context)
        super().__init__(model, plan, options, memory, lanes, widest_pass=widest_pass)
        self._count = lanes
        self._lanes: dict[int, int] = {}
        """By slot, the most recently used last."""
        self._parked: dict[int, sequences.Saved] = {}

    def evaluate(self, chunks: Sequence[Chunk]) -> Logits:
        """llama.cpp reads the weights once for neighbouring lanes, if they come in their order."""
        for chunk in sorted(chunks, key=lambda chunk: chunk.slot not in self._lanes):
            self._lane_of(chunk.slot)
        self._gather([chunk.slot for chunk in takewhile(lambda c: len(c.tokens) == 1, chunks)])
        placed = [replace(chunk, slot=self._lanes[chunk.slot]) for chunk in chunks]
        ordered = sorted(placed, key=lambda chunk: (len(chunk.tokens) > 1, chunk.slot))
        rows = self._decode(ordered)
        if ordered == placed:
            return rows
        ends = accumulate(chunk.outputs for chunk in ordered)
        own = {c.slot: rows[end - c.outputs : end] for c, end in zip(ordered, ends, strict=True)}
        return np.concatenate([own[chunk.slot] for chunk in placed])

    def trim(self, slot: int, length: int) -> int:
        if length:
            return super().trim(self._lane_of(slot), length)
        self._parked.pop(slot, None)
        return super().trim(self._lanes.pop(slot), 0) if slot in self._lanes else 0

    def copy(self, source: int, target: int, length: int) -> None:
        saved = self._parked.get(source) or sequences.read(self._context, self._lanes[source])
        sequences.write(self._context, self._lane_of(target), saved)
        self.trim(target, length)

    def _lane_of(self, slot: int) -> int:
        if (lane := self._lanes.pop(slot, None)) is None:
            lane = self._empty_lane()
        self._lanes[slot] = lane
        if saved := self._parked.pop(slot, None):
            sequences.write(self._context, lane, saved)
        return lane

    def _empty_lane(self) -> int:
        if free := set(range(self._count)).difference(self._lanes.values()):
            return min(free)
        stalest, lane = next(iter(self._lanes.items()))
        saved = sequences.read(self._context, lane)
        self.trim(stalest, 0)
        self._parked[stalest] = saved
        return lane

    def _gather(self, slots: list[int]) -> None:
        """Move as few of these slots as it takes to make them neighbours."""
        taken = {self._lanes[slot] for slot in slots}
        if not taken or max(taken) - min(taken) < len(taken):
            return
        firsts = range(self._count - len(taken) + 1)
        runs = (set(range(first, first + len(taken))) for first in firsts)
        wanted = max(runs, key=lambda run: len(run & taken))
        for here, there in zip(taken - wanted, wanted - taken, strict=True):
            mine, theirs = (sequences.read(self._context, lane) for lane in (here, there))
            sequences.write(self._context, there, mine)
            sequences.write(self._context, here, theirs)
            swap = {here: there, there: here}
            self._lanes = {slot: swap.get(lane, lane) for slot, lane in self._lanes.items()}
