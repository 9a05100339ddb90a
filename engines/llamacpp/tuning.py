"""Finding the fastest way to run a small batch on this CPU, by timing real steps.

ggml multiplies one token row by row, and any wider batch in tiles. A tile reads four rows of
weights at once, which defeats some CPUs' prefetchers: there, two tokens in tiles take four times
as long as one. And its threads wait for each other hundreds of times a step, so when memory is
the limit, or a browser takes a core, fewer threads are faster.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import llama_cpp

from tokendial.engines import libllama

Option = TypeVar("Option")
WIDEST = 15
"""Beyond this, the tiles' reuse of each weight wins anyway."""
CURIOSITY = 0.005
"""The share of working time that may be lost to checking that a slower option is still slower."""


@dataclass(slots=True)
class _Record:
    seconds: float = 0.0
    tried_at: float = -math.inf


class Chooser(Generic[Option]):
    """Tries each option, then keeps to the one that has lately been fastest."""

    def __init__(self, options: Sequence[Option]) -> None:
        self._records = {option: _Record() for option in options}
        self._last: Option | None = None
        self._worked = 0.0  # its clock, which stands still between replies

    def choose(self) -> Option:
        best = min(self._records, key=lambda option: self._records[option].seconds)
        fastest = self._records[best].seconds
        if not fastest:  # it has never been tried
            return best
        for option, record in self._records.items():
            loss = min(record.seconds - fastest, 2 * fastest)  # more was probably one stall
            if (self._worked - record.tried_at) * CURIOSITY > loss and option != best:
                return option
        return best

    def note(self, option: Option, seconds: float) -> None:
        record = self._records[option]
        self._worked += seconds
        # A fresh look outweighs an old figure. In a run of one option, one slow step says little.
        weight = 0.15 if option == self._last else 0.8
        record.seconds += (weight if record.seconds else 1) * (seconds - record.seconds)
        record.tried_at, self._last = self._worked, option


class _Way(NamedTuple):
    threads: int
    by_rows: bool


class Tuner:
    """Decodes for a context that runs on the CPU alone."""

    def __init__(self, context: Any, threads: int, use_rows: Callable[[bool], object]) -> None:
        self._context, self._use_rows = context, use_rows
        self._usual = self._way = _Way(threads, by_rows=False)
        fewer = max(threads // 2, 1)
        batched = [_Way(threads, by_rows=True), self._usual, _Way(fewer, by_rows=True)]
        self._choosers = {width: Chooser(batched) for width in range(2, WIDEST + 1)}
        self._choosers[1] = Chooser([self._usual, _Way(fewer, by_rows=False)])

    def decode(self, batch: llama_cpp.llama_batch, replies: int) -> int:
        """`replies` is the batch's size if it is one token each for some replies, or else 0."""
        chooser = self._choosers.get(replies)
        started = time.perf_counter()
        self.use(way := chooser.choose() if chooser else self._usual)
        status: int = llama_cpp.llama_decode(self._context, batch)
        if chooser:
            chooser.note(way, time.perf_counter() - started)
        return status

    def use(self, way: _Way | None = None) -> None:
        """By default, the way that suits a wide batch."""
        if (way := way or self._usual) != self._way:
            self._way = way
            self._use_rows(way.by_rows)
            llama_cpp.llama_set_n_threads(self._context, way.threads, way.threads)


def tuner_for(context: object, threads: int) -> Tuner | None:
    use_rows = libllama.kernel_switch(context)
    return Tuner(context, threads, use_rows) if use_rows else None
