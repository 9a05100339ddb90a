"""Each backend gives the logits of transformers' plain forward pass."""

import multiprocessing
import random
import sys

import numpy as np
import pytest
import torch

from tests.engines.transformers.tiny import FAMILIES, VOCABULARY, logits_of, save_tiny
from tokendial.core.errors import GenerationError
from tokendial.engines.local.backend import Chunk
from tokendial.engines.options import EngineOptions
from tokendial.engines.transformers.fused_llama import FusedLlama
from tokendial.engines.transformers.loading import load_model

EXACT = {"device": "cpu", "dtype": "float32", "threads": 1, "context": 64, "parallel": 2}
A, B, C = (random.Random(seed).choices(range(3, VOCABULARY), k=40) for seed in range(3))
ONE_OF_EACH = ["llama", "gpt2", "window", "mamba"]


@pytest.fixture
def tiny(tmp_path):
    def load(family, **options):
        reference = save_tiny(family, tmp_path)
        return load_model(tmp_path, family, EngineOptions(**EXACT | options)), reference

    return load


def assert_close(actual, expected, tolerance=2e-4):
    assert actual.dtype == np.float32
    np.testing.assert_allclose(actual, expected, atol=tolerance, rtol=0)


def assert_interleaving_changes_nothing(backend, reference, tolerance=2e-4):
    a, b, c = (logits_of(reference, tokens) for tokens in (A, B, C))
    steps = [
        ([Chunk(0, 0, A[:7], 0)], [a[:0]]),
        ([Chunk(0, 7, A[7:20], 1), Chunk(3, 0, B[:12], 12)], [a[19:20], b[:12]]),
        ([Chunk(3, 12, B[12:13], 1), Chunk(1, 0, C[:1], 1)], [b[12:13], c[:1]]),
        ([Chunk(1, 1, C[1:30], 2), Chunk(0, 20, A[20:21], 1)], [c[28:30], a[20:21]]),
        ([Chunk(0, 21, A[21:22], 1)], [a[21:22]]),
    ]
    for chunks, expected in steps:
        assert_close(backend.evaluate(chunks), np.concatenate(expected), tolerance)


@pytest.mark.parametrize("family", FAMILIES)
def test_interleaved_chunks_give_the_logits_of_a_plain_pass(tiny, family):
    loaded, reference = tiny(family)
    backend = loaded.backend()
    packed = "fused" if isinstance(loaded.network, FusedLlama) else "hf"
    assert (packed if backend.rewinds else "fallback") == FAMILIES[family][0]
    assert_interleaving_changes_nothing(backend, reference)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("family", ["qwen3", "gpt2", "window"])
def test_half_precision_stays_near_full(tiny, family, dtype):
    loaded, reference = tiny(family, dtype=dtype)
    assert_interleaving_changes_nothing(loaded.backend(), reference, tolerance=0.25)


@pytest.mark.parametrize("family", ONE_OF_EACH)
def test_a_copied_prefix_continues_apart_from_its_source(tiny, family):
    loaded, reference = tiny(family)
    backend = loaded.backend()
    backend.evaluate([Chunk(0, 0, A[:30], 1)])
    backend.copy(0, 1, 18)
    rows = backend.evaluate([Chunk(1, 18, B[:5], 1), Chunk(0, 30, A[30:31], 1)])
    assert_close(rows[0], logits_of(reference, A[:18] + B[:5])[-1])
    assert_close(rows[1], logits_of(reference, A)[30])


@pytest.mark.parametrize("family", ONE_OF_EACH)
def test_a_trimmed_slot_forgets_its_tail_or_everything(tiny, family):
    loaded, reference = tiny(family)
    backend = loaded.backend()
    backend.evaluate([Chunk(0, 0, A[:30], 1)])
    assert backend.trim(0, 30) == 30
    kept = backend.trim(0, 11)
    assert kept == (11 if backend.rewinds else 0)
    tokens = A[:11] + B[:5]
    rows = backend.evaluate([Chunk(0, kept, tokens[kept:], 1)])
    assert_close(rows, logits_of(reference, tokens)[-1:])


def test_slots_fill_the_cache_to_its_last_token_and_no_further(tiny):
    loaded, reference = tiny("llama", cache_tokens=90)
    backend = loaded.backend()
    sequences = dict(enumerate((A, B, C)))
    expected = np.stack([logits_of(reference, tokens) for tokens in sequences.values()], axis=1)
    for slot, tokens in sequences.items():
        backend.evaluate([Chunk(slot, 0, tokens[:10], 0)])
    for at in range(10, 30):
        chunks = [Chunk(slot, at, tokens[at : at + 1], 1) for slot, tokens in sequences.items()]
        assert_close(backend.evaluate(chunks), expected[at])
    with pytest.raises(GenerationError, match="cache is full"):
        backend.evaluate([Chunk(0, 30, A[30:31], 1)])


@pytest.mark.parametrize("family", ONE_OF_EACH)
def test_the_weights_outlive_a_closed_backend(tiny, family):
    loaded, reference = tiny(family)
    first = loaded.backend()
    first.evaluate([Chunk(0, 0, C, 1)])
    first.close()
    first.close()
    assert_interleaving_changes_nothing(loaded.backend(), reference)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hosts fork their workers")
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_on_zerogpu_a_forked_worker_allocates_the_cache(tiny, monkeypatch):
    monkeypatch.setenv("SPACES_ZERO_GPU", "true")
    loaded, reference = tiny("llama")
    backend = loaded.backend()
    assert not backend._store.layers
    fork = multiprocessing.get_context("fork")
    reader, writer = fork.Pipe(duplex=False)
    worker = fork.Process(
        target=lambda: writer.send(backend.evaluate([Chunk(0, 0, A, 1)])), daemon=True
    )
    worker.start()
    with reader, writer:
        assert reader.poll(60)
        assert_close(reader.recv(), logits_of(reference, A)[-1:])
    worker.join()


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["qwen3", "gpt2", "window", "mamba"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 5e-3), ("auto", 0.25)])
@pytest.mark.parametrize(("device", "gpus"), [("cuda", 1), ("cuda", 2), ("mps", 1)])
def test_a_gpu_gives_the_logits_of_the_cpu(tiny, family, dtype, tolerance, device, gpus):
    present = torch.cuda.device_count() if device == "cuda" else torch.backends.mps.is_available()
    if present < gpus:
        pytest.skip(f"needs {gpus} {device} device(s)")
    loaded, reference = tiny(family, device=device, gpus=gpus, dtype=dtype)
    assert loaded.device.type == device
    assert_interleaving_changes_nothing(loaded.backend(), reference, tolerance)
