"""Where a model runs, in which number type, and on how many threads."""

import contextlib
from collections.abc import Iterator

import torch

from tokendial.core.errors import EngineUnavailable
from tokendial.engines.machine import free_memory
from tokendial.engines.options import EngineOptions
from tokendial.engines.transformers.onednn import has_native_bfloat16

OVERFLOW_FLOAT16 = ("gemma2", "gemma3", "gemma4", "glm4", "plamo2")
"""Model types whose activations pass float16's largest number, so that every logit is NaN."""


def choose_devices(options: EngineOptions) -> list[torch.device]:
    """The devices that share the model: one, unless `gpus` asks for more."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    name = options.device
    if name == "auto":
        name = "cuda" if gpus else "mps" if torch.backends.mps.is_available() else "cpu"
    kind, _, index = name.partition(":")
    if kind == "cuda":
        first = int(index or 0)
        if first + options.gpus > gpus:
            raise EngineUnavailable(
                f"--device {name} with --gpus {options.gpus} needs {first + options.gpus} CUDA "
                f"GPU(s), and torch {torch.__version__} sees {gpus}. Ask for fewer, use "
                "--device auto, or install a CUDA build of torch."
            )
        return [torch.device("cuda", first + step) for step in range(options.gpus)]
    if kind == "mps" and not torch.backends.mps.is_available():
        raise EngineUnavailable("--device mps needs a Mac with Apple silicon. Use --device auto.")
    if options.gpus > 1:
        raise EngineUnavailable(
            f"--gpus {options.gpus} needs CUDA GPUs, but the device is {kind}. Leave --gpus out."
        )
    return [torch.device(kind)]


def choose_dtype(options: EngineOptions, device: torch.device, model_type: str = "") -> torch.dtype:
    """The type asked for, or the narrowest that the device computes in natively."""
    if options.dtype != "auto":
        dtype: torch.dtype = getattr(torch, options.dtype)
        return dtype
    otherwise = torch.float32 if model_type.startswith(OVERFLOW_FLOAT16) else torch.float16
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device)[0] >= 8 else otherwise
    if device.type == "mps":
        return torch.bfloat16 if torch.backends.mps.is_macos_or_newer(14, 0) else otherwise
    return torch.bfloat16 if has_native_bfloat16() else torch.float32


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    if device.type == "mps":
        granted = torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
        return min(granted, free_memory())
    return free_memory()


def release_memory(device: torch.device) -> None:
    """Hand back what torch's allocator holds on to, so that the next model sees it as free."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
    elif device.type == "mps":
        torch.mps.empty_cache()


def use_threads(count: int) -> None:
    """OpenMP keeps this setting for each calling thread, so the thread that computes sets it."""
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """For work outside the scheduler's thread, which must not start an OpenMP pool of its own.

    With more pooled threads than cores, GNU OpenMP sleeps between operations instead of
    spinning; and a process that has a pool hangs in its forked children.
    """
    before = torch.get_num_threads()
    use_threads(1)
    try:
        yield
    finally:
        use_threads(before)
