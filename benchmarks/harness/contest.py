"""Measuring contenders in turn, and printing how they compare."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")
HEADER = "| Work | Setting | Tokendial | Peer | Peer's | Ratio | Target | |\n" + "|---" * 8 + "|"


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


def summary(values: Sequence[float]) -> str:
    """The median, then the lowest and the highest."""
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
    target: float
    unit: str = "tok/s"

    def __str__(self) -> str:
        ours, theirs = statistics.median(self.ours), statistics.median(self.theirs)
        if self.unit == "MB":
            shown, target = f"{ours - theirs:+,.0f} MB", f"≤ +{self.target:g} MB"
            met = ours - theirs <= self.target
        else:
            ratio = ours / theirs if self.unit == "tok/s" else theirs / ours
            shown, target, met = f"{ratio:.2f}×", f"≥ {self.target:g}×", ratio >= self.target
        figures = (f"{summary(values)} {self.unit}" for values in (self.ours, self.theirs))
        cells = self.work, self.setting, next(figures), self.peer, next(figures), shown, target
        return f"| {' | '.join(cells)} | {'met' if met else '**missed**'} |"
