"""A GPU's way of sampling from the best logits alone, here on a CPU."""

import pytest
import torch

from tokendial.core import Scoring
from tokendial.engines import open_engine
from tokendial.engines.transformers import packed
from tokendial.engines.transformers.shortlists import SPARE, shortlists

PROMPTS = ["The quick", "def f(x", "你好"]


@pytest.fixture(scope="module")
def engine(tiny_llama, engine_options):
    """In 16 bits, where logits tie."""
    with open_engine(f"transformers:{tiny_llama}", dtype="bfloat16", **engine_options) as engine:
        yield engine


@pytest.mark.parametrize(
    ("asked", "shortened"),
    [
        ({"top_k": 40, "top_p": 0.9, "temperature": 2}, True),
        ({"top_k": 1, "ignore_eos": True, "logprobs": 20}, True),
        ({"top_k": 5, "xtc_probability": 1, "typical_p": 0.5, "logprobs": 0}, True),
        ({"temperature": 0, "top_p": 0.5, "min_p": 0.1, "top_n_sigma": 1, "logprobs": 3}, True),
        ({"temperature": 0, "typical_p": 0.2}, False),
        ({"temperature": 0, "dynatemp_range": 1}, False),
        ({"top_p": 0.9}, False),
        ({"top_k": 5, "top_n_sigma": 1}, False),
        ({"top_k": 5, "repetition_penalty": 2}, False),
        ({"top_k": 5, "logit_bias": {7: 100}}, False),
        ({"top_k": 5, "mirostat": 2}, False),
        ({"top_k": 5, "json_schema": {"type": "integer"}}, False),
        ({"top_k": 5, "score": Scoring()}, False),
        ({"top_k": 999}, False),
    ],
)
def test_the_reply_is_the_same(engine, monkeypatch, asked, shortened):
    def tokens():
        replies = [engine.generate(prompt, seed=1, max_tokens=12, **asked) for prompt in PROMPTS]
        return [token for reply in replies for token in reply.tokens]

    tokens()  # so that both runs find the same in the cache
    whole, made = tokens(), []
    monkeypatch.setattr(engine._worker._backend, "on_gpu", True)
    monkeypatch.setattr(packed, "shortlists", lambda *a: made.append(shortlists(*a)) or made[-1])
    for ours, theirs in zip(tokens(), whole, strict=True):
        assert (ours.id, ours.logprob) == (theirs.id, pytest.approx(theirs.logprob, abs=1e-5))
        assert [other.id for other in ours.alternatives] == [o.id for o in theirs.alternatives]
    assert any(made) == shortened


def test_a_long_tie_or_a_broken_row_needs_the_whole():
    row = torch.linspace(0, -9, 500)[None]
    assert shortlists(row, 3)[0].candidates.ids.tolist() == list(range(3 + SPARE))
    assert shortlists(row.clamp(max=row[0, 3 + SPARE]), 3) is None
    assert shortlists(row.index_fill(1, torch.tensor([400]), torch.nan), 3) is None
