"""With f32 weights, no way of running a request changes its tokens. On both local engines, in this
process and in one of their own."""

from contextlib import closing

import pytest

from tests.support.models import SMALL
from tokendial.core import Message, Request, Sampling, Scoring
from tokendial.engines.catalog import Catalog
from tokendial.engines.isolation.engine import IsolatedEngine
from tokendial.engines.options import CatalogOptions

GREEDY = Sampling(temperature=0, max_tokens=12)
PROMPTS = ["The capital of France is", "def fibonacci(n):", "你好，世界 🌍", "1, 2, 3,"]


ISOLATED = {
    "isolated_llama": {"model": [f"llama.cpp:{SMALL}#f32"]},
    "isolated_lanes": {"model": [f"llama.cpp:{SMALL}#f32"], "flash_attention": "off"},
    "isolated_transformers": {"model": [f"transformers:{SMALL}"]},
}


@pytest.fixture(
    scope="module",
    params=[
        "exact_llama",
        "exact_transformers",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ISOLATED),
    ],
)
def exact_engine(request, engine_options):
    if request.param not in ISOLATED:
        yield request.getfixturevalue(request.param)
        return
    options = CatalogOptions(dtype="float32", **ISOLATED[request.param], **engine_options)
    with closing(Catalog(options)) as catalog:
        assert isinstance(catalog.load(), IsolatedEngine)
        yield catalog.load()


def evict(engine):
    """Fill every slot with something else. Requests of one owner would share a slot."""
    fillers = [Request([100 + slot] * 2, prefill_only=True, owner=str(slot)) for slot in range(16)]
    for stream in [engine.stream(filler) for filler in fillers]:
        stream.reply()


def test_batched_equals_single(exact_engine):
    single = [exact_engine.generate(prompt, sampling=GREEDY).ids for prompt in PROMPTS]
    evict(exact_engine)
    batched = exact_engine.generate(PROMPTS, sampling=GREEDY)
    assert [reply.finish.usage.cached_tokens for reply in batched] == [0] * len(PROMPTS)
    assert [reply.ids for reply in batched] == single


def test_cached_equals_cold(exact_engine):
    story = "Owls hunt by night, and their soft feathers make no sound. " * 3
    cold = exact_engine.generate(story + "So the mouse", sampling=GREEDY)
    exact_engine.generate(story + "But the fox", sampling=GREEDY)
    cached = exact_engine.generate(story + "So the mouse", sampling=GREEDY)
    assert cold.finish.usage.cached_tokens == 0
    assert cached.finish.usage.cached_tokens > 30
    assert cached.ids == cold.ids


def test_a_branch_replays_from_ids_alone(exact_engine):
    messages = [Message("user", "Name a colour.")]
    dials = Sampling(seed=5, max_tokens=10, ignore_eos=True, repetition_penalty=1.2)
    whole = exact_engine.stream(Request(messages, dials)).reply()
    rest = Sampling(max_tokens=6).over(dials)
    branch = exact_engine.stream(Request(messages, rest, reply_start=whole.ids[:4])).reply()
    assert (branch.ids, branch.text) == (whole.ids, whole.text)
    assert [token.forced for token in branch.tokens] == [True] * 4 + [False] * 6


def test_scoring_a_reply_gives_the_probabilities_it_was_generated_with(exact_engine):
    reply = exact_engine.generate("Once upon a time", seed=1, max_tokens=6, logprobs=0)
    scoring = {"score": Scoring(last=6), "prefill_only": True, "reply_start": reply.ids}
    scores = exact_engine.generate("Once upon a time", **scoring).scores
    generated = [token.logprob for token in reply.tokens]
    assert [token.logprob for token in scores.tokens] == pytest.approx(generated, abs=1e-3)


def test_one_seed_gives_one_reply_on_every_engine(exact_llama, exact_engine):
    dials = {"seed": 3, "temperature": 0.8, "top_p": 0.95, "max_tokens": 16}
    replies = [engine.chat("Tell a story.", **dials) for engine in (exact_llama, exact_engine)]
    assert replies[0].started.prompt_ids == replies[1].started.prompt_ids
    assert replies[0].ids == replies[1].ids
