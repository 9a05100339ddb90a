import math
from contextlib import closing, contextmanager

import llama_cpp
import numpy as np
import pytest

from tests.support.models import SMALL
from tokendial.engines import EngineOptions
from tokendial.engines.llamacpp.backend import LlamaBackend
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.local.backend import Chunk
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.progress import silent


@contextmanager
def backend_for(source, data_dir):
    options = EngineOptions(data_dir=data_dir, device="cpu", threads=1)
    model = GgufModel(fetch_gguf(source, options, silent), n_gpu_layers=0)
    plan = CachePlan(context=512, capacity=1024, slots=3)
    with closing(LlamaBackend(model, plan, options, 0)) as backend:
        backend._tuner = None  # its kernels round differently
        yield backend


@pytest.fixture
def backend(data_dir):
    """The real model, since its shape decides when a second pass pays."""
    with backend_for(SMALL, data_dir) as backend:
        yield backend


@pytest.fixture
def tiny(tiny_llama, tmp_path):
    with backend_for(str(tiny_llama), tmp_path) as backend:
        yield backend


@pytest.fixture
def passes(monkeypatch):
    sizes, decode = [], llama_cpp.llama_decode

    def count(context, batch):
        sizes.append(batch.n_tokens)
        return decode(context, batch)

    monkeypatch.setattr(llama_cpp, "llama_decode", count)
    return sizes


def two_replies_and_a_prompt(backend, history, outputs=1):
    for slot in (0, 1):
        for start in range(0, history, backend.batch):
            tokens = [500 + slot] * min(backend.batch, history - start)
            backend.evaluate([Chunk(slot, start, tokens, 0)])
    replies = [Chunk(slot, history, [700 + slot], 1) for slot in (0, 1)]
    return [*replies, Chunk(2, 0, range(900, 1000), outputs)]


@pytest.mark.parametrize(("history", "expected"), [(10, [102]), (400, [2, 100])])
@pytest.mark.slow
def test_a_prompt_gets_its_own_pass_beside_long_chats(backend, passes, history, expected):
    chunks = two_replies_and_a_prompt(backend, history)
    passes.clear()
    backend.evaluate(chunks)
    assert passes == expected


@pytest.mark.parametrize("outputs", [0, 3])
def test_each_chunk_keeps_its_rows_across_two_passes(tiny, passes, outputs):
    chunks = two_replies_and_a_prompt(tiny, 400, outputs)
    rows = tiny.evaluate(chunks).copy()
    assert passes[-2:] == [2, 100]
    for chunk in chunks:
        tiny.trim(chunk.slot, chunk.start)
    tiny._pass_cost = math.inf
    mixed = tiny.evaluate(chunks)
    assert rows.shape == mixed.shape
    nearest = [np.abs(mixed - row).mean(axis=1).argmin() for row in rows]
    assert nearest == list(range(2 + outputs))
