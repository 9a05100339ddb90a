"""The bare libraries, with no server around them."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness.client import Conversation
from tokendial.engines.local import huge_pages

PROMPT_TOKENS = 48
"""About what a story prompt takes, with its template."""


def avoid_amx() -> None:
    """Spares a peer the kernels that crash, as Tokendial does. `Llama` has no argument for it."""
    import llama_cpp

    from tokendial.engines.libllama import has_amx_kernels

    params = llama_cpp.llama_model_default_params()
    params.use_extra_bufts = not has_amx_kernels()
    llama_cpp.llama_cpp.llama_model_default_params = lambda: params


class DecodeLoop:
    """llama.cpp and nothing else: decode a token, take the likeliest, decode that."""

    def __init__(self, gguf: Path, threads: int) -> None:
        import llama_cpp

        from tokendial.engines.llamacpp.model import GgufModel

        self._library = llama_cpp
        self._model = GgufModel(gguf, load_mode=llama_cpp.LLAMA_LOAD_MODE_NONE)
        params = llama_cpp.llama_context_default_params()
        params.n_threads = params.n_threads_batch = threads
        self._context = llama_cpp.llama_init_from_model(self._model.handle, params)
        huge_pages.gather()  # as Tokendial does, so that only its overhead differs

    def speed(self, tokens: int) -> float:
        library, context = self._library, self._context
        width = library.llama_vocab_n_tokens(library.llama_model_get_vocab(self._model.handle))
        library.llama_memory_clear(library.llama_get_memory(context), False)
        token, started = self._decode(range(100, 100 + PROMPT_TOKENS), width), time.perf_counter()
        for _ in range(tokens):
            token = self._decode([token], width)
        return tokens / (time.perf_counter() - started)

    def _decode(self, ids: Sequence[int], width: int) -> int:
        library, tokens = self._library, (self._library.llama_token * len(ids))(*ids)
        if library.llama_decode(self._context, library.llama_batch_get_one(tokens, len(ids))):
            raise RuntimeError("llama_decode failed")
        logits = library.llama_get_logits_ith(self._context, -1)
        return int(np.ctypeslib.as_array(logits, (width,)).argmax())


class Generate:
    """transformers' own `generate()`."""

    def __init__(self, model: str, dtype: str, threads: int) -> None:
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer, logging

        logging.disable_progress_bar()
        torch.set_num_threads(threads)
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self._model = AutoModelForCausalLM.from_pretrained(model, dtype=dtype)

    def run(self, messages: Conversation, streamer: object, tokens: int, **dials: Any) -> None:
        inputs = self.tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt"
        )
        length = {"max_new_tokens": tokens, "min_new_tokens": tokens}
        self._model.generate(**inputs, **length, **dials, do_sample=True, streamer=streamer)

    def speed(self, messages: Conversation, tokens: int, **dials: Any) -> float:
        self.run(messages, clock := _Clock(), tokens, **dials)
        _prompt, first, *_, last = clock.times
        return (tokens - 1) / (last - first)


class _Clock:
    """A streamer that only notes the time."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, tokens: object) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        pass
