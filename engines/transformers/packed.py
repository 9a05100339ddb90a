"""The backend that runs every stream's tokens in one pass, over one shared KV store."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from tokendial.core.events import Logits
from tokendial.engines.local.backend import Backend, Chunk, Rows
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.machine import on_zerogpu
from tokendial.engines.transformers.device import release_memory, use_threads
from tokendial.engines.transformers.shortlists import shortlists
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
        self.on_gpu = self._device.type != "cpu"
        self._network = network
        self._store = Store(network.shape, plan)
        if not on_zerogpu():  # there the GPU exists only inside a worker
            self._store.allocate()

    def evaluate(self, chunks: Sequence[Chunk]) -> Logits:
        return self._forward(chunks).cpu().numpy()

    def evaluate_best(self, chunks: Sequence[Chunk], count: int) -> Rows:
        logits = self._forward(chunks)
        return (self.on_gpu and shortlists(logits, count)) or logits.cpu().numpy()

    def trim(self, slot: int, length: int) -> int:
        return self._store.trim(slot, length)

    @torch.inference_mode()
    def copy(self, source: int, target: int, length: int) -> None:
        use_threads(self._threads)
        self._store.copy(source, target, length)

    @torch.inference_mode()
    def _forward(self, chunks: Sequence[Chunk]) -> Tensor:
        use_threads(self._threads)
        return self._network(self._store.admit(chunks)).float()

    def close(self) -> None:
        if hasattr(self, "_store"):
            del self._store, self._network
            release_memory(self._device)
