"""Running without flash attention, and choosing whether to."""

import random
from contextlib import closing

import llama_cpp
import numpy as np
import pytest

from tests.support.tiny_models import save, tiny_model, torch_logits
from tokendial.engines import EngineOptions, open_engine
from tokendial.engines.llamacpp import attention
from tokendial.engines.llamacpp.lanes import LanesBackend
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.local.backend import Chunk
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.progress import silent

TIMING = "Timing two kinds of attention"


@pytest.fixture(scope="module")
def reference():
    return tiny_model(max_position_embeddings=4096)


@pytest.fixture(scope="module")
def gguf(reference, tmp_path_factory):
    folder = save(reference, tmp_path_factory.mktemp("long"))
    return fetch_gguf(f"{folder}#f32", EngineOptions(data_dir=folder / "data"), silent)


@pytest.fixture
def choose(gguf, tmp_path, monkeypatch):
    """Loads the model. Gives whether it has lanes, and whether it was timed."""
    monkeypatch.setattr(attention, "user_cache_path", lambda *_: tmp_path / "cache")

    def choose(**options):
        steps = []
        options = {"threads": 1, "device": "cpu"} | options
        with open_engine(str(gguf), report=lambda p: steps.append(p.step), **options) as engine:
            assert len(engine.generate("The", max_tokens=2, ignore_eos=True).ids) == 2
            return isinstance(engine._worker._backend, LanesBackend), TIMING in steps

    return choose


def test_slots_keep_their_tokens_however_their_lanes_are_moved_and_parked(
    gguf, reference, monkeypatch
):
    options = EngineOptions(threads=1, device="cpu", dtype="float32", parallel=6)
    plan, dice = CachePlan(context=300, capacity=1900, slots=9), random.Random(0)
    with closing(LanesBackend(GgufModel(gguf, n_gpu_layers=0), plan, options, 0)) as backend:
        assert (backend.plan.slots, backend.plan.capacity) == (9, 1800)
        held, decode, parked = [[] for _ in range(9)], backend._decode, set()

        def in_one_pass(chunks):
            assert np.all(np.diff([c.slot for c in chunks if len(c.tokens) == 1]) == 1)
            return decode(chunks)

        monkeypatch.setattr(backend, "_decode", in_one_pass)
        for step in range(90):
            source, target = dice.sample(range(9), 2)
            length = dice.randint(0, len(held[source]))
            if step % 3 == 0 and length:
                backend.trim(target, 0)
                backend.copy(source, target, length)
                held[target] = held[source][:length]
            elif step % 3 == 1:
                del held[source][backend.trim(source, length) :]
            slots = dice.sample(range(9), dice.randint(1, 6))
            chunks = []
            for slot, size in zip(slots, sorted(dice.choices([1, 1, 5, 9], k=6)), strict=False):
                tokens = dice.choices(range(10, 600), k=size)
                chunks.append(Chunk(slot, len(held[slot]), tokens, dice.randint(size == 1, size)))
                held[slot] += tokens
            expected = [torch_logits(reference, held[c.slot]) for c in chunks]
            wanted = [
                rows[len(rows) - c.outputs :] for rows, c in zip(expected, chunks, strict=True)
            ]
            np.testing.assert_allclose(backend.evaluate(chunks), np.concatenate(wanted), atol=0.01)
            parked |= backend._parked.keys()
        assert len(parked) == 9


@pytest.mark.parametrize(("parallel", "room"), [(1, 1), (4, 4), (4, 2)])
def test_a_conversation_outlasts_a_crowd_that_takes_every_lane(gguf, parallel, room):
    options = {"context": 256, "parallel": parallel, "cache_tokens": 256 * room, "threads": 1}
    story, greedy = "The quick brown fox. " * 8, {"temperature": 0, "max_tokens": 4}
    with open_engine(str(gguf), flash_attention="off", dtype="float32", **options) as engine:
        first = engine.generate(story, **greedy)
        assert all(reply.finish for reply in engine.generate(list("abcd"), **greedy))
        again = engine.generate(story, **greedy)
    assert again.ids == first.ids
    if room == parallel:
        assert again.finish.usage.cached_tokens == first.finish.usage.prompt_tokens - 1


def test_the_timing_runs_at_its_depth_and_is_remembered(choose, monkeypatch):
    depths, step = [], attention._step

    def measured(context):
        depths.append(llama_cpp.llama_state_seq_get_size(context, 0))
        return step(context)

    monkeypatch.setattr(attention, "_step", measured)
    lanes, timed = choose()
    assert timed
    a_token = 2 * 2 * 32 * 2  # keys and values, layers, width, bytes
    assert depths[-1] > attention.DEPTH * a_token
    assert choose() == (lanes, False)
    assert choose(threads=2)[1]


@pytest.mark.parametrize(("gain", "lanes"), [(1.5, True), (1.01, False), (0.7, False)])
def test_the_timing_decides_unless_a_setting_does(choose, monkeypatch, gain, lanes):
    monkeypatch.setattr(attention, "plain_gain", lambda *_: gain)
    assert choose() == (lanes, True)
    assert choose(flash_attention="on") == (False, False)
    assert choose(flash_attention="off", context=64) == (True, False)


@pytest.mark.parametrize(
    "options",
    [{"context": 1024}, {"cache_tokens": 8192}],
    ids=["short", "tight"],
)
def test_where_lanes_would_cost_too_much_nothing_is_timed(choose, options):
    assert choose(**options) == (False, False)


def test_a_cache_folder_that_cannot_be_written_is_no_obstacle(choose, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert [choose()[1] for _ in range(2)] == [True, True]
