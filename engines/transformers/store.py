"""The KV store that all slots share, and attention over it for a packed batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from tokendial.engines.local.backend import Chunk
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.local.positions import Positions
from tokendial.engines.transformers.kv_allocator import KvAllocator, Move


@dataclass(frozen=True, slots=True)
class StoreShape:
    devices: Sequence[torch.device]
    """One for each attention layer."""
    heads: int
    """Key-value heads."""
    group: int
    """Query heads for each of those."""
    head_size: int
    dtype: torch.dtype


class Span(NamedTuple):
    """The rows that one chunk's queries attend to."""

    first: int
    length: int
    mask: Tensor | None


class Store:
    """Keys and values for `plan.capacity` tokens, allocated once."""

    def __init__(self, shape: StoreShape, plan: CachePlan) -> None:
        self.shape = shape
        self.allocator = KvAllocator(plan)
        self.layers: list[Tensor] = []
        self.positions = Positions()
        self._capacity = plan.capacity

    def allocate(self) -> None:
        shape = self.shape
        if shape.devices[0].type == "cuda":
            # cuDNN plans its attention afresh for each length, and ours differs at every step.
            torch.backends.cuda.enable_cudnn_sdp(False)
        size = (2 * shape.heads, self._capacity, shape.head_size)
        # Left unwritten, so that on a CPU only the rows in use take real memory.
        self.layers = [torch.empty(size, dtype=shape.dtype, device=at) for at in shape.devices]
        self.keys = [layer[None, : shape.heads] for layer in self.layers]
        self.values = [layer[None, shape.heads :] for layer in self.layers]

    def admit(self, chunks: Sequence[Chunk]) -> "Batch":
        if not self.layers:
            self.allocate()
        self._move(self.allocator.grow({c.slot: c.start + len(c.tokens) for c in chunks}))
        batch = Batch(self, chunks)
        for chunk in chunks:
            self.positions.note(chunk)
        return batch

    def trim(self, slot: int, length: int) -> int:
        self.positions.copy(slot, slot, kept := self.allocator.trim(slot, length))
        return kept

    def copy(self, source: int, target: int, length: int) -> None:
        self.positions.copy(source, target, length)
        moves = self.allocator.grow({target: length})
        self._move(
            [*moves, Move(self.allocator[source].start, self.allocator[target].start, length)]
        )

    def _move(self, moves: Sequence[Move]) -> None:
        for source, target, length in moves:
            overlaps = abs(source - target) < length
            for layer in self.layers:
                rows = layer.narrow(1, source, length)
                layer.narrow(1, target, length).copy_(rows.clone() if overlaps else rows)


class Batch:
    """Chunks laid end to end as one sequence, in which each attends to its own slot alone."""

    def __init__(self, store: Store, chunks: Sequence[Chunk]) -> None:
        self._store = store
        self._sizes = [len(chunk.tokens) for chunk in chunks]
        self._spans: list[Span] = []
        self.image: tuple[int, Any] | None = None
        """Where the batch's picture begins, and its features."""
        tokens: list[int] = []
        positions: list[int] = []
        rows: list[int] = []
        outputs: list[int] = []
        for chunk in chunks:
            first, end = store.allocator[chunk.slot].start, chunk.start + len(chunk.tokens)
            if chunk.image:
                self.image = len(tokens), chunk.image.features
            tokens += chunk.tokens
            position = store.positions.of(chunk.slot, chunk.start)
            positions += range(position, position + len(chunk.tokens))
            rows += range(first + chunk.start, first + end)
            outputs += range(len(tokens) - chunk.outputs, len(tokens))
            self._spans.append(Span(first, end, _causal_mask(chunk, store.shape)))
        device = store.shape.devices[0]
        self.tokens, self.positions, self._rows = torch.tensor(
            [tokens, positions, rows], device=device
        )
        self.outputs = torch.tensor(outputs, dtype=torch.long, device=device)

    def attend(self, layer: int, queries: Tensor, entries: Tensor, scale: float | None) -> Tensor:
        """Store a layer's new keys and values, and return what its queries read.

        `entries` is [tokens, key heads then value heads, size]. `queries` and the result are
        [tokens, key heads, group, size].
        """
        store = self._store
        keys, values = store.keys[layer], store.values[layer]
        store.layers[layer].index_copy_(1, self._rows.to(keys.device), entries.transpose(0, 1))
        if len(self._spans) == 1:
            return _attend(queries, keys, values, self._spans[0], scale)
        parts = zip(queries.split_with_sizes(self._sizes), self._spans, strict=True)
        return torch.cat([_attend(part, keys, values, span, scale) for part, span in parts])


def _attend(
    queries: Tensor, keys: Tensor, values: Tensor, span: Span, scale: float | None
) -> Tensor:
    """The heads of a group go in as further queries of their key head, which is so read once."""
    first, length, mask = span
    keys, values = keys.narrow(2, first, length), values.narrow(2, first, length)
    if mask is None:
        return scaled_dot_product_attention(queries, keys, values, scale=scale)
    count, heads, group, size = queries.shape
    folded = queries.transpose(0, 1).reshape(1, heads, count * group, size)
    read = scaled_dot_product_attention(folded, keys, values, mask.to(keys.device), scale=scale)
    return read.reshape(heads, count, group, size).transpose(0, 1)


def _causal_mask(chunk: Chunk, shape: StoreShape) -> Tensor | None:
    count = len(chunk.tokens)
    if count == 1:
        return None
    size = (count, chunk.start + count)
    mask = torch.full(size, -torch.inf, dtype=shape.dtype, device=shape.devices[0])
    return mask.triu_(chunk.start + 1).repeat_interleave(shape.group, dim=0)
