"""Which build of llama-cpp-python suits this machine, and where its makers publish it."""

import contextlib
import hashlib
import os
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tokendial.engines.llama_source import VERSION
from tokendial.engines.nvidia import OLDEST_FOR_CUDA_13, compute_capability, cuda_version

REQUIREMENT = f"llama-cpp-python=={VERSION}"
INDEX = "https://abetlen.github.io/llama-cpp-python/whl"
CUDA_WHEELS = ((13, 2), (13, 0), (12, 5), (12, 4), (12, 3), (12, 2), (12, 1), (11, 8))


def index(variant: str) -> str | None:
    """The package index of a variant's prebuilt wheels. A mirror, or `off`, can be set."""
    base = os.environ.get("TOKENDIAL_WHEELS_LLAMA") or INDEX
    return None if base == "off" else f"{base.rstrip('/')}/{variant}"


@dataclass(frozen=True, slots=True)
class Target:
    """What to build for."""

    variants: tuple[str, ...]
    """Prebuilt wheels that may work, best first."""
    cuda: bool = False

    @classmethod
    def here(cls, *, cpu: bool = False) -> Self:
        if (platform.system(), platform.machine()) == ("Darwin", "arm64"):
            return cls(("metal",))
        if cpu or (driver := cuda_version()) is None:
            return cls(("cpu",))
        if (compute_capability() or OLDEST_FOR_CUDA_13) < OLDEST_FOR_CUDA_13:
            driver = min(driver, (12, 9))
        # A wheel needs the runtime of its own major version, so try the newest of each.
        newest = {major: minor for major, minor in sorted(CUDA_WHEELS) if (major, minor) <= driver}
        return cls(tuple(f"cu{major}{newest[major]}" for major in reversed(newest)), cuda=True)

    def fingerprint(self) -> str:
        """Differs wherever a build would. One home folder may serve machines with unlike CPUs."""
        traits = [*self.variants, platform.platform(), os.environ.get("CMAKE_ARGS", "")]
        with contextlib.suppress(OSError):
            lines = Path("/proc/cpuinfo").read_text("ascii", "replace").splitlines()
            traits += [line for line in lines if line.startswith(("flags", "Features"))][:1]
        return f"{VERSION}-mtmd-{hashlib.sha256(repr(traits).encode()).hexdigest()[:8]}"
