"""Safetensors files, read and written one tensor at a time and without torch.

The safetensors package cannot give numpy a bfloat16 tensor, nor say where its bytes lie.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokendial.core.errors import ModelError
from tokendial.engines.models.folder import read_json
from tokendial.engines.models.hub.repository import is_snapshot

Floats = NDArray[np.float32]
FLOAT_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
"""numpy has no bfloat16, which is the upper half of a float32."""
MAX_HEADER = 100_000_000


@dataclass(frozen=True, slots=True)
class Tensor:
    """Where one tensor lies in a file."""

    path: Path
    offset: int
    size: int
    dtype: str
    shape: tuple[int, ...]

    def raw(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)

    def floats(self) -> Floats:
        if self.dtype not in FLOAT_TYPES:
            raise ModelError(
                f"{self.path} holds {self.dtype} weights, so it is already quantised. "
                "Use the original model, or run this one on transformers."
            )
        stored = np.fromfile(
            self.path, FLOAT_TYPES[self.dtype], math.prod(self.shape), offset=self.offset
        ).reshape(self.shape)
        if self.dtype == "BF16":
            stored = np.left_shift(stored, 16, dtype=np.uint32).view(np.float32)
        return stored.astype(np.float32, copy=False)


@dataclass(frozen=True, slots=True)
class Planned:
    """A tensor to write. Its bytes are made only when their turn comes."""

    dtype: str
    shape: tuple[int, ...]
    size: int
    make: Callable[[], bytes]

    @classmethod
    def copy_of(cls, tensor: Tensor) -> "Planned":
        return cls(tensor.dtype, tensor.shape, tensor.size, tensor.raw)


def write_tensors(path: Path, plan: Mapping[str, Planned], done: Callable[[float], None]) -> None:
    """The safetensors package would want every tensor in memory at once."""
    header: dict[str, Any] = {"__metadata__": {"format": "pt"}}
    total = 0
    for name, entry in plan.items():
        span = total, total + entry.size
        header[name] = {"dtype": entry.dtype, "shape": entry.shape, "data_offsets": span}
        total += entry.size
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name, entry in plan.items():
            file.write(entry.make())
            done(header[name]["data_offsets"][1] / (total or 1))


def encode(values: Floats, dtype: str) -> bytes:
    if dtype == "BF16":
        bits = values.view(np.uint32)
        nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return nearest_even.astype(FLOAT_TYPES[dtype]).tobytes()
    return values.astype(FLOAT_TYPES[dtype], copy=False).tobytes()


def read_tensors(folder: Path) -> dict[str, Tensor]:
    """The tensors of a model folder, over all its shards."""
    single, index = folder / "model.safetensors", folder / "model.safetensors.index.json"
    if single.is_file():
        return read_header(single)
    if not index.is_file():
        raise ModelError(
            f"{folder} has no safetensors weights. Save it again with transformers' "
            "save_pretrained."
        )
    return {k: v for name in shards_in(index) for k, v in read_header(folder / name).items()}


def shards_in(index: Path) -> list[str]:
    files = read_json(index).get("weight_map")
    if not files or not isinstance(files, dict):
        raise damaged(index, "lists no weights")
    return sorted({str(name) for name in files.values()})


def read_header(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        try:
            header = json.loads(file.read(length) if length <= MAX_HEADER else b"")
            header.pop("__metadata__", None)
            tensors = {name: _tensor(path, 8 + length, entry) for name, entry in header.items()}
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
            raise damaged(path, "is truncated, or not a safetensors file") from None
    require_length(path, max((t.offset + t.size for t in tensors.values()), default=0))
    return tensors


def require_length(path: Path, expected: int) -> None:
    if (actual := path.stat().st_size) < expected:
        raise damaged(path, f"is truncated: it has {actual:,} of {expected:,} bytes")


def damaged(path: Path, fault: str) -> ModelError:
    with path.open("rb") as file:
        if file.read(24) == b"version https://git-lfs.":
            return ModelError(f"{path} is only a Git LFS pointer. Run `git lfs pull` there.")
    if any(map(is_snapshot, path.parents)):
        return ModelError(f"{path.name} {fault}. Delete {path.resolve()} to download it again.")
    built = any(path.parent.glob("*.gguf.lock"))
    fix = "Delete it to convert the model again." if built else "Replace it with a good copy."
    return ModelError(f"{path} {fault}. {fix}")


def _tensor(path: Path, base: int, entry: dict[str, Any]) -> Tensor:
    start, end = map(int, entry["data_offsets"])
    tensor = Tensor(path, base + start, end - start, entry["dtype"], tuple(entry["shape"]))
    stored = FLOAT_TYPES.get(tensor.dtype)
    if start < 0 or (stored and tensor.size != math.prod(tensor.shape) * np.dtype(stored).itemsize):
        raise ValueError("the size does not fit the shape")
    return tensor
