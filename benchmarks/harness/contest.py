"""Measuring contenders in turn, and printing how they compare."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from benchmarks.harness.server import Server

T = TypeVar("T")
HEADER = "| Work | Setting | Tokendial | Peer | Peer's | Ratio |\n" + "|---" * 6 + "|"


def in_turn(
    contenders: Mapping[str, Callable[[int], T]], repeats: int, *, warm_up: bool = True
) -> dict[str, list[T]]:
    """Run every contender once a round, in rotating order. Round 0 only warms up."""
    names = list(contenders)
    results: dict[str, list[T]] = {name: [] for name in names}
    for round in range(0 if warm_up else 1, repeats + 1):
        shift = round % len(names)
        for name in names[shift:] + names[:shift]:
            results[name].append(contenders[name](round))
    return {name: values[-repeats:] for name, values in results.items()}


def alone(measure: Callable[[int], T], *idle: Server) -> Callable[[int], T]:
    """A contender that has the machine to itself."""

    def run(round: int) -> T:
        with ExitStack() as pauses:
            for server in idle:
                pauses.enter_context(server.paused())
            return measure(round)

    return run


def contest(
    servers: Mapping[str, Server], measure: Callable[[Server, int], T], repeats: int
) -> dict[str, list[T]]:
    """The same work on each server, in turn."""
    contenders = {
        name: alone(partial(measure, server), *(s for s in servers.values() if s is not server))
        for name, server in servers.items()
    }
    return in_turn(contenders, repeats)


def duel(
    ours: Server, peer: Server, measure: Callable[[Server, int], T], repeats: int
) -> tuple[list[T], list[T]]:
    runs = contest({"ours": ours, "peer": peer}, measure, repeats)
    return runs["ours"], runs["peer"]


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Round by round, so that a slow minute of the machine's falls on both sides."""
    return [a / b for a, b in zip(above, below, strict=True)]


def summary(values: Sequence[float], digits: int | None = None) -> str:
    """The median, then the lowest and the highest."""
    if digits is None:
        digits = 0 if statistics.median(values) >= 100 else 1
    middle, low, high = (f"{f(values):,.{digits}f}" for f in (statistics.median, min, max))
    return f"{middle} ({low}–{high})" if len(values) > 1 else middle


@dataclass(frozen=True)
class Comparison:
    """One line of the table. Its ratio is above 1 where Tokendial is better."""

    work: str
    setting: str
    ours: Sequence[float]
    peer: str
    theirs: Sequence[float]
    unit: str = "tok/s"

    def __str__(self) -> str:
        if self.unit == "MB":
            shown = f"{max(self.ours) - max(self.theirs):+,.0f} MB"
        else:
            pair = (self.ours, self.theirs) if self.unit == "tok/s" else (self.theirs, self.ours)
            shown = summary(ratios(*pair), 2)
        ours, theirs = (f"{summary(values)} {self.unit}" for values in (self.ours, self.theirs))
        return f"| {' | '.join((self.work, self.setting, ours, self.peer, theirs, shown))} |"
