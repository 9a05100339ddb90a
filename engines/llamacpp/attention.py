"""Whether flash attention suits a model on this machine. It is timed once, and remembered.

On many CPUs, plain attention writes faster deep in a conversation, and reads a long prompt slower.
"""

import contextlib
import hashlib
import logging
import math
import platform
import time
from collections.abc import Iterator
from typing import Any

import llama_cpp
from platformdirs import user_cache_path

from tokendial.core.errors import GenerationError
from tokendial.engines import libllama
from tokendial.engines.llamacpp import sequences
from tokendial.engines.llamacpp.backend import context_params, sees_everything
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report

log = logging.getLogger(__name__)
DEPTH = 1920
"""Half way between two multiples of 256, to which plain attention rounds a length up."""
ROUNDS = 6
WORTHWHILE = 1.15
"""How much faster plain attention must write, to make up for being slower in short chats."""


def wants_lanes(model: GgufModel, plan: CachePlan, options: EngineOptions, report: Report) -> bool:
    """Whether to run without flash attention, on a `LanesBackend`."""
    if libllama.uses_gpu(options) or not sees_everything(model):
        return False
    if options.flash_attention != "auto":
        return options.flash_attention == "off"
    roomy = plan.capacity >= options.parallel * plan.context
    if options.dtype == "float32" or plan.context < DEPTH or not roomy:
        return False
    memo = user_cache_path("tokendial", False) / "attention" / _key(model, options)
    try:
        gain = float(memo.read_bytes())
    except (OSError, ValueError):
        report(Progress("Timing two kinds of attention"))
        gain = plain_gain(model, options)
        with contextlib.suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_bytes(b"%.3f" % gain)
    log.debug("Deep in a chat, plain attention is %.2f times as fast as flash attention.", gain)
    return gain >= WORTHWHILE


def plain_gain(model: GgufModel, options: EngineOptions) -> float:
    """The two take turns, and each one's best step counts: the machine may be busy."""
    with _deep(model, options, "on") as flash, _deep(model, options, "off") as plain:
        best = {flash: math.inf, plain: math.inf}
        for _ in range(ROUNDS):
            for context, so_far in best.items():
                best[context] = min(so_far, _step(context))
        return best[flash] / best[plain]


@contextlib.contextmanager
def _deep(model: GgufModel, options: EngineOptions, flash_attention: str) -> Iterator[Any]:
    """A context that holds one token `DEPTH` times over. Reading as many would take minutes."""
    options = options.model_copy(update={"flash_attention": flash_attention})
    params = context_params(options, cells=DEPTH + 128, slots=2, batch=16)
    if not (context := llama_cpp.llama_init_from_model(model.handle, params)):
        raise GenerationError(f"llama.cpp could not time its attention: {libllama.complaint()}")
    try:
        _step(context)
        for copies in (7, 15, 14):  # 8, 128, then 1,920 tokens
            saved = sequences.read(context, 0)
            for _ in range(copies):
                sequences.write(context, 1, saved)
                sequences.hand_over(context, 1, 0)
        yield context
    finally:
        llama_cpp.llama_free(context)


def _step(context: Any) -> float:
    token, started = (llama_cpp.llama_token * 1)(0), time.perf_counter()
    if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(token, 1)):
        raise GenerationError(f"llama.cpp could not time its attention: {libllama.complaint()}")
    return time.perf_counter() - started


def _key(model: GgufModel, options: EngineOptions) -> str:
    """Models of one shape and quantisation run equally fast, so fine-tunes share a timing."""
    sizes = llama_cpp.llama_model_n_params(model.handle), llama_cpp.llama_model_size(model.handle)
    build = llama_cpp.__version__, llama_cpp.llama_print_system_info()
    facts = model.text("general.architecture"), sizes, build, options.threads, options.dtype
    return hashlib.sha256(repr((platform.node(), facts)).encode()).hexdigest()[:16]
