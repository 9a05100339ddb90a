"""Starting the library once, and keeping what it complains of for our own messages."""

import ctypes
import logging
from collections import deque
from functools import cache
from pathlib import Path

import llama_cpp
from llama_cpp._ctypes_extensions import load_shared_library

log = logging.getLogger(__name__)
_ERROR = 4  # ggml_log_level
_GPU = 1  # ggml_backend_dev_type
_errors: deque[str] = deque(maxlen=8)


@llama_cpp.llama_log_callback  # type: ignore[untyped-decorator]
def _on_log(level: int, text: bytes, _: object) -> None:
    line = text.decode(errors="replace").strip()
    log.debug("%s", line)
    if level == _ERROR:
        _errors.append(line)


@cache
def start() -> None:
    llama_cpp.llama_log_set(_on_log, ctypes.c_void_p())
    llama_cpp.llama_backend_init()


def free_gpu_memory() -> list[int]:
    """Free bytes on each GPU that has memory of its own."""
    start()
    # llama-cpp-python binds none of ggml's device calls. On Windows they are in two libraries.
    folder = Path(llama_cpp.__file__).parent / "lib"
    ggml, base = (load_shared_library(name, folder) for name in ("ggml", "ggml-base"))
    ggml.ggml_backend_dev_count.restype = ctypes.c_size_t
    ggml.ggml_backend_dev_get.restype = ctypes.c_void_p
    sizes = []
    for index in range(ggml.ggml_backend_dev_count()):
        device = ctypes.c_void_p(ggml.ggml_backend_dev_get(ctypes.c_size_t(index)))
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        base.ggml_backend_dev_memory(device, ctypes.byref(free), ctypes.byref(total))
        if base.ggml_backend_dev_type(device) == _GPU:
            sizes.append(free.value)
    return sizes


def complaint() -> str:
    """The first error that llama.cpp has logged since the last call."""
    first = _errors[0] if _errors else "no reason given"
    _errors.clear()
    return first.partition(": ")[2] or first
