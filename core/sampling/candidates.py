"""The tokens that are still in the running."""

from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np
from numpy.typing import NDArray

from tokendial.core.events import Logits

Ids = NDArray[np.intp]


@dataclass(frozen=True, slots=True)
class Candidates:
    """Token ids in rising order, and their logits. A dial makes new ones and changes none."""

    ids: Ids
    logits: Logits

    @classmethod
    def all(cls, logits: Logits) -> "Candidates":
        return cls(_every_id(len(logits)), logits)

    def __len__(self) -> int:
        return len(self.ids)

    def keep(self, places: Ids | NDArray[np.bool_]) -> "Candidates":
        """`places` is a mask, or distinct positions, which this puts in order."""
        rising = places.nonzero()[0] if places.dtype == bool else cast("Ids", places)
        rising.sort()
        return Candidates(self.ids[rising], self.logits[rising])

    def find(self, tokens: Ids) -> tuple[Ids, NDArray[np.bool_]]:
        """The places of those `tokens` that are candidates, and which of `tokens` they are."""
        places = self.ids[:-1].searchsorted(tokens)
        present = self.ids[places] == tokens
        return places[present], present

    def probabilities(self) -> Logits:
        weights: Logits = np.exp(self.logits - peak(self.logits))
        weights /= weights.sum()
        return weights


def peak(values: Logits) -> np.float32:
    """The largest value, or NaN if any value is. With cold caches, `max` takes twice as long."""
    return cast("np.float32", values[values.argmax()])


def largest(values: Logits, count: int) -> Ids:
    """The places of the `count` largest values, largest first, without sorting the rest."""
    if len(values) > 16 * count:
        # Each of `count` slices holds a value this large, so nothing smaller can be among the best.
        # Interleaved slices, because vocabularies put their likely tokens side by side.
        width = max(4 * count, 256)
        if rows := len(values) // width:
            peaks = values[: rows * width].reshape(rows, width).max(axis=0)
            peaks.sort()
            near: Ids = (values >= peaks[-count]).nonzero()[0]
            return near[(-values[near]).argsort(kind="stable")[:count]]
    return (-values).argsort(kind="stable")[:count]


@cache
def _every_id(size: int) -> Ids:
    return np.arange(size)
