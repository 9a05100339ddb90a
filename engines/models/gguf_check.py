"""Tells a whole GGUF file from a damaged one, where llama.cpp says only that loading failed."""

import math
import mmap
import struct
from pathlib import Path

from tokendial.core.errors import ModelError
from tokendial.engines.models.weights import damaged, require_length

STRING, ARRAY = 8, 9
VALUE_SIZES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
U32, U64 = struct.Struct("<I"), struct.Struct("<Q")


def check_gguf(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            if path.suffix.lower() == ".gguf":
                raise damaged(path, "is not a GGUF file")
            raise ModelError(
                f"{path} is not a GGUF file. Name the model's folder instead. "
                "A CPM checkpoint needs `tokendial convert` first."
            )
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            try:
                length = _Header(data).file_length()
            except (struct.error, OverflowError):
                raise damaged(path, "is truncated: it ends inside its header") from None
            except (KeyError, ValueError):
                raise damaged(path, "has a damaged or outdated header") from None
    require_length(path, length)


class _Header:
    """Steps over the header. `gguf.GGUFReader` builds an array for every token, in seconds."""

    def __init__(self, data: mmap.mmap) -> None:
        self._data = data
        self._at = 4

    def file_length(self) -> int:
        if self._number(U32) < 2:
            raise ValueError("llama.cpp has dropped version 1")
        tensors, keys = self._number(U64), self._number(U64)
        alignment = 32
        for _ in range(keys):
            key, kind = self._string(), self._number(U32)
            if key == b"general.alignment":
                alignment = self._number(U32) or 1
            elif kind == ARRAY:
                self._skip(self._number(U32), self._number(U64))
            else:
                self._skip(kind, 1)
        last = max((self._tensor() for _ in range(tensors)), default=None)
        if last is None:
            return self._at
        offset, kind, elements = last
        return -(-self._at // alignment) * alignment + offset + _size(kind, elements)

    def _tensor(self) -> tuple[int, int, int]:
        self._string()
        if (rank := self._number(U32)) > 4:
            raise ValueError("ggml has four dimensions")
        elements = math.prod(self._number(U64) for _ in range(rank))
        kind = self._number(U32)
        return self._number(U64), kind, elements

    def _skip(self, kind: int, count: int) -> None:
        if kind != STRING:
            self._at += VALUE_SIZES[kind] * count
            return
        for _ in range(count):
            self._at += 8 + U64.unpack_from(self._data, self._at)[0]

    def _string(self) -> bytes:
        """Its start, which is enough to tell keys apart."""
        length = self._number(U64)
        start, self._at = self._at, self._at + length
        return self._data[start : start + min(length, 64)]

    def _number(self, form: struct.Struct) -> int:
        self._at += form.size
        return int(form.unpack_from(self._data, self._at - form.size)[0])


def _size(kind: int, elements: int) -> int:
    from gguf import GGML_QUANT_SIZES

    # A type that is newer than the gguf package is left for llama.cpp to judge.
    block, size = {int(known): sizes for known, sizes in GGML_QUANT_SIZES.items()}.get(kind, (1, 0))
    return elements // block * size
