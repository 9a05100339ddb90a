"""The backend that runs every stream's tokens in one pass, over one shared KV store."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from tokendial.core.events import Logits
from tokendial.engines.local import zerogpu
from tokendial.engines.local.backend import Backend, Chunk
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.transformers.device import release_memory, use_threads
from tokendial.engines.transformers.store import Batch, Store, StoreShape


class Network(Protocol):
    """A model that leaves attention to the batch. It keeps no state between calls."""

    shape: StoreShape

    def __call__(self, batch: Batch) -> Tensor:
        """Logits at `batch.outputs`."""


class PackedBackend(Backend):
    def __init__(
        self, network: Network, plan: CachePlan, *, batch: int, memory: int, threads: int
    ) -> None:
        self.plan = plan
        self.batch = batch
        self.memory = memory
        self._threads = threads
        self._device = network.shape.devices[0]
        self._network = network
        self._store = Store(network.shape, plan)
        if not zerogpu.active():  # there the GPU exists only inside a worker
            self._store.allocate()

    @torch.inference_mode()
    def evaluate(self, chunks: Sequence[Chunk]) -> Logits:
        use_threads(self._threads)
        return self._network(self._store.admit(chunks)).float().cpu().numpy()

    def trim(self, slot: int, length: int) -> int:
        return self._store.allocator.trim(slot, length)

    @torch.inference_mode()
    def copy(self, source: int, target: int, length: int) -> None:
        use_threads(self._threads)
        self._store.copy(source, target, length)

    def close(self) -> None:
        if hasattr(self, "_store"):
            del self._store, self._network
            release_memory(self._device)
