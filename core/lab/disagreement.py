"""How far a second model is from writing what the first one wrote."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from tokendial.core.errors import InvalidRequest
from tokendial.core.events import Token
from tokendial.core.lab.trace import Step


@dataclass(frozen=True, slots=True)
class Disagreement:
    logprobs: list[float]
    """What the second model gives each token."""
    mean_gap: float
    """The mean distance between the two log-probabilities of a token, in nats."""
    same_favourite: float
    """The share of places where both models like the same token best."""
    perplexity: tuple[float, float]
    """Of the reply, for its writer and for the second model."""


def disagreement(written: Sequence[Step], scored: Sequence[Token]) -> Disagreement:
    logprobs = [token.logprob or 0.0 for token in scored]
    known = [
        (own, other, step["top"][0][0] == token.alternatives[0].id)
        for step, token, other in zip(written, scored, logprobs, strict=True)
        if (own := step["logprob"]) is not None and step["top"] and token.alternatives
    ]
    if not known:
        raise InvalidRequest("This reply has no probabilities to compare.")
    own, other, agree = zip(*known, strict=True)
    return Disagreement(
        logprobs=logprobs,
        mean_gap=fmean(abs(a - b) for a, b in zip(own, other, strict=True)),
        same_favourite=fmean(agree),
        perplexity=(_perplexity(own), _perplexity(other)),
    )


def _perplexity(logprobs: Sequence[float]) -> float:
    return math.exp(min(-fmean(logprobs), 700))  # more would overflow
