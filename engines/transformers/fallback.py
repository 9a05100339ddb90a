"""The backend for any other model: a pass for each stream, over a cache that the model makes."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from tokendial.core.events import Logits
from tokendial.engines.local.backend import Backend, CachePlan, Chunk
from tokendial.engines.transformers.device import release_memory, use_threads

CACHE_NAMES = ("cache", "past_key_values", "cache_params", "state")


@dataclass(slots=True)
class Slot:
    tokens: list[int] = field(default_factory=list)
    cache: Any = None
    cached: int = 0
    """How many of the tokens the cache has seen."""


class FallbackBackend(Backend):
    """For recurrent layers, sliding windows and unusual attention. A slot only ever grows."""

    rewinds = False

    def __init__(
        self, model: Any, plan: CachePlan, *, recurrent: bool, batch: int, memory: int, threads: int
    ) -> None:
        self.plan = plan
        self.batch = batch
        self.memory = memory
        self._model = model
        self._recurrent = recurrent
        self._threads = threads
        self._device = model.device
        self._vocabulary = model.config.get_text_config(decoder=True).vocab_size
        self._accepts = inspect.signature(model.forward).parameters.keys()
        self._cache_name = next((name for name in CACHE_NAMES if name in self._accepts), None)
        self._slots = [Slot() for _ in range(plan.slots)]

    @torch.inference_mode()
    def evaluate(self, chunks: Sequence[Chunk]) -> Logits:
        use_threads(self._threads)
        rows = [self._extend(self._slots[chunk.slot], chunk) for chunk in chunks]
        return np.concatenate(rows)

    def trim(self, slot: int, length: int) -> int:
        if length < len(self._slots[slot].tokens):
            self._slots[slot] = Slot()
        return len(self._slots[slot].tokens)

    def copy(self, source: int, target: int, length: int) -> None:
        # The cache cannot be shared, so the target's next pass reads these tokens afresh.
        self._slots[target] = Slot(self._slots[source].tokens[:length])

    def close(self) -> None:
        self._model = None
        self._slots.clear()
        release_memory(self._device)

    def _extend(self, slot: Slot, chunk: Chunk) -> Logits:
        slot.tokens += chunk.tokens
        if self._recurrent:
            # Some recurrent layers forget their state when given several tokens. All are right
            # for what `generate` does: a whole prompt, then one token at a time.
            if not chunk.outputs:
                return np.empty((0, self._vocabulary), np.float32)
            if len(slot.tokens) - slot.cached > 1:
                slot.cache, slot.cached = None, 0
        positions = torch.arange(slot.cached, len(slot.tokens), device=self._device)
        offered = {
            "position_ids": positions[None],
            "logits_to_keep": max(chunk.outputs, 1),
            "use_cache": True,
            self._cache_name: slot.cache,
        }
        result = self._model(
            input_ids=torch.tensor([slot.tokens[slot.cached :]], device=self._device),
            **{name: value for name, value in offered.items() if name and name in self._accepts},
        )
        slot.cache = result.get(self._cache_name)
        slot.cached = 0 if slot.cache is None else len(slot.tokens)
        logits = result.logits[0]
        rows: Logits = logits[len(logits) - chunk.outputs :].float().cpu().numpy()
        return rows
