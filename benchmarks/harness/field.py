"""Everyone who is measured on one model, each with its best settings on a CPU."""

import json
import shutil
import sys
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.harness.server import Server, serving, tokendial
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import silent

Running = AbstractContextManager[Server]
CONTEXT = 4096


@dataclass
class Field:
    model: str
    threads: int
    tokens: int
    repeats: int
    dtype: str
    """For transformers, on both sides."""
    llama_bin: Path | None

    @property
    def name(self) -> str:
        return self.model.rpartition("/")[2].removeprefix("SmolLM2-").removesuffix("-Instruct")

    @property
    def short_tokens(self) -> int:
        """A reply's length in the rows where a round takes long."""
        return self.tokens // 2

    @property
    def close_repeats(self) -> int:
        """More rounds for the rows that are close."""
        return 2 * self.repeats + 1

    @cached_property
    def gguf(self) -> Path:
        return fetch_gguf(self.model, EngineOptions(), silent)

    def tokendial(self, engine: str, *flags: object) -> Running:
        dtype = ["--dtype", self.dtype] if engine == "transformers" else []
        model = f"{engine}:{self.model}"
        return tokendial("--model", model, "--threads", self.threads, *dtype, *flags)

    def llama_server(self, slots: int = 8, flash_attention: str = "auto") -> Running:
        """Tuned: each slot keeps its own prompt, in a cache of its own."""
        cache = ["-np", slots, "-c", CONTEXT * min(slots, 8), "--no-kv-unified", "--cache-ram", 0]
        return self.llama_server_with(*cache, "--load-mode", "none", "-fa", flash_attention)

    def llama_server_with(self, *flags: object) -> Running:
        """Its defaults, but for the threads and these."""
        command = [self._program("llama-server"), "-m", self.gguf, "-t", self.threads, *flags]
        return serving(command, "/health", ignore_eos=True, min_p=0)

    def llama_cpp_python(self) -> Running:
        command = [sys.executable, "-m", "benchmarks.peers.python_server", "--model", self.gguf]
        threads = ["--n_threads", self.threads, "--n_threads_batch", self.threads]
        best = ["--flash_attn", True, "--logits_all", False, "--use_mmap", False]
        # Or each request would cut the last one off.
        patient = ["--interrupt_requests", False, "--verbose", False]
        no_end = {"logit_bias": {"2": -100}, "min_p": 0, "repeat_penalty": 1}
        return serving([*command, *threads, *best, *patient], "/v1/models", **no_end)

    def transformers_serve(self) -> Running:
        command = [Path(sys.executable).with_name("transformers"), "serve", self.model]
        batching = ["--continuous-batching", "--cb-block-size", 32, "--cb-num-blocks", 128]
        device = ["--device", "cpu", "--dtype", self.dtype, "--log-level", "warning"]
        return serving([*command, *batching, *device], "/health", model=self.model)

    def chat_interface(self, library: str, dials: dict[str, Any]) -> Running:
        model = self.gguf if library == "llama.cpp" else self.model
        command = [sys.executable, "-m", "benchmarks.peers.chat_interface", library, model]
        work = ["--tokens", self.short_tokens, "--dials", json.dumps(dials)]
        threads = max(self.threads - 1, 1)  # its best: a thread that shares a core stalls the rest
        return serving([*command, *work, "--threads", threads, "--dtype", self.dtype], "/")

    def _program(self, name: str) -> Path:
        found = self.llama_bin and shutil.which(name, path=self.llama_bin)
        if not found:
            sys.exit(f"This row needs {name}: give the folder that holds it with --llama-bin.")
        return Path(found)
