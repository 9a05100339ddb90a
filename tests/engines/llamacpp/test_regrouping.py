from contextlib import closing

import numpy as np

from tokendial.engines import EngineOptions
from tokendial.engines.llamacpp import regrouping
from tokendial.engines.llamacpp.backend import LlamaBackend
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.local.backend import Chunk
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.progress import silent


def last_logits(folder, data_dir):
    """Three replies to one shared prompt, which fill the cache. One is rewound on the way."""
    options = EngineOptions(data_dir=data_dir, threads=1, device="cpu")
    model = GgufModel(fetch_gguf(str(folder), options, silent), n_gpu_layers=0)
    plan = CachePlan(context=256, capacity=256, slots=3)
    with closing(LlamaBackend(model, plan, options, 0)) as backend:
        backend._tuner = None  # its kernels round differently
        backend.evaluate([Chunk(0, 0, range(100, 108), 0)])
        backend.copy(0, 1, 8)
        backend.copy(0, 2, 8)
        lengths = [8, 8, 8]
        for step in range(84):
            if step == 20:
                lengths[1] = backend.trim(1, 24)
            chunks = [
                Chunk(slot, at, [300 + 7 * step + slot], 1) for slot, at in enumerate(lengths)
            ]
            rows = backend.evaluate(chunks)
            lengths = [length + 1 for length in lengths]
        return rows.copy()


def test_moving_cached_tokens_changes_no_logit(tiny_llama, tmp_path, monkeypatch):
    moves, lay = [], regrouping.Regrouper._lay
    monkeypatch.setattr(regrouping.Regrouper, "_lay", lambda *a: moves.append(lay(*a)))
    regrouped = last_logits(tiny_llama, tmp_path)
    assert len(moves) == 3 * 5
    monkeypatch.setattr(regrouping, "RUN", 1000)
    np.testing.assert_array_equal(regrouped, last_logits(tiny_llama, tmp_path))
