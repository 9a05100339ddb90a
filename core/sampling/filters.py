"""The dials that look only at the distribution. Each keeps what llama.cpp's namesake keeps."""

import math
from typing import Literal

import numpy as np

from tokendial.core.events import Logits
from tokendial.core.sampling.candidates import Candidates, Ids, largest, peak

COLDEST = 1e-6  # a lower temperature is greedy, and dividing by it could overflow


def top_k(candidates: Candidates, k: int) -> Candidates:
    return candidates.keep(largest(candidates.logits, k))


def top_p(candidates: Candidates, p: float) -> Candidates:
    chances = candidates.probabilities()
    return candidates.keep(_enough(candidates.logits, chances, p, "left"))


def min_p(candidates: Candidates, p: float) -> Candidates:
    return candidates.keep(candidates.logits >= peak(candidates.logits) + math.log(p))


def typical_p(candidates: Candidates, p: float) -> Candidates:
    chances = candidates.probabilities()
    surprise = _surprise(chances)
    typicality = -np.abs(surprise - chances @ surprise)
    return candidates.keep(_enough(typicality, chances, p, "right"))


def top_n_sigma(candidates: Candidates, n: float) -> Candidates:
    logits = candidates.logits
    spread = logits[np.isfinite(logits)].std(dtype=np.float64)
    return candidates.keep(logits >= logits.max() - n * spread)


def xtc(candidates: Candidates, threshold: float) -> Candidates:
    """Of the tokens at least this likely, keep only the least likely."""
    chances = candidates.probabilities()
    obvious = (chances >= threshold) & (chances > 0)
    if threshold > 0.5 or not obvious.any():
        return candidates
    places = np.flatnonzero(obvious)
    obvious[places[chances[places].argmin()]] = False
    return candidates.keep(~obvious)


def temperature(candidates: Candidates, value: float) -> Candidates:
    if value < COLDEST:
        return candidates.keep(candidates.logits.argmax(axis=0, keepdims=True))
    return Candidates(candidates.ids, (candidates.logits - peak(candidates.logits)) / value)


def dynamic_temperature(
    candidates: Candidates, middle: float, spread: float, exponent: float
) -> Candidates:
    if len(candidates) == 1:
        return candidates
    chances = candidates.probabilities()
    doubt = max(float(chances @ _surprise(chances)), 0) / math.log(len(candidates))
    low, high = max(middle - spread, 0), middle + spread
    return temperature(candidates, low + (high - low) * doubt**exponent)


def mirostat(candidates: Candidates, most_bits: float) -> Candidates:
    """Drop whatever would be a greater surprise than this."""
    chances = candidates.probabilities()
    return candidates.keep(chances >= min(2.0 ** -max(most_bits, 0), chances.max()))


def _surprise(chances: Logits) -> Logits:
    surprise: Logits = -np.log(np.maximum(chances, np.finfo(np.float32).tiny))
    return surprise


def _enough(merit: Logits, chances: Logits, mass: float, side: Literal["left", "right"]) -> Ids:
    """The fewest places, best `merit` first, whose chances reach `mass` ("right": exceed it)."""
    count = 128
    while True:
        best = largest(merit, count)
        needed = int(chances[best].cumsum(dtype=np.float64).searchsorted(mass, side)) + 1
        if needed <= count or count >= len(merit):
            return best[:needed]
        count *= 4
