"""What a GGUF model's cache costs. llama.cpp lays one out for us without allocating it."""

from contextlib import closing
from pathlib import Path

import llama_cpp

from tokendial.core.errors import ModelError
from tokendial.engines import libllama
from tokendial.engines.llamacpp.backend import NOT_CAUSAL, batch_size, context_params
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.local.cache_plan import CacheCost
from tokendial.engines.options import EngineOptions

_CELLS, _SLOTS = 2**15, 16  # many, because sizes are told to a hundredth of a megabyte


def cache_cost(path: Path, options: EngineOptions) -> CacheCost:
    outline = GgufModel(
        path, no_alloc=True, load_mode=llama_cpp.LLAMA_LOAD_MODE_NONE, n_gpu_layers=0
    )
    with closing(outline):
        handle = outline.handle
        if llama_cpp.llama_model_has_encoder(handle) or llama_cpp.llama_model_is_diffusion(handle):
            raise ModelError(NOT_CAUSAL)
        sizes = libllama.cache_sizes(handle, context_params(options, _CELLS, _SLOTS, _SLOTS))
        if sizes is None:
            raise ModelError(f"llama.cpp cannot run {path.name}: {libllama.complaint()}.")
        return CacheCost(
            token=sizes["full"],
            window_token=sizes["window"],
            window=llama_cpp.llama_model_n_swa(handle) if sizes["window"] else 0,
            window_spare=batch_size(outline, options),
            state=sizes["recurrent"],
        )
