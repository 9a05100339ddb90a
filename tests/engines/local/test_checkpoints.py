"""Models whose state is overwritten as they read, on both engines."""

import re
from collections.abc import Collection
from functools import cache

import numpy as np
import pytest
import torch

from tests.support.tiny_families import save_family
from tests.support.tiny_models import TEXTS
from tokendial.core import Message, Scoring
from tokendial.engines import open_engine
from tokendial.engines.local.backend import Chunk
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import silent
from tokendial.engines.transformers.loading import load_model

ARCHITECTURES = (
    "lfm2",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("qwen3_5_text", "gemma3_text")),
)
ENGINES = ["transformers", pytest.param("llama.cpp", marks=pytest.mark.slow)]
FIRST = [Message("system", TEXTS[0] * 3), Message("user", TEXTS[4] * 2)]
DIALS = {"temperature": 0, "max_tokens": 40, "ignore_eos": True, "logprobs": 5}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folders = cache(lambda name: save_family(name, tmp_path_factory.mktemp(name)))
    options = {"threads": 1, "dtype": "float32", "data_dir": tmp_path_factory.mktemp("data")}

    def load(engine, architecture, **more):
        tag = "#f32" * (engine == "llama.cpp")
        spec = f"{engine}:{folders(architecture)}{tag}"
        return open_engine(spec, **options | {"context": 1024, "parallel": 2} | more)

    load.gguf = lambda name: fetch_gguf(f"{folders(name)}#f32", EngineOptions(**options), silent)
    return load


def assert_alike(warm, cold):
    assert cold.finish.usage.cached_tokens == 0
    assert warm.ids == cold.ids
    for one, other in zip(warm.tokens, cold.tokens, strict=True):
        likeliest = ([each.logprob for each in token.alternatives] for token in (one, other))
        np.testing.assert_allclose(*likeliest, atol=2e-3)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("engine", ENGINES)
def test_a_new_turn_a_retry_a_branch_and_the_lens_read_only_the_last_turn(
    load, engine, architecture
):
    def cold(messages, **fields):
        with load(engine, architecture) as fresh:
            return fresh.chat(messages, **fields)

    with load(engine, architecture) as warm:
        first = warm.chat(FIRST, **DIALS)
        warm.chat(TEXTS[3] * 4, **DIALS)  # another conversation, in between
        second = [*FIRST, Message("assistant", TEXTS[5]), Message("user", TEXTS[0])]
        turn_two, retry = (warm.chat(second, **DIALS) for _ in range(2))
        branching = DIALS | {"reply_start": [*retry.ids[:20], 77]}
        branch = warm.chat(second, **branching)
        lens = {"score": Scoring(last=4, logits=True), "prefill_only": True}
        scored = warm.chat(second, reply_start=retry.ids[:10], **lens)
        opening = len(warm.tokenizer.encode("assistant: <think>\n\n</think>\n", controls=True))

    def read_again(reply, since):
        return len(since.started.prompt_ids) - reply.finish.usage.cached_tokens

    assert read_again(turn_two, since=first) <= opening + 1
    assert all(
        read_again(later, since=turn_two) <= opening + 1 for later in (retry, branch, scored)
    )
    expected = cold(second, **DIALS)
    assert_alike(turn_two, expected)
    assert_alike(retry, expected)
    assert_alike(branch, cold(second, **branching))
    logits = cold(second, reply_start=retry.ids[:10], **lens).scores.logits
    np.testing.assert_allclose(scored.scores.logits, logits, atol=2e-3)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("engine", ENGINES)
def test_replies_that_start_from_one_checkpoint_do_not_disturb_each_other(
    load, engine, architecture
):
    stem = TEXTS[0] * 4
    prompts = [stem, stem + TEXTS[4], stem, stem + TEXTS[5], stem]
    with load(engine, architecture, parallel=4) as warm:
        together = warm.generate(prompts, **DIALS)
    assert sum(reply.finish.usage.cached_tokens > 0 for reply in together) >= 3
    for prompt in set(prompts):
        with load(engine, architecture) as fresh:
            alone = fresh.generate(prompt, **DIALS)
        for reply in (r for r, p in zip(together, prompts, strict=True) if p == prompt):
            assert_alike(reply, alone)


def tensor_bytes(value, seen):
    if id(value) in seen:
        return 0
    seen.add(id(value))
    if isinstance(value, torch.Tensor):
        return value.nbytes
    parts = vars(value).values() if hasattr(value, "__dict__") else value
    parts = parts.values() if isinstance(parts, dict) else parts
    is_container = isinstance(parts, Collection) and not isinstance(parts, str)
    return sum(tensor_bytes(part, seen) for part in parts) if is_container else 0


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "mamba", "gemma4_text"])
def test_the_estimate_is_what_transformers_holds_when_every_slot_is_full(tmp_path, architecture):
    options = EngineOptions(threads=1, dtype="float32", context=128, parallel=8, device="cpu")
    loaded = load_model(save_family(architecture, tmp_path), architecture, options)
    backend = loaded.backend()
    length = loaded.plan.capacity // loaded.plan.slots
    for slot in range(loaded.plan.slots):
        backend.evaluate([Chunk(slot, 0, [5] * length, 1)])
    weights = sum(parameter.nbytes for parameter in loaded.network.parameters())
    held = tensor_bytes([slot.cache for slot in backend._slots], set())
    assert loaded.memory - weights == pytest.approx(held, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "gemma4_text"])
def test_the_estimate_is_what_llama_cpp_allocates(load, architecture, caplog):
    weights = load.gguf(architecture).stat().st_size
    caplog.set_level("DEBUG", "tokendial.engines.libllama")
    with load("llama.cpp", architecture, parallel=8) as engine:
        cache = engine.info.memory - weights
    last_context = caplog.text.rpartition("constructing llama_context")[2]
    buffers = re.findall(r"(?:KV|RS) buffer size = +([\d.]+) MiB", last_context)
    assert cache == pytest.approx(sum(map(float, buffers)) * 2**20, rel=0.15)
