"""Choosing between ggml's two CPU matrix kernels, for each small batch size.

ggml multiplies one token row by row, and any wider batch in tiles. A tile reads four rows of
weights at once, which defeats some CPUs' prefetchers: there, two tokens in tiles take four times
as long as one. Which way is faster depends on the CPU and the model, so real steps are timed.
"""

import contextlib
import ctypes
import time
from collections import Counter
from collections.abc import Callable, Iterator

from tokendial.engines.llamacpp import library

WIDTHS = range(2, 16)
"""Beyond these, the tiles' reuse of each weight wins anyway."""
TRIAL_STEPS, TRIAL_EVERY = 6, 512


class KernelChooser:
    """Alternates for a few steps at each width, then keeps the faster. It tries again now and
    then, since a busy moment may have spoilt a trial."""

    def __init__(
        self, use_rows: Callable[[bool], object], clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self._use_rows = use_rows
        self._clock = clock
        self._steps: Counter[int] = Counter()
        self._best: dict[int, dict[bool, float]] = {}

    @contextlib.contextmanager
    def step(self, width: int) -> Iterator[None]:
        phase = self._steps[width] % TRIAL_EVERY
        self._steps[width] += 1
        if phase == 0:
            self._best[width] = {True: float("inf"), False: float("inf")}
        best = self._best[width]
        rows = phase % 2 == 0 if phase < TRIAL_STEPS else best[True] < best[False]
        self._use_rows(rows)
        started = self._clock()
        try:
            yield
        finally:
            self._use_rows(False)
        if phase < TRIAL_STEPS:
            best[rows] = min(best[rows], self._clock() - started)


def chooser_for(context: object) -> KernelChooser | None:
    """`None` unless the context runs on the CPU alone, in a build that exposes the switch."""
    pointer = ctypes.c_void_p
    try:
        # ggml's switch is public, but llama.cpp's way to its backend is a C++ method.
        get_scheduler = library.function(
            "llama", "_ZNK13llama_context9get_schedEv", pointer, pointer
        )
        count = library.function(
            "ggml-base", "ggml_backend_sched_get_n_backends", ctypes.c_int, pointer
        )
        get = library.function(
            "ggml-base", "ggml_backend_sched_get_backend", pointer, pointer, ctypes.c_int
        )
        switch = library.function(
            "ggml-cpu", "ggml_backend_cpu_set_use_ref", None, pointer, ctypes.c_bool
        )
    except (AttributeError, OSError, RuntimeError):
        return None
    if count(scheduler := get_scheduler(context)) != 1:
        return None
    cpu = get(scheduler, 0)
    return KernelChooser(lambda rows: switch(cpu, rows))
