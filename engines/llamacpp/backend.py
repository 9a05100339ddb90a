"""A llama.cpp context, as the scheduler's backend."""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

import llama_cpp
import numpy as np

from tokendial.core.errors import GenerationError, ModelError
from tokendial.core.events import Logits
from tokendial.engines import libllama
from tokendial.engines.llamacpp import tuning
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.llamacpp.regrouping import Regrouper
from tokendial.engines.local.backend import MAX_SLOTS, Backend, CachePlan, Chunk
from tokendial.engines.options import EngineOptions

NOT_CAUSAL = "This GGUF is an encoder, embedding or diffusion model. Name one that writes text."
_CACHE_TYPES = {"auto": 1, "float32": 0, "float16": 1, "bfloat16": 30}  # ggml_type


class LlamaBackend(Backend):
    """Slots are llama.cpp's sequences. They share one pool of cells, so a copy costs nothing."""

    def __init__(
        self, model: GgufModel, plan: CachePlan, options: EngineOptions, memory: int
    ) -> None:
        handle = model.handle
        if llama_cpp.llama_model_has_encoder(handle) or llama_cpp.llama_model_is_diffusion(handle):
            raise ModelError(NOT_CAUSAL)
        self.rewinds = not (
            llama_cpp.llama_model_is_recurrent(handle) or llama_cpp.llama_model_is_hybrid(handle)
        )
        if not self.rewinds:  # each slot holds a whole recurrent state, used or not
            plan = replace(plan, slots=options.parallel)
        self._window = llama_cpp.llama_model_n_swa(handle)
        plain = self.rewinds and not self._window and options.dtype != "float32"
        regroups = plain and 1 < options.parallel < MAX_SLOTS and not libllama.uses_gpu(options)
        if regroups:  # which takes a sequence of its own
            plan = replace(plan, slots=min(plan.slots, MAX_SLOTS - 1))
        self.plan, self.memory = plan, memory
        self.batch = _batch_size(model, options)
        self._pass_cost = _pass_cost(model, options)
        params = llama_cpp.llama_context_default_params()
        params.n_ctx = plan.capacity
        params.n_seq_max = plan.slots + regroups
        params.n_batch = params.n_ubatch = self.batch
        params.n_threads = params.n_threads_batch = options.threads
        params.type_k = params.type_v = _CACHE_TYPES[options.dtype]
        params.kv_unified = True  # without it, copying part of a sequence aborts the process
        params.swa_full = (
            True  # tokens that leave a sliding window stay until their cells are taken
        )
        params.no_perf = True
        if options.dtype == "float32":  # flash attention rounds the cache to 16 bits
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

    def trim(self, slot: int, length: int) -> int:
        if length and llama_cpp.llama_memory_seq_rm(self._cache, slot, length, -1):
            oldest = llama_cpp.llama_memory_seq_pos_min(self._cache, slot)
            if not self._window or 0 <= oldest <= max(length - self._window, 0):
                return length
        llama_cpp.llama_memory_seq_rm(self._cache, slot, -1, -1)
        return 0

    def copy(self, source: int, target: int, length: int) -> None:
        llama_cpp.llama_memory_seq_cp(self._cache, source, target, 0, length)

    def close(self) -> None:
        llama_cpp.llama_batch_free(self._batch)
        llama_cpp.llama_free(self._context)
        self._model.close()


@lru_cache(maxsize=64)
def _view(address: int, rows: int, width: int) -> Logits:
    """llama.cpp writes to the same place step after step, and a view is slow to make."""
    return np.ctypeslib.as_array((ctypes.c_float * width * rows).from_address(address))


def _batch_size(model: GgufModel, options: EngineOptions) -> int:
    """Stop, Ctrl-C and every other reply wait for a step, so on a CPU keep it to a few seconds."""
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
