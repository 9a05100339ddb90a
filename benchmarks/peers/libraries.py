"""The bare libraries, with no server around them."""

import time
from pathlib import Path
from typing import Any

from benchmarks.harness.client import Conversation
from tokendial.engines.local import huge_pages

PROMPT_TOKENS = 48
"""About what a story prompt takes, with its template."""


class DecodeLoop:
    """llama.cpp and nothing else: decode a token, take the likeliest, decode that."""

    def __init__(self, gguf: Path, threads: int) -> None:
        import llama_cpp

        self._library = llama_cpp
        settings = {"n_threads": threads, "n_threads_batch": threads, "flash_attn": True}
        self._llama = llama_cpp.Llama(str(gguf), **settings, use_mmap=False, verbose=False)
        huge_pages.gather()  # as Tokendial does, so that only its overhead differs

    def speed(self, tokens: int) -> float:
        import numpy as np

        library, context = self._library, self._llama.ctx
        self._llama.reset()
        self._llama.eval(list(range(100, 100 + PROMPT_TOKENS)))
        token, width = (library.llama_token * 1)(100), self._llama.n_vocab()
        started = time.perf_counter()
        for _ in range(tokens):
            if library.llama_decode(context, library.llama_batch_get_one(token, 1)):
                raise RuntimeError("llama_decode failed")
            token[0] = np.ctypeslib.as_array(library.llama_get_logits(context), (width,)).argmax()
        return tokens / (time.perf_counter() - started)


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
