"""Starting llama.cpp, keeping what it complains of, and calling what its bindings leave out.

All that we use of llama-cpp-python's and llama.cpp's private API is here.
"""

import ctypes
import logging
import os
import re
from collections import deque
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import llama_cpp
from llama_cpp._ctypes_extensions import load_shared_library

from tokendial.engines.options import EngineOptions

log = logging.getLogger(__name__)
_ERROR = 4  # ggml_log_level
_GPU = 1  # ggml_backend_dev_type
_GET_SCHED = "_ZNK13llama_context9get_schedEv"  # llama_context::get_sched() const
_errors: deque[str] = deque(maxlen=8)
_listener: ContextVar[list[str] | None] = ContextVar("listener", default=None)
_CACHE_SIZE = re.compile(r": size = +([\d.]+) MiB \( *(\d+) cells")


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _on_log(level: int, text: bytes, _: object) -> None:
    line = text.decode(errors="replace").strip()
    log.debug("%s", line)
    if level == _ERROR:
        _errors.append(line)
    if (lines := _listener.get()) is not None:
        lines.append(line)


@cache
def start() -> None:
    llama_cpp.llama_log_set(_on_log, ctypes.c_void_p())
    llama_cpp.llama_backend_init()


def start_mtmd() -> None:
    """Its library for pictures has a log of its own."""
    from llama_cpp import mtmd_cpp

    mtmd_cpp.mtmd_helper_log_set(_on_log, ctypes.c_void_p())


def uses_gpu(options: EngineOptions) -> bool:
    wanted = options.device != "cpu" and options.gpu_layers
    return bool(wanted and llama_cpp.llama_supports_gpu_offload())


def has_amx_kernels() -> bool:
    """They must stay unused. GCC 12 leaves out their tile settings, and the first product crashes.

    llama.cpp's only switch for them is the one for all repacking of weights.
    """
    return b"AMX_INT8 = 1" in llama_cpp.llama_print_system_info()


def free_gpu_memory() -> list[int]:
    """Free bytes on each GPU that has memory of its own."""
    start()
    pointer, size = ctypes.c_void_p, ctypes.c_size_t
    device_at = _function("ggml", "ggml_backend_dev_get", pointer, size)
    kind_of = _function("ggml-base", "ggml_backend_dev_type", ctypes.c_int, pointer)
    read_memory = _function("ggml-base", "ggml_backend_dev_memory", None, pointer, pointer, pointer)
    sizes = []
    for device in map(device_at, range(_function("ggml", "ggml_backend_dev_count", size)())):
        free, total = size(), size()
        read_memory(device, ctypes.byref(free), ctypes.byref(total))
        if kind_of(device) == _GPU:
            sizes.append(free.value)
    return sizes


def kernel_switch(context: object) -> Callable[[bool], object] | None:
    """Sets whether the CPU multiplies a batch row by row, in place of in tiles.

    `None` if a GPU takes part, or this build of llama.cpp hides the way to its CPU backend.
    """
    pointer, number = ctypes.c_void_p, ctypes.c_int
    try:
        # ggml's switch is public, but llama.cpp's way to its backend is a C++ method.
        scheduler_of = _function("llama", _GET_SCHED, pointer, pointer)
        count = _function("ggml-base", "ggml_backend_sched_get_n_backends", number, pointer)
        backend_at = _function(
            "ggml-base", "ggml_backend_sched_get_backend", pointer, pointer, number
        )
        switch = _function("ggml-cpu", "ggml_backend_cpu_set_use_ref", None, pointer, ctypes.c_bool)
    except (AttributeError, OSError, RuntimeError):
        return None
    if count(scheduler := scheduler_of(context)) != 1:
        return None
    return partial(switch, backend_at(scheduler, 0))


def cache_sizes(model: object, params: object) -> dict[str, float] | None:
    """Bytes for each cell of the `full`, `window` and `recurrent` caches that a context would have.

    Only the log tells, or else a C++ function. `None` if there can be no such context.
    """
    lines: list[str] = []
    reset = _listener.set(lines)
    try:
        context = llama_cpp.llama_init_from_model(model, params)
    finally:
        _listener.reset(reset)
    if not context:
        return None
    llama_cpp.llama_free(context)
    sizes, kind = {"full": 0.0, "window": 0.0, "recurrent": 0.0}, "full"
    for line in lines:
        kind = "window" if " SWA KV cache" in line else kind
        if found := _CACHE_SIZE.search(line):
            sizes["recurrent" if "recurrent" in line else kind] += (
                float(found[1]) * 2**20 / int(found[2])
            )
            kind = "full"
    return sizes


def complaint() -> str:
    """The first error that llama.cpp has logged since the last call."""
    first = _errors[0] if _errors else "no reason given"
    _errors.clear()
    return first.partition(": ")[2] or first


def _function(library: str, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """A C function that llama-cpp-python does not bind, from one of the libraries it ships."""
    folder = os.environ.get("LLAMA_CPP_LIB_PATH") or Path(llama_cpp.__file__).parent / "lib"
    found = load_shared_library(library, Path(folder))[name]
    found.restype, found.argtypes = result, arguments
    return cast("Callable[..., Any]", found)
