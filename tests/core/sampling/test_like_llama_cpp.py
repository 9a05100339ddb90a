"""Each dial leaves the same candidates, with the same chances, as llama.cpp's own sampler."""

import ctypes

import llama_cpp as lib
import numpy as np
import pytest
from scipy.special import softmax

from tokendial.core import Sampling
from tokendial.core.sampling.sampler import Sampler

ROW = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])
SIZE = 2000
BREAKERS = ["\n", ":", "he s"]


def apply(theirs, logits):
    rows = np.zeros(len(logits), ROW)
    rows["id"], rows["logit"] = np.arange(len(logits)), logits
    array = lib.llama_token_data_array(
        rows.ctypes.data_as(lib.llama_token_data_p), len(rows), -1, False
    )
    lib.llama_sampler_apply(theirs, ctypes.byref(array))
    left = np.frombuffer(ctypes.string_at(array.data, array.size * ROW.itemsize), ROW)
    drawn = int(left["id"][array.selected])
    return np.sort(left[np.isfinite(left["logit"])], order="id"), drawn


def assert_same(ours, theirs, logits):
    *_, (_, candidates) = ours.explain(logits)
    expected, drawn = apply(theirs, logits)
    assert candidates.ids.tolist() == expected["id"].tolist()
    np.testing.assert_allclose(
        candidates.probabilities(), softmax(expected["logit"]), rtol=2e-3, atol=1e-12
    )
    return drawn


def random_logits(count, size=SIZE):
    random = np.random.default_rng(0)
    return [random.normal(0, random.uniform(2, 5), size).astype(np.float32) for _ in range(count)]


@pytest.mark.parametrize(
    ("dials", "name", "arguments"),
    [
        ({"top_k": 40}, "top_k", [40]),
        ({"top_p": 0.9}, "top_p", [0.9, 0]),
        ({"min_p": 0.05}, "min_p", [0.05, 0]),
        ({"typical_p": 0.6}, "typical", [0.6, 0]),
        ({"top_n_sigma": 1.5}, "top_n_sigma", [1.5]),
        ({"xtc_probability": 1, "xtc_threshold": 0.05}, "xtc", [1, 0.05, 0, 0]),
        ({"temperature": 0.7}, "temp", [0.7]),
        ({"temperature": 0}, "temp", [0]),
        ({"dynatemp_range": 0.6, "dynatemp_exponent": 1.5}, "temp_ext", [1, 0.6, 1.5]),
    ],
)
def test_filters(llama, dials, name, arguments):
    theirs = getattr(lib, f"llama_sampler_init_{name}")(*arguments)
    for logits in random_logits(40):
        assert_same(Sampler(Sampling(**dials), llama.tokenizer), theirs, logits)
    lib.llama_sampler_free(theirs)


@pytest.mark.parametrize(
    "order", [("top_k", "top_p", "temperature"), ("temperature", "top_p", "top_k")]
)
def test_order(llama, order):
    steps = {
        "top_k": lib.llama_sampler_init_top_k(30),
        "top_p": lib.llama_sampler_init_top_p(0.8, 0),
        "temperature": lib.llama_sampler_init_temp(1.6),
    }
    theirs = lib.llama_sampler_chain_init(lib.llama_sampler_chain_default_params())
    for name in order:
        lib.llama_sampler_chain_add(theirs, steps[name])
    dials = Sampling(top_k=30, top_p=0.8, temperature=1.6, samplers=order)
    for logits in random_logits(20):
        assert_same(Sampler(dials, llama.tokenizer), theirs, logits)
    lib.llama_sampler_free(theirs)


def test_logit_bias(llama):
    biases = (lib.llama_logit_bias * 2)((5, 8.0), (900, -3.0))
    theirs = lib.llama_sampler_init_logit_bias(SIZE, 2, biases)
    ours = Sampler(Sampling(logit_bias={5: 8, 900: -3}), llama.tokenizer)
    assert_same(ours, theirs, random_logits(1)[0])
    lib.llama_sampler_free(theirs)


def test_mirostat_follows_the_same_path(llama):
    theirs = lib.llama_sampler_init_mirostat_v2(1, 3.0, 0.2)
    ours = Sampler(Sampling(mirostat=2, mirostat_tau=3, mirostat_eta=0.2), llama.tokenizer)
    for logits in random_logits(60):
        drawn = assert_same(ours, theirs, logits)
        ours.draw(logits)
        ours.accept(drawn)
    lib.llama_sampler_free(theirs)


@pytest.mark.slow
@pytest.mark.parametrize("window", [12, 1000])
@pytest.mark.parametrize("kind", ["penalties", "dry"])
def test_penalties_over_a_text_that_repeats(llama, kind, window):
    tokenizer = llama.tokenizer
    size = len(tokenizer.pieces)
    if kind == "dry":
        dials = Sampling(
            dry_multiplier=0.8, dry_penalty_last_n=window, dry_sequence_breakers=BREAKERS
        )
        breakers = (ctypes.c_char_p * 3)(*(text.encode() for text in BREAKERS))
        theirs = lib.llama_sampler_init_dry(tokenizer._vocab, 0.8, 1.75, 2, window, breakers, 3)
    else:
        dials = Sampling(
            repetition_penalty=1.3,
            frequency_penalty=0.2,
            presence_penalty=0.4,
            repeat_last_n=window,
        )
        theirs = lib.llama_sampler_init_penalties(size, window, 1.3, 0.2, 0.4)
    ours, logits = Sampler(dials, tokenizer), random_logits(1, size)[0]
    text = "a b c d a b c d a b: x y z a b c d a\n" * 2 + "the s and t or u v the s and t or u"
    for token in tokenizer.encode(text, controls=False):
        ours.accept(token)
        lib.llama_sampler_accept(theirs, token)
        assert_same(ours, theirs, logits)
    lib.llama_sampler_free(theirs)
