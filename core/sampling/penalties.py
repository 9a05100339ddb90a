"""The dials that look at the text so far."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tokendial.core.dials import Sampling
from tokendial.core.sampling.candidates import Candidates, Ids
from tokendial.core.sampling.history import History
from tokendial.core.tokenizer import Tokenizer

HUGE = 1e15  # as good as infinite for a logit, and its square is still a float32
Breakers = dict[int, set[tuple[int, ...]]]
"""For each token in which a sequence breaker can begin, the tokens that would complete it."""


def shift(candidates: Candidates, tokens: Ids, amounts: NDArray[np.floating]) -> Candidates:
    places, present = candidates.find(tokens)
    logits = candidates.logits.copy()
    logits[places] += amounts[present]
    return Candidates(candidates.ids, logits)


def repetition(candidates: Candidates, history: History, dials: Sampling) -> Candidates:
    """`repetition_penalty` and `ngram_penalty`, over the prompt and the reply."""
    start = history.window_start(dials.repeat_last_n)
    if dials.ngram_penalty == 1:
        tokens = history.tokens[start:]
        factors = np.full(len(tokens), dials.repetition_penalty)
    else:
        tokens, lengths = history.repeats(start)
        factors = dials.repetition_penalty * _power(dials.ngram_penalty, lengths + 1)
    places, present = candidates.find(tokens)
    logits = candidates.logits.copy()
    seen, factors = logits[places], factors[present]
    logits[places] = np.where(seen > 0, seen / factors, seen * factors)
    return Candidates(candidates.ids, logits)


def usage(candidates: Candidates, history: History, dials: Sampling) -> Candidates:
    """`presence_penalty` and `frequency_penalty`, over the reply alone, as OpenAI defines them."""
    start = max(history.window_start(dials.repeat_last_n), history.reply_at)
    tokens, counts = np.unique(history.tokens[start:], return_counts=True)
    return shift(candidates, tokens, -dials.presence_penalty - dials.frequency_penalty * counts)


def dry(
    candidates: Candidates, history: History, dials: Sampling, breakers: Breakers
) -> Candidates:
    """DRY: a cost that grows exponentially with the length of the repeat that a token extends."""
    start = history.window_start(dials.dry_penalty_last_n)
    tokens, lengths = history.repeats(start)
    since_breaker = _since_breaker(history.tokens[start:], breakers)
    excess = np.minimum(lengths, since_breaker) - dials.dry_allowed_length
    whole_breaker = [() in breakers.get(token, ()) for token in tokens[excess >= 0].tolist()]
    costs = np.where(whole_breaker, 0, _power(dials.dry_base, excess[excess >= 0]))
    return shift(candidates, tokens[excess >= 0], -dials.dry_multiplier * costs)


@lru_cache(maxsize=8)
def find_breakers(tokenizer: Tokenizer, texts: Sequence[str]) -> Breakers:
    breakers: Breakers = {}
    for text in texts:
        for token in tokenizer.search.containing(text.encode()):
            breakers.setdefault(token, set()).add(())
        for cut in range(1, len(text)):
            tail = tuple(tokenizer.encode(text[cut:], controls=False))
            for token in tokenizer.search.ending_with(text[:cut].encode()):
                breakers.setdefault(token, set()).add(tail)
    return breakers


def _since_breaker(tokens: Ids, breakers: Breakers) -> int:
    for after, token in enumerate(tokens[::-1].tolist()):
        at = len(tokens) - after
        tails = [t for t in breakers.get(token, ()) if tuple(tokens[at : at + len(t)]) == t]
        if tails:
            return after - max(map(len, tails))
    return len(tokens)


def _power(base: float, exponents: Ids) -> NDArray[np.float64]:
    limit = np.log(HUGE)
    powers: NDArray[np.float64] = np.exp(np.clip(exponents * np.log(base), -limit, limit))
    return powers
