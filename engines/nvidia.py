"""Finds an NVIDIA driver. `run` loads this before anything is installed: standard library only."""

import re
import subprocess

OLDEST_FOR_CUDA_13 = (7, 5)
NEEDS_CUDA_13 = (10, 0)
"""Compute capabilities. torch's CUDA 12 build has no kernels from the second on."""


def cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver supports, or `None` without a working NVIDIA GPU."""
    found = re.search(rb"CUDA[A-Z ]* Version *: *(\d+)\.(\d+)", _ask())
    return (int(found[1]), int(found[2])) if found else None


def compute_capability() -> tuple[int, int] | None:
    """That of the first GPU, or `None` if the driver does not tell."""
    found = re.match(
        rb"\s*(\d+)\.(\d+)\s", _ask("--query-gpu=compute_cap", "--format=csv,noheader")
    )
    return (int(found[1]), int(found[2])) if found else None


def torch_build() -> tuple[str, str]:
    """The build of torch that has kernels for the GPU, and what the user should know of it."""
    driver = cuda_version()
    if driver is None or driver < (12, 0):
        return "cpu", ""
    card = compute_capability() or OLDEST_FOR_CUDA_13
    if card >= NEEDS_CUDA_13 and driver < (13, 0):
        return "cu130", "torch can use this GPU only once NVIDIA's driver is version 580 or newer"
    return "cu130" if driver >= (13, 0) and card >= OLDEST_FOR_CUDA_13 else "cu126", ""


def _ask(*arguments: str) -> bytes:
    try:
        command = ["nvidia-smi", *arguments]
        return subprocess.run(command, capture_output=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return b""
