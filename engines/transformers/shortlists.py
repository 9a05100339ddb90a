"""Taking only the best of each row of logits off a GPU. A whole row can be a megabyte."""

import numpy as np
import torch
from torch import Tensor

from tokendial.core.sampling.candidates import Candidates
from tokendial.core.sampling.logits import Shortlist

LONGEST = 1024
SPARE = 32
"""Logits of 16 bits often tie. The sampler breaks a tie by id, so it must see all who are in it."""


def shortlists(logits: Tensor, count: int) -> list[Shortlist] | None:
    """`None` where they might be sampled otherwise than the whole rows."""
    length = count + SPARE
    if length > min(LONGEST, logits.shape[1]):
        return None
    best = logits.topk(length)
    # One copy, since each waits for the GPU. A float32 holds any id below 16 million exactly.
    parts = best.values, best.indices.float(), logits.logsumexp(1, keepdim=True)
    values, ids, totals = np.split(torch.cat(parts, 1).cpu().numpy(), [length, 2 * length], 1)
    if not (np.isfinite(totals).all() and (values[:, count - 1] > values[:, -1]).all()):
        return None
    return [
        Shortlist(Candidates(ids[row, order].astype(np.intp), values[row, order]), float(total))
        for row, (order, [total]) in enumerate(zip(ids.argsort(1), totals, strict=True))
    ]
