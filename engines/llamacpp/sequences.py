"""Taking a sequence's cached tokens out of a llama.cpp context, and putting them back."""

import ctypes
from typing import Any

import llama_cpp

from tokendial.core.errors import GenerationError

Saved = ctypes.Array[ctypes.c_uint8]


def read(context: Any, sequence: int) -> Saved:
    size: int = llama_cpp.llama_state_seq_get_size(context, sequence)
    saved = (ctypes.c_uint8 * size)()
    llama_cpp.llama_state_seq_get_data(context, saved, size, sequence)
    return saved


def write(context: Any, sequence: int, saved: Saved) -> None:
    """Replace all that a sequence holds. The tokens take the free cells in order."""
    llama_cpp.llama_memory_seq_rm(llama_cpp.llama_get_memory(context), sequence, -1, -1)
    if not llama_cpp.llama_state_seq_set_data(context, saved, len(saved), sequence):
        raise GenerationError("llama.cpp could not rearrange its cache.")


def hand_over(context: Any, source: int, target: int, start: int = 0) -> None:
    """Give a sequence's tokens from `start` on to another. Their cells stay where they are."""
    cache = llama_cpp.llama_get_memory(context)
    llama_cpp.llama_memory_seq_cp(cache, source, target, start, -1)
    llama_cpp.llama_memory_seq_rm(cache, source, start, -1)
