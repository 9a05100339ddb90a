import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tests.support.toy_backend import END, Bytes
from tokendial.core import GenerationError, Sampling
from tokendial.core.sampling.candidates import largest
from tokendial.core.sampling.history import History
from tokendial.core.sampling.noise import Noise
from tokendial.core.sampling.sampler import Sampler

CHANCES = np.array([0.4, 0.25, 0.15, 0.1, 0.06, 0.03, 0.01])
LOGITS = np.log(CHANCES).astype(np.float32)


def sampler(prompt=(), reply=(), **dials):
    made = Sampler(Sampling(**dials), Bytes(), prompt=prompt, end_ids=[END])
    for token in reply:
        made.accept(token)
    return made


def final_logits(made, logits):
    *_, (_, candidates) = made.explain(np.array(logits, np.float32))
    return candidates.logits


@pytest.mark.parametrize(
    ("dials", "weights"),
    [
        ({}, CHANCES),
        ({"temperature": 0.5}, CHANCES**2),
        ({"top_k": 3}, CHANCES[:3]),
        ({"top_p": 0.85}, CHANCES[:4]),
        ({"min_p": 0.3}, CHANCES[:3]),
        ({"top_p": 0.7, "temperature": 2}, CHANCES[:3] ** 0.5),
        (
            {"top_p": 0.7, "temperature": 2, "samplers": ["temperature", "top_p"]},
            CHANCES[:4] ** 0.5,
        ),
        ({"logit_bias": {6: float(np.log(10))}}, CHANCES * [1, 1, 1, 1, 1, 1, 10]),
        (
            {"xtc_probability": 0.5, "xtc_threshold": 0.2},
            CHANCES + np.append(0, CHANCES[1:]) / 0.6,
        ),
    ],
)
def test_draws_match_the_exact_probabilities(dials, weights):
    made, draws = sampler(seed=11, **dials), []
    for _ in range(6000):
        draws.append(made.draw(LOGITS))
        made.accept(draws[-1])
    counts = np.bincount(draws)
    assert len(counts) == len(weights)
    assert stats.chisquare(counts, weights / weights.sum() * len(draws)).pvalue > 0.001


def test_a_long_tail_of_rare_tokens_gets_its_share_across_seeds():
    logits = np.full(20_000, np.log(0.5 / 19_999), np.float32)
    logits[7] = np.log(0.5)
    draws = np.array([sampler(seed=seed).draw(logits) for seed in range(2000)])
    assert stats.binomtest(int((draws == 7).sum()), len(draws), 0.5).pvalue > 0.001
    assert stats.kstest(draws[draws != 7] / len(logits), "uniform").pvalue > 0.001


def test_noise_is_gumbel_and_new_for_each_part_of_its_key():
    ids = np.arange(50_000)
    keys = [(1, 0, 0, 0), (2, 0, 0, 0), (1, 1, 0, 0), (1, 0, 1, 0), (1, 0, 0, 1)]
    rows = np.array([Noise(*key[:3]).gumbel(key[3], ids) for key in keys])
    assert stats.kstest(rows[0], "gumbel_r").pvalue > 0.001
    assert np.abs(np.corrcoef([*rows, np.roll(rows[0], 1)]) - np.eye(6)).max() < 0.02


def test_removing_tokens_that_would_not_have_won_changes_nothing():
    for seed in range(200):
        free = sampler(seed=seed).draw(LOGITS)
        assert free >= 4 or sampler(seed=seed, top_k=4).draw(LOGITS) == free


def test_presence_and_frequency_count_the_reply_and_repetition_the_prompt_too():
    made = sampler([0], [1, 1, 2], repetition_penalty=2, presence_penalty=1, frequency_penalty=0.5)
    assert final_logits(made, [4, 4, -4, 4]).tolist() == [2, 0, -9.5, 4]


def test_the_ngram_penalty_grows_with_the_repeat():
    made = sampler([0, 1, 2, 3, 0, 1], repetition_penalty=1.5, ngram_penalty=2)
    expected = [24 / 3, 24 / 3, 24 / (1.5 * 2**3), -24 * 3, 24]
    assert final_logits(made, [24, 24, 24, -24, 24]) == pytest.approx(expected)


@given(st.lists(st.integers(0, 2), max_size=12), st.lists(st.integers(0, 2), max_size=12))
def test_repeat_lengths_follow_their_definition(prompt, reply):
    history, text = History(prompt), prompt + reply
    history.repeats(0)
    for token in reply:
        history.append(token)
    expected = {}
    for at, token in enumerate(text):
        longest = max(n for n in range(at + 1) if text[at - n : at] == text[len(text) - n :])
        expected[token] = max(expected.get(token, 0), longest)
    assert dict(zip(*history.repeats(0), strict=True)) == expected


@given(st.integers(1, 3000), st.integers(1, 400), st.integers(0, 99))
def test_largest_agrees_with_a_full_sort(size, count, seed):
    values = np.random.default_rng(seed).integers(0, 500, size).astype(np.float32)
    assert largest(values, count).tolist() == np.argsort(-values, kind="stable")[:count].tolist()


def extreme(*values):
    return st.sampled_from(values)


@given(
    st.fixed_dictionaries(
        {},
        optional={
            "temperature": extreme(0, 1e-30, 1e-6, 100),
            "top_k": extreme(1, 2**31 - 1),
            "top_p": extreme(0, 1e-30, 0.999999999),
            "min_p": extreme(1e-300, 1),
            "typical_p": extreme(0, 0.999999999),
            "top_n_sigma": extreme(1e-30, 100),
            "xtc_probability": extreme(1),
            "xtc_threshold": extreme(0, 0.5, 1),
            "repetition_penalty": extreme(0.01, 100),
            "ngram_penalty": extreme(0.01, 100),
            "frequency_penalty": extreme(-100, 100),
            "repeat_last_n": extreme(0, 1),
            "dry_multiplier": extreme(100),
            "dry_base": extreme(1, 100),
            "dry_allowed_length": extreme(0, 2**31 - 1),
            "dynatemp_range": extreme(1e-30, 100),
            "dynatemp_exponent": extreme(0, 100),
            "mirostat": extreme(2),
            "mirostat_tau": extreme(0, 100),
            "ignore_eos": extreme(True),
            "samplers": st.permutations(Sampling().samplers),
        },
    )
)
def test_any_valid_dials_draw_a_possible_token(dials):
    made = sampler([1, 2] * 40, seed=0, **dials)
    logits = np.random.default_rng(0).normal(0, 20, 257).astype(np.float32)
    logits[100:200] = -np.inf
    for _ in range(3):
        token = made.draw(logits)
        assert np.isfinite(logits[token])
        made.accept(token)


def test_banning_everything_says_which_dial_did():
    logits = np.full(257, -np.inf, np.float32)
    logits[END] = 0
    with pytest.raises(GenerationError, match="ignore_eos"):
        sampler(ignore_eos=True).draw(logits)


@pytest.mark.parametrize(
    ("word", "said", "piece", "banned"),
    [
        ("cat", "a", " cat", True),
        ("cat", "a", " Cat", True),
        ("cat", "a c", "at", True),
        ("cat", "a", " category", False),
        ("cat", "bob", "cat", False),
        ("ice cream", "an ice", " cream", True),
        ("ice cream", "nice", " cream", False),
        ("你好", "说你", "好", True),
    ],
)
def test_a_banned_word_cannot_be_completed(llama, word, said, piece, banned):
    tokenizer = llama.tokenizer
    *before, last = tokenizer.encode(said, controls=False) + tokenizer.encode(piece, controls=False)
    made = Sampler(Sampling(banned_words=[word]), tokenizer)
    for token in before:
        made.accept(token)
    assert (final_logits(made, np.zeros(len(tokenizer.pieces)))[last] == -np.inf) == banned
