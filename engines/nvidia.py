"""Finds an NVIDIA driver. `run` loads this before anything is installed: standard library only."""

import re
import subprocess


def cuda_version() -> tuple[int, int] | None:
    """The newest CUDA that the driver supports, or `None` without a working NVIDIA GPU."""
    try:
        output = subprocess.run(["nvidia-smi"], capture_output=True, check=True, timeout=30).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    found = re.search(rb"CUDA[A-Z ]* Version *: *(\d+)\.(\d+)", output)
    return (int(found[1]), int(found[2])) if found else None
