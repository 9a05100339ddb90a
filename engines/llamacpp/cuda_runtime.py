"""Lending torch's copies of cudart and cuBLAS to a prebuilt llama.cpp, which ships without them.

They are linked into the folder of its own libraries, where the system's loader looks first.
"""

import contextlib
import sysconfig
from collections.abc import Iterator
from pathlib import Path

_HOLDERS = ("nvidia/*/lib", "torch/lib")
_LIBRARIES = ("*cudart*", "*cublas*")


def lend() -> None:
    for library in _matching(*_HOLDERS):
        with contextlib.suppress(OSError):  # the wheel then fails to load, which is handled
            (_packages() / "llama_cpp" / "lib" / library.name).hardlink_to(library)


def take_back() -> None:
    for link in list(_matching("llama_cpp/lib")):
        link.unlink()


def _matching(*folders: str) -> Iterator[Path]:
    for folder in folders:
        for pattern in _LIBRARIES:
            yield from _packages().glob(f"{folder}/{pattern}")


def _packages() -> Path:
    return Path(sysconfig.get_path("platlib"))
