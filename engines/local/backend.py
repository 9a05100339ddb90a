"""What the scheduler needs from a library that runs a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tokendial.core.errors import NotEnoughMemory
from tokendial.core.events import Logits
from tokendial.engines.options import EngineOptions

MAX_SLOTS = 256  # llama.cpp's limit on sequences


@dataclass(frozen=True, slots=True)
class Chunk:
    """Tokens to append to a slot that already holds `start` of them."""

    slot: int
    start: int
    tokens: Sequence[int]
    outputs: int
    """Logits are wanted after this many of its last tokens."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CachePlan:
    """The shape of a KV cache: numbered slots, each a sequence, within one budget of tokens."""

    context: int
    """The most tokens in one slot."""
    capacity: int
    """The most tokens in all slots together."""
    slots: int

    @classmethod
    def fit(
        cls, options: EngineOptions, *, context: int, weights: int, token_bytes: int, free: int
    ) -> Self:
        """Room for every stream's whole context, or what half the memory beside the weights holds.

        `free` is what the device has before the weights are loaded.
        """
        limited = options.memory_limit is not None and options.memory_limit < free
        free = min(free, options.memory_limit or free)
        affordable = (free - weights) // max(token_bytes, 1)
        capacity = options.cache_tokens or min(context * options.parallel, affordable // 2)
        capacity = max(capacity, context)
        if capacity > affordable:
            other = "a higher --memory-limit" if limited else "on a GPU, fewer --gpu-layers"
            raise NotEnoughMemory(
                f"The model needs {weights / 1e9:.2f} GB and its cache of {capacity:,} tokens "
                f"{capacity * token_bytes / 1e9:.2f} GB, but only {free / 1e9:.2f} GB is free. "
                f"Use a smaller model, a lower --context or {other}.",
                lacking=weights + capacity * token_bytes - free,
            )
        # Slots beyond the running streams keep the prefixes of visitors between their turns.
        slots = min(max(4 * options.parallel, 8), MAX_SLOTS)
        return cls(context=context, capacity=capacity, slots=slots)


class Backend(ABC):
    """A model and its KV cache. One thread uses it at a time."""

    plan: CachePlan
    batch: int
    """The most tokens in one `evaluate`."""
    memory: int
    """Bytes of weights and cache."""
    rewinds: bool = True
    """Whether part of a slot can be kept or copied. Not so for a recurrent model."""

    @abstractmethod
    def evaluate(self, chunks: Sequence[Chunk]) -> Logits:
        """Run the chunks, each in a different slot, as one batch. Returns their outputs in order.

        The rows may be overwritten by the next call. After an error, the slots that took part
        hold anything until they are trimmed to 0.
        """

    @abstractmethod
    def trim(self, slot: int, length: int) -> int:
        """Keep the first `length` tokens of a slot. Returns how many were kept: those, or none."""

    @abstractmethod
    def copy(self, source: int, target: int, length: int) -> None:
        """Give the empty slot `target` the first `length` tokens of `source`."""

    @abstractmethod
    def close(self) -> None:
        """Free the model and the cache."""
