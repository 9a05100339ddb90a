"""Starting the library once, and keeping what it complains of for our own messages."""

import ctypes
import logging
from collections import deque
from functools import cache

import llama_cpp

log = logging.getLogger(__name__)
_ERROR = 4  # ggml_log_level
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


def complaint() -> str:
    """The first error that llama.cpp has logged since the last call."""
    first = _errors[0] if _errors else "no reason given"
    _errors.clear()
    return first.partition(": ")[2] or first
