"""The index of a CPM `.ckpt`: each tensor's name, shape and place."""

import math
import struct
from pathlib import Path
from typing import BinaryIO

from tokendial.core.errors import ModelError
from tokendial.engines.models.weights import Tensor, damaged

TYPES = {0: ("I8", 1), 1: ("F16", 2)}
MAX_TENSORS = 100_000
MAX_NAME = 1024


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """Reads no weights. Raises `ModelError` unless the file is exactly what it declares."""
    length = path.stat().st_size
    tensors: dict[str, Tensor] = {}
    with path.open("rb") as file:
        try:
            [count] = _unpack(file, "<I")
            if not 0 < count <= MAX_TENSORS:
                raise ValueError(f"it claims {count:,} tensors")
            for _ in range(count):
                name, tensor = _read_entry(file, path)
                if file.seek(tensor.size, 1) > length:
                    raise EOFError
                if tensors.setdefault(name, tensor) is not tensor:
                    raise ValueError(f"it holds {name!r} twice")
            if file.tell() < length:
                raise ValueError(f"{length - file.tell():,} bytes follow its last tensor")
        except EOFError:
            raise damaged(path, f"is truncated after {len(tensors):,} tensors") from None
        except ValueError as fault:
            raise ModelError(
                f"{path} is damaged, or not a CPM checkpoint: {fault}. Replace it with a good copy."
            ) from None
    return tensors


def _read_entry(file: BinaryIO, path: Path) -> tuple[str, Tensor]:
    [name_length] = _unpack(file, "<I")
    if name_length > MAX_NAME:
        raise ValueError(f"a tensor's name is {name_length:,} bytes long")
    name = _read(file, name_length).decode(errors="replace")
    [rank] = _unpack(file, "<B")
    *shape, size, code = _unpack(file, f"<{rank}IIB")
    if code not in TYPES:
        raise ValueError(f"{name!r} has the unknown type {code}")
    dtype, width = TYPES[code]
    if size != math.prod(shape) * width:
        raise ValueError(f"the size of {name!r} does not fit its shape")
    return name, Tensor(path, file.tell(), size, dtype, tuple(shape))


def _unpack(file: BinaryIO, form: str) -> tuple[int, ...]:
    return struct.unpack(form, _read(file, struct.calcsize(form)))


def _read(file: BinaryIO, size: int) -> bytes:
    if len(data := file.read(size)) < size:
        raise EOFError
    return data
