"""Reading a row of logits as the model gave it, before any dial."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokendial.core.errors import GenerationError
from tokendial.core.events import Alternative, Logits
from tokendial.core.sampling.candidates import Candidates, largest, peak

BROKEN = (
    "The model produced NaN or infinite logits. Its weights may be damaged, or its number type "
    "too narrow: try --dtype float32, or download it again."
)
LOWEST_LOGPROB = -9999.0  # JSON has no infinity


@dataclass(frozen=True, slots=True)
class Shortlist:
    """The largest logits of a row. It stands for the row where no other token can matter."""

    candidates: Candidates
    total: float
    """The log of the sum of the exponentials of the whole row."""


Row = Logits | Shortlist


def repair(logits: Logits) -> bool:
    """Make a row safe to sample, in place: a NaN is never drawn. Returns whether it was broken."""
    if math.isfinite(peak(logits)):
        return False
    np.nan_to_num(logits, copy=False, nan=-np.inf, posinf=1e4, neginf=-np.inf)
    if logits.max() == -np.inf:
        raise GenerationError(BROKEN)
    return True


def read_logprobs(
    row: Row, token: int, alternatives: int, pieces: Sequence[bytes]
) -> tuple[float, tuple[Alternative, ...]]:
    """The log-probability of `token`, and the likeliest `alternatives`."""
    candidates = candidates_of(row)
    ids, logits = candidates.ids, candidates.logits
    best = largest(logits, max(alternatives, 1)).tolist()
    if isinstance(row, Shortlist):
        total = row.total
    else:
        shifted = logits - logits[best[0]]
        total = float(logits[best[0]]) + float(np.log(np.exp(shifted, out=shifted).sum()))

    def logprob(place: int) -> float:
        return max(float(logits[place]) - total, LOWEST_LOGPROB)

    others = ((int(ids[place]), logprob(place)) for place in best[:alternatives])
    own = logprob(int(ids.searchsorted(token)))
    return own, tuple(Alternative(id, pieces[id], value) for id, value in others)


def candidates_of(row: Row) -> Candidates:
    return row.candidates if isinstance(row, Shortlist) else Candidates.all(row)
