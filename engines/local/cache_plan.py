"""How large a model's cache is, and how much of it this machine can afford."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Self

from tokendial.core.errors import NotEnoughMemory
from tokendial.engines.options import EngineOptions

MAX_SLOTS = 256  # llama.cpp's limit on sequences
CHECKPOINTS_A_SLOT = 8
_SMALL = 64 * 2**20


@dataclass(frozen=True, slots=True, kw_only=True)
class CacheCost:
    """Bytes, summed over the layers of each kind."""

    token: float = 0
    """For each token, in the layers that see the whole sequence."""
    window_token: float = 0
    """For each token, in the layers that see only the last `window` of them."""
    window: int = 0
    window_spare: int = 0
    """Tokens that those layers hold beside the slots' windows."""
    state: float = 0
    """For each slot, in the recurrent layers."""

    @property
    def checkpoint(self) -> float:
        """What a slot holds that later tokens overwrite."""
        return self.state + self.window * self.window_token

    def of(self, capacity: int, slots: int) -> int:
        in_windows = min(capacity, self.window * slots + self.window_spare)
        return round(capacity * self.token + in_windows * self.window_token + slots * self.state)


@dataclass(frozen=True, slots=True, kw_only=True)
class CachePlan:
    """The shape of a KV cache: numbered slots, each a sequence, within one budget of tokens."""

    context: int
    """The most tokens in one slot."""
    capacity: int
    """The most tokens in all slots together."""
    slots: int
    checkpoints: int = 0
    """The most saved states, for a model that cannot go back to any token without one."""

    @classmethod
    def fit(
        cls, options: EngineOptions, *, context: int, weights: int, cost: CacheCost, free: int
    ) -> Self:
        """Room for every stream's whole context, or what half the memory beside the weights holds.

        `free` is what the device has before the weights are loaded.
        """
        limited = options.memory_limit is not None and options.memory_limit < free
        free = min(free, options.memory_limit or free)
        room = free - weights
        slots = _slots(options.parallel, cost, weights, room)
        wanted = range(context * options.parallel + 1)
        affordable = bisect_right(wanted, room // 2, key=lambda size: cost.of(size, slots)) - 1
        capacity = max(options.cache_tokens or affordable, context)
        if (size := cost.of(capacity, slots)) > room:
            other = "a higher --memory-limit" if limited else "on a GPU, fewer --gpu-layers"
            raise NotEnoughMemory(
                f"The model needs {weights / 1e9:.2f} GB and its cache of {capacity:,} tokens "
                f"{size / 1e9:.2f} GB, but only {free / 1e9:.2f} GB is free. "
                f"Use a smaller model, a lower --context or {other}.",
                lacking=size - room,
            )
        saved = int((room - size) / 2 / cost.checkpoint) if cost.checkpoint else 0
        checkpoints = min(saved, CHECKPOINTS_A_SLOT * slots)
        return cls(context=context, capacity=capacity, slots=slots, checkpoints=checkpoints)


def _slots(parallel: int, cost: CacheCost, weights: int, room: int) -> int:
    """Slots beyond the running streams keep the prefixes of visitors between their turns.

    Where a slot takes memory even while it is empty, the spare ones must be cheap.
    """
    slots = min(max(4 * parallel, 8), MAX_SLOTS)
    if cost.checkpoint:
        slots = min(slots, max(parallel, int(max(weights / 4, _SMALL) / cost.checkpoint)))
    if cost.state:
        slots = min(slots, max(1, int(room / 4 / cost.state)))
    return slots
