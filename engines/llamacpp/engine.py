"""Opening a `llama.cpp:` model."""

import ctypes
import glob
import logging
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import llama_cpp

from tokendial.core.errors import ModelError
from tokendial.engines import libllama
from tokendial.engines.base import Engine
from tokendial.engines.llamacpp import build
from tokendial.engines.llamacpp.attention import wants_lanes
from tokendial.engines.llamacpp.backend import LlamaBackend
from tokendial.engines.llamacpp.cache_cost import cache_cost
from tokendial.engines.llamacpp.lanes import LanesBackend
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.llamacpp.seeing import SeeingBackend
from tokendial.engines.llamacpp.tokenizer import GgufTokenizer
from tokendial.engines.local import huge_pages
from tokendial.engines.local.backend import Backend
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.local.engine import LocalEngine
from tokendial.engines.machine import free_memory
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.models.gguf_check import check_gguf
from tokendial.engines.models.projectors import projector_beside
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report

if TYPE_CHECKING:
    from tokendial.engines.llamacpp.projector import Projector

log = logging.getLogger(__name__)
NO_PROJECTOR = "If it is a vision model, put its mmproj file beside its GGUF file."


def open_model(
    source: str, options: EngineOptions, report: Report, fetched: Path | None = None
) -> Engine:
    path = fetched or fetch_gguf(source, options, report)
    report(Progress("Loading"))
    header = GgufModel(path, vocab_only=True)
    tokenizer = GgufTokenizer(header)
    card = header.card(source, tokenizer.end_ids)

    projector_file = projector_beside(path) if options.vision else None
    weights = _size_on_disk(path) + (projector_file.stat().st_size if projector_file else 0)
    cost = cache_cost(path, options)
    placement, free = placement_for(options)
    context = options.context_for(card.context)
    plan = CachePlan.fit(options, context=context, weights=weights, cost=cost, free=free)
    # A mapped file stays in small pages. But it can be paged out, which a tight fit may need.
    huge = not libllama.uses_gpu(options) and huge_pages.available() and weights < free / 4
    if huge:
        placement["load_mode"] = llama_cpp.LLAMA_LOAD_MODE_NONE
    model = GgufModel(path, **placement)
    kind = LanesBackend if wants_lanes(model, plan, options, report) else LlamaBackend
    projector, why_blind = None, ""
    if options.vision and re.search("['\"]image['\"]", card.chat_template or ""):
        why_blind = NO_PROJECTOR
    try:
        projector = (
            _projector(projector_file, model, tokenizer, options) if projector_file else None
        )
    except ModelError as error:
        log.warning("%s cannot see pictures. %s", source, why_blind := str(error))
    memory, widest = (
        weights + cost.of(plan.capacity, plan.slots),
        projector.widest_pass if projector else 0,
    )
    backend: Backend = kind(model, plan, options, memory, widest_pass=widest)
    backend.why_blind = why_blind
    if projector:
        backend = SeeingBackend(backend, projector)
    if huge:
        huge_pages.gather()
    return LocalEngine(f"llama.cpp:{source}", backend, tokenizer, card, options)


def _projector(
    path: Path, model: GgufModel, tokenizer: GgufTokenizer, options: EngineOptions
) -> "Projector":
    if not build.reads_pictures():
        raise ModelError("This build of llama.cpp lacks that part. Run `tokendial build`.")
    from tokendial.engines.llamacpp.projector import Projector

    check_gguf(path)
    return Projector(path, model, tokenizer, options)


def placement_for(options: EngineOptions) -> tuple[dict[str, Any], int]:
    """The model parameters that put it on its devices, and the memory that is free there."""
    gpus = libllama.free_gpu_memory()
    first = int(options.device.partition(":")[2] or 0)
    if options.device not in ("auto", "cpu") and first >= len(gpus):
        raise ModelError(f"This llama.cpp build sees no {options.device} device. Use --device cpu.")
    if options.device == "cpu" or not options.gpu_layers:
        return {"n_gpu_layers": 0}, free_memory()
    placement: dict[str, Any] = {"n_gpu_layers": options.gpu_layers, "main_gpu": first}
    if not gpus:  # or only one that shares the machine's memory
        return placement, free_memory()
    if options.gpus == 1:
        placement["split_mode"] = llama_cpp.LLAMA_SPLIT_MODE_NONE
    else:
        shares = (ctypes.c_float * llama_cpp.llama_max_devices())()
        for index in range(first, min(first + options.gpus, len(gpus))):
            shares[index] = gpus[index]
        placement["tensor_split"] = shares
    on_gpus = sum(gpus[first : first + options.gpus])
    return placement, on_gpus if options.gpu_layers < 0 else on_gpus + free_memory()


def _size_on_disk(path: Path) -> int:
    shards = re.sub(r"-\d{5}(?=-of-\d{5}\.gguf$)", "-*", glob.escape(path.name))
    return sum(shard.stat().st_size for shard in path.parent.glob(shards))
