"""The backend for any other model: a pass for each stream, over a cache that the model makes."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from tokendial.core.errors import GenerationError
from tokendial.core.events import Logits
from tokendial.engines.local.backend import Backend, Chunk
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.local.vision import EncodedImage
from tokendial.engines.transformers.device import release_memory, use_threads
from tokendial.engines.transformers.model_cache import cache_name, with_history, without_history

STEP_COST = 8
"""About how many tokens of a long pass cost as much as a pass for one."""


@dataclass(slots=True)
class Slot:
    tokens: list[int] = field(default_factory=list)
    cache: Any = None
    cached: int = 0
    """How many of the tokens the cache has seen."""
    images: dict[int, EncodedImage] = field(default_factory=dict)
    """The pictures among the tokens, by where each starts."""

    def first(self, length: int, cache: Any = None) -> "Slot":
        images = {start: image for start, image in self.images.items() if start < length}
        return Slot(self.tokens[:length], cache, 0 if cache is None else length, images)


class FallbackBackend(Backend):
    """For recurrent layers, sliding windows and unusual attention. A slot only grows by itself."""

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
        self._cache_name = cache_name(model)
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
        if length == len(self._slots[source].tokens):
            self.restore(source, target, length, self.save(source))
        else:  # its next pass reads these tokens afresh
            self._slots[target] = self._slots[source].first(length)

    @torch.inference_mode()
    def save(self, slot: int) -> object:
        held = self._slots[slot]
        if held.cached < len(held.tokens) and self._cache_name:
            self._catch_up(held, 0)
        return without_history(held.cache)

    @torch.inference_mode()
    def restore(self, source: int, target: int, length: int, state: object) -> int:
        later = self._slots[source]
        self._slots[target] = later.first(length, with_history(state, later.cache, length))
        return length

    def close(self) -> None:
        self._model = None
        self._slots.clear()
        release_memory(self._device)

    def _extend(self, slot: Slot, chunk: Chunk) -> Logits:
        if chunk.image:
            if not (self._continues_in_chunks and self._cache_name):
                raise GenerationError("transformers cannot read a picture into this model's cache.")
            slot.images[chunk.start] = chunk.image
        slot.tokens += chunk.tokens
        if chunk.outputs or self._continues_in_chunks:
            return self._catch_up(slot, chunk.outputs)
        return np.empty((0, self._vocabulary), np.float32)  # it is read with the rest, in one pass

    def _catch_up(self, slot: Slot, outputs: int) -> Logits:
        length = len(slot.tokens)
        fresh = length - slot.cached
        if slot.cached and fresh > 1 and not self._continues_in_chunks:
            if fresh * STEP_COST <= length:
                steps = [self._run(slot, end, 1) for end in range(slot.cached + 1, length + 1)]
                return np.concatenate(steps)[fresh - outputs :]
            slot.cache, slot.cached = None, 0
        for start, image in slot.images.items():  # each is read in a pass of its own
            for end in (start, start + len(image.features.is_patch)):
                if slot.cached < end < length:
                    self._run(slot, end, 0)
        return self._run(slot, length, outputs)

    @cached_property
    def _continues_in_chunks(self) -> bool:
        """Some recurrent layers forget their state when given several tokens.

        All are right for what `generate` does: a whole prompt, then one token at a time.
        """
        if not self._recurrent:
            return True
        tokens = [(7 * at + 11) % self._vocabulary for at in range(8)]

        def last_rows(*ends: int) -> Logits:
            slot = Slot(tokens)
            return np.concatenate([self._run(slot, end, end - slot.cached) for end in ends])[-3:]

        whole = last_rows(8)
        try:
            chunked, stepped = (abs(last_rows(*e) - whole).max() for e in ((5, 8), (5, 6, 7, 8)))
        except Exception:  # others refuse outright, each in its own way
            return False
        return bool(chunked <= 4 * stepped + 1e-5 * abs(whole).max())

    def _run(self, slot: Slot, end: int, outputs: int) -> Logits:
        """Bring the slot's cache up to `end` of its tokens."""
        overlap = sum(image.overlap for start, image in slot.images.items() if start < slot.cached)
        positions = torch.arange(slot.cached, end, device=self._device) - overlap
        offered = {
            "position_ids": positions[None],
            "logits_to_keep": max(outputs, 1),
            "use_cache": True,
            self._cache_name: slot.cache,
        }
        if image := slot.images.get(slot.cached):
            offered |= image.features.arguments(slot.cached, slot.cached - overlap)
        result = self._model(
            input_ids=torch.tensor([slot.tokens[slot.cached : end]], device=self._device),
            **{name: value for name, value in offered.items() if name and name in self._accepts},
        )
        slot.cache = result.get(self._cache_name)
        slot.cached = 0 if slot.cache is None else end
        logits = result.logits[0]
        rows: Logits = logits[len(logits) - outputs :].float().cpu().numpy()
        return rows
