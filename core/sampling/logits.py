"""Reading a row of logits as the model gave it, before any dial."""

import math
from collections.abc import Sequence

import numpy as np

from tokendial.core.errors import GenerationError
from tokendial.core.events import Alternative, Logits
from tokendial.core.sampling.candidates import largest, peak

BROKEN = (
    "The model produced NaN or infinite logits. Its weights may be damaged, or its number type "
    "too narrow: try --dtype float32, or download it again."
)
LOWEST_LOGPROB = -9999.0  # JSON has no infinity


def repair(logits: Logits) -> bool:
    """Make a row safe to sample, in place: a NaN is never drawn. Returns whether it was broken."""
    if math.isfinite(peak(logits)):
        return False
    np.nan_to_num(logits, copy=False, nan=-np.inf, posinf=1e4, neginf=-np.inf)
    if logits.max() == -np.inf:
        raise GenerationError(BROKEN)
    return True


def read_logprobs(
    logits: Logits, token: int, alternatives: int, pieces: Sequence[bytes]
) -> tuple[float, tuple[Alternative, ...]]:
    """The log-probability of `token`, and the likeliest `alternatives`."""
    best = largest(logits, max(alternatives, 1)).tolist()
    top = logits[best[0]]
    shifted = logits - top
    total = float(top) + float(np.log(np.exp(shifted, out=shifted).sum()))

    def logprob(token: int) -> float:
        return max(float(logits[token]) - total, LOWEST_LOGPROB)

    return logprob(token), tuple(Alternative(t, pieces[t], logprob(t)) for t in best[:alternatives])
