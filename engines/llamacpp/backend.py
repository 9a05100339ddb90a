"""A llama.cpp context, as the scheduler's backend."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import llama_cpp
import numpy as np

from tokendial.core.errors import GenerationError, ModelError
from tokendial.core.events import Logits
from tokendial.engines import libllama
from tokendial.engines.llamacpp import tuning
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.llamacpp.regrouping import Regrouper
from tokendial.engines.local.backend import Backend, Chunk
from tokendial.engines.local.cache_plan import MAX_SLOTS, CachePlan
from tokendial.engines.options import EngineOptions

if TYPE_CHECKING:  # an old build of llama.cpp cannot import it
    from tokendial.engines.llamacpp.projector import Tile

NOT_CAUSAL = "This GGUF is an encoder, embedding or diffusion model. Name one that writes text."
_CACHE_TYPES = {"auto": 1, "float32": 0, "float16": 1, "bfloat16": 30}  # ggml_type
_PARTIAL = llama_cpp.LLAMA_STATE_SEQ_FLAGS_PARTIAL_ONLY  # recurrent states and sliding windows


class LlamaBackend(Backend):
    """Slots are llama.cpp's sequences. They share one pool of cells, so a copy costs nothing."""

    grain = 64  # on a CPU, flash attention takes twice as long for each token of a smaller piece

    def __init__(
        self,
        model: GgufModel,
        plan: CachePlan,
        options: EngineOptions,
        memory: int,
        lanes: int = 0,
        *,
        widest_pass: int = 0,
    ) -> None:
        """`lanes` is for `LanesBackend`, where each sequence has cells of its own."""
        handle = model.handle
        self.rewinds = not _has_state(model)
        self._window = llama_cpp.llama_model_n_swa(handle)
        plain = not lanes and sees_everything(model) and _may_flash(options)
        regroups = plain and 1 < options.parallel < MAX_SLOTS and not libllama.uses_gpu(options)
        if regroups:  # which takes a sequence of its own
            plan = replace(plan, slots=min(plan.slots, MAX_SLOTS - 1))
        self.plan, self.memory = plan, memory
        self.batch = batch_size(model, options)
        self._pass_cost = _pass_cost(model, options)
        self._widest_pass = max(self.batch, widest_pass)
        params = context_params(options, plan.capacity, plan.slots + regroups, self._widest_pass)
        if lanes:
            params.kv_unified, params.n_seq_max = False, lanes
            params.n_ctx = lanes * math.ceil(plan.context / 256) * 256  # as it pads a lane
            params.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
        context = llama_cpp.llama_init_from_model(model.handle, params)
        if not context:
            raise ModelError(
                f"llama.cpp cannot cache {plan.capacity:,} tokens: {libllama.complaint()}. "
                "Lower --context, --parallel or --gpu-layers."
            )
        self._model, self._context = model, context
        if not (cache := llama_cpp.llama_get_memory(context)):
            llama_cpp.llama_free(context)
            raise ModelError(NOT_CAUSAL)
        self._cache = cache
        self._tuner = tuning.tuner_for(context, options.threads)
        self._regrouper = Regrouper(context, spare=plan.slots) if regroups else None
        self._batch = llama_cpp.llama_batch_init(self.batch, 0, 1)
        self._width = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model.handle))

    def evaluate(self, chunks: Sequence[Chunk]) -> Logits:
        if self._regrouper:
            self._regrouper.before(chunks)
        # llama.cpp keeps sequences apart only if their chunks are equally long. In a mixed batch,
        # every token attends to every reply's cache, and a mask discards the result.
        replies = list(takewhile(lambda chunk: len(chunk.tokens) == 1, chunks))
        if prompts := chunks[len(replies) :]:
            pairs = sum(len(c.tokens) for c in chunks) * sum(reply.start for reply in replies)
            if pairs > self._pass_cost:
                return np.concatenate([self._decode(replies).copy(), self._decode(prompts)])
        return self._decode(chunks)

    def _decode(self, chunks: Sequence[Chunk]) -> Logits:
        for chunk in chunks:
            if chunk.image:
                self._read_image(chunk, chunk.image.features)
        if not (chunks := [chunk for chunk in chunks if not chunk.image]):
            return np.empty((0, self._width), dtype=np.float32)
        batch, at = self._batch, 0
        tokens, positions, wanted = batch.token, batch.pos, batch.logits
        counts, slots = batch.n_seq_id, batch.seq_id
        for chunk in chunks:
            first_output = len(chunk.tokens) - chunk.outputs
            for offset, token in enumerate(chunk.tokens):
                tokens[at], positions[at] = token, chunk.start + offset
                counts[at], slots[at][0] = 1, chunk.slot
                wanted[at] = offset >= first_output
                at += 1
        batch.n_tokens = at
        rows = sum(chunk.outputs for chunk in chunks)
        if self._tuner:
            status = self._tuner.decode(batch, at if at == len(chunks) else 0)
        else:
            status = llama_cpp.llama_decode(self._context, batch)
        if status:
            raise GenerationError(f"llama.cpp failed (status {status}): {libllama.complaint()}")
        if not rows:
            return np.empty((0, self._width), dtype=np.float32)
        first = llama_cpp.llama_get_logits(self._context).contents
        return _view(ctypes.addressof(first), rows, self._width)

    def _read_image(self, chunk: Chunk, tiles: Sequence["Tile"]) -> None:
        """Its tiles, and the few tokens between them, each in a pass of their own."""
        if self._tuner:
            self._tuner.use()
        position, rest = chunk.start, list(chunk.tokens)
        for tile in tiles:
            if between := rest.index(chunk.tokens[0]):
                self._decode([Chunk(chunk.slot, position, rest[:between], 0)])
            position = tile.read(self._context, chunk.slot, position + between, self._widest_pass)
            del rest[: between + len(tile.embeddings)]

    def trim(self, slot: int, length: int) -> int:
        held = llama_cpp.llama_memory_seq_pos_max(self._cache, slot) + 1
        if length and length >= self.earliest(slot, held):
            llama_cpp.llama_memory_seq_rm(self._cache, slot, length, -1)
            return min(length, held)
        llama_cpp.llama_memory_seq_rm(self._cache, slot, -1, -1)
        return 0

    def copy(self, source: int, target: int, length: int) -> None:
        llama_cpp.llama_memory_seq_cp(self._cache, source, target, 0, length)
        if self._window:  # a cell that two slots share would never be given up by either
            self.restore(target, target, length, self.save(target))

    def earliest(self, slot: int, length: int) -> int:
        if not (self.rewinds and self._window):
            return super().earliest(slot, length)
        oldest: int = llama_cpp.llama_memory_seq_pos_min(self._cache, slot)
        return min(oldest + self._window, length) if oldest else 0

    def save(self, slot: int) -> object:
        size = llama_cpp.llama_state_seq_get_size_ext(self._context, slot, _PARTIAL)
        state = (ctypes.c_uint8 * size)()
        llama_cpp.llama_state_seq_get_data_ext(self._context, state, size, slot, _PARTIAL)
        return state

    def restore(self, source: int, target: int, length: int, state: Any) -> int:
        if source != target:
            llama_cpp.llama_memory_seq_cp(self._cache, source, target, 0, length)
        put = llama_cpp.llama_state_seq_set_data_ext
        restored = put(self._context, state, len(state), target, _PARTIAL)
        if restored and llama_cpp.llama_memory_seq_rm(self._cache, target, length, -1):
            return length
        return self.trim(target, 0)

    def close(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._context)
        self._model.close()


def context_params(options: EngineOptions, cells: int, slots: int, batch: int) -> Any:
    params = llama_cpp.llama_context_default_params()
    params.n_ctx, params.n_seq_max = cells, slots
    params.n_batch = params.n_ubatch = batch
    params.n_threads = params.n_threads_batch = options.threads
    params.type_k = params.type_v = _CACHE_TYPES[options.dtype]
    params.kv_unified = True  # without it, copying part of a sequence aborts the process
    params.swa_full = False  # a layer with a sliding window holds one window for each slot
    params.no_perf = True
    if not _may_flash(options):
        params.flash_attn_type = llama_cpp.LLAMA_FLASH_ATTN_TYPE_DISABLED
    return params


def sees_everything(model: GgufModel) -> bool:
    """Whether every layer attends to all tokens, with no sliding window or recurrent state."""
    return not (_has_state(model) or llama_cpp.llama_model_n_swa(model.handle))


def _has_state(model: GgufModel) -> bool:
    checks = llama_cpp.llama_model_is_recurrent, llama_cpp.llama_model_is_hybrid
    return any(check(model.handle) for check in checks)


def _may_flash(options: EngineOptions) -> bool:
    """It rounds the cache to 16 bits, so float32 goes without it unless it is asked for."""
    setting = options.flash_attention
    return setting == "on" or (setting == "auto" and options.dtype != "float32")


@lru_cache(maxsize=64)
def _view(address: int, rows: int, width: int) -> Logits:
    """llama.cpp writes to the same place step after step, and a view is slow to make."""
    return np.ctypeslib.as_array((ctypes.c_float * width * rows).from_address(address))


def batch_size(model: GgufModel, options: EngineOptions) -> int:
    """The widest step. A CPU would take more than a few seconds over a wider one."""
    if libllama.uses_gpu(options):
        return 512
    affordable = 5 * 10**10 * options.threads // llama_cpp.llama_model_n_params(model.handle)
    return min(max(affordable // 64 * 64, 64, 2 * options.parallel), 512)


def _pass_cost(model: GgufModel, options: EngineOptions) -> float:
    """How many pairs of a token and a cached token cost as much as reading the weights again."""
    if libllama.uses_gpu(options):
        return math.inf
    handle = model.handle
    pair: int = 2 * llama_cpp.llama_model_n_layer(handle) * llama_cpp.llama_model_n_embd(handle)
    weights: int = llama_cpp.llama_model_n_params(handle)
    return 16 * weights / pair  # measured: a pass costs what 16 tokens add to a wide one
