"""Opening a `llama.cpp:` model."""

import glob
import re
from pathlib import Path

import llama_cpp

from tokendial.engines.base import Engine
from tokendial.engines.llamacpp.backend import LlamaBackend
from tokendial.engines.llamacpp.model import Model
from tokendial.engines.llamacpp.tokenizer import GgufTokenizer
from tokendial.engines.local.backend import CachePlan
from tokendial.engines.local.engine import LocalEngine
from tokendial.engines.machine import free_memory
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report


def open_model(source: str, options: EngineOptions, report: Report) -> Engine:
    path = fetch_gguf(source, options, report)
    report(Progress("Loading"))
    header = Model(path, vocab_only=True)
    tokenizer = GgufTokenizer(header)
    card = header.card(source, tokenizer.end_ids)

    on_gpu = options.device != "cpu" and llama_cpp.llama_supports_gpu_offload()
    weights, token_bytes = _size_on_disk(path), _cache_bytes_per_token(header, options)
    plan = CachePlan.fit(
        options,
        context=options.context_for(card.context),
        weights=weights,
        token_bytes=token_bytes,
        free=free_memory(),
    )
    model = Model(
        path,
        n_gpu_layers=options.gpu_layers if on_gpu else 0,
        main_gpu=int(options.device.partition(":")[2] or 0),
        split_mode=llama_cpp.LLAMA_SPLIT_MODE_LAYER
        if options.gpus > 1 or not on_gpu
        else llama_cpp.LLAMA_SPLIT_MODE_NONE,
    )
    backend = LlamaBackend(model, plan, options, weights + plan.capacity * token_bytes)
    return LocalEngine(f"llama.cpp:{source}", backend, tokenizer, card, options)


def _size_on_disk(path: Path) -> int:
    shards = re.sub(r"-\d{5}(?=-of-\d{5}\.gguf$)", "-*", glob.escape(path.name))
    return sum(shard.stat().st_size for shard in path.parent.glob(shards))


def _cache_bytes_per_token(header: Model, options: EngineOptions) -> int:
    """An upper estimate where the header lists heads layer by layer."""
    heads = header.number("attention.head_count") or 1
    head_size = (header.number("embedding_length") or 0) // heads
    key = header.number("attention.key_length") or head_size
    value = header.number("attention.value_length") or head_size
    per_layer = (header.number("attention.head_count_kv") or heads) * (key + value)
    return (
        (header.number("block_count") or 1) * per_layer * (4 if options.dtype == "float32" else 2)
    )
