import math

import pytest

from tests.lab.recording import ids_of, lens_on, record
from tokendial.core import InvalidRequest, Sampling
from tokendial.lab import lens as lens_module
from tokendial.lab.lens import WINDOW_BYTES, Replay
from tokendial.lab.trace import branch

DIALS = {"temperature": 0.7, "top_p": 0.9, "seed": 5, "max_tokens": 20}


@pytest.fixture(scope="module")
def poem(exact_llama):
    return record(exact_llama, **DIALS)


@pytest.fixture(scope="module")
def lens(exact_llama, poem):
    return lens_on(exact_llama, poem)


@pytest.mark.parametrize(
    "change",
    [
        {"temperature": 1.1},
        {"temperature": 0},
        {"top_k": 2},
        {"top_p": 1, "min_p": 0.3},
        {"repetition_penalty": 1.5},
        {"presence_penalty": -2},
        {"xtc_probability": 0.4},
        {"mirostat": 2, "mirostat_tau": 1.5},
        {"seed": 6},
    ],
    ids=str,
)
def test_the_predicted_first_change_is_what_regenerating_gives(exact_llama, poem, lens, change):
    predicted = lens.look(0, Sampling(**DIALS | change)).change
    again = record(exact_llama, **DIALS | change | {"max_tokens": predicted.index + 1})
    assert ids_of(again) == [*ids_of(poem)[: predicted.index], predicted.id]
    assert predicted.id != ids_of(poem)[predicted.index]


def test_no_predicted_change_means_the_same_reply(exact_llama, poem, lens):
    nudged = DIALS | {"temperature": 0.701}
    assert lens.look(0, Sampling(**nudged)).change is None
    assert ids_of(record(exact_llama, **nudged)) == ids_of(poem)


def test_dials_without_a_seed_keep_the_replys(lens):
    assert lens.look(3, Sampling(temperature=0.7, top_p=0.9)).change is None


def test_a_quantised_models_bars_show_the_odds_that_it_drew_from(llama):
    trace = record(llama, **DIALS)
    lens = lens_on(llama, trace)
    for index, step in enumerate(trace["tokens"]):
        best, second, *_ = lens.look(index, Sampling()).bars
        gap = step["top"][0][2] - step["top"][1][2]
        assert best.model / second.model == pytest.approx(math.exp(gap), rel=1e-3)


def test_rounding_in_a_quantised_model_is_not_reported_as_a_change(llama):
    dials = {"temperature": 1.5, "seed": 1, "max_tokens": 16}
    lens = lens_on(llama, record(llama, **dials))
    lens.logits[5, 1000] = 100  # as if scoring had tipped a near tie
    assert lens.look(0, Sampling(**dials)).change is None


def test_each_removed_candidate_names_the_first_dial_that_cut_it(lens):
    best, second, *_ = lens.look(0, Sampling()).bars
    view = lens.look(0, Sampling(banned_words=[best.label], top_k=4, temperature=0))
    assert [bar.removed_by for bar in view.bars[:7]] == [
        "banned_words",
        None,
        *["temperature"] * 3,
        *["top_k"] * 2,
    ]
    assert [(bar.id, bar.sampled) for bar in view.bars if bar.sampled] == [(second.id, 1)]
    assert view.kept == 1


def test_a_token_that_a_dial_brings_forward_gets_a_bar(exact_llama, lens):
    end = min(exact_llama.info.end_ids)
    view = lens.look(2, Sampling(logit_bias={end: 100}))
    assert (view.bars[-1].id, view.bars[-1].end) == (end, True)
    assert view.end[0] < 0.01 < 0.99 < view.end[1]
    assert (view.change.index, view.change.end) == (0, True)


def test_a_token_that_someone_chose_is_never_predicted_to_change(exact_llama, poem):
    start = branch(poem, 2, " zebra", exact_llama.tokenizer)
    child = record(exact_llama, parent=poem, reply_start=start, **DIALS | {"max_tokens": 3})
    assert lens_on(exact_llama, child).look(2, Sampling(**DIALS | {"top_k": 400})).change is None


def test_on_a_branch_with_other_dials_the_inherited_tokens_can_change(exact_llama, poem, lens):
    cold = DIALS | {"temperature": 0, "max_tokens": 2}
    expected = lens.look(0, Sampling(**cold)).change
    start = branch(poem, expected.index + 3, None, exact_llama.tokenizer)
    child = record(exact_llama, parent=poem, reply_start=start, **cold)
    assert lens_on(exact_llama, child).look(0, Sampling(**cold)).change == expected


@pytest.mark.parametrize("choice", [None, " zebra"])
def test_after_a_branch_mirostat_is_not_predicted(exact_llama, choice):
    dials = {"mirostat": 2, "seed": 5, "max_tokens": 6}
    parent = record(exact_llama, **dials)
    start = branch(parent, 3, choice, exact_llama.tokenizer)
    child = record(exact_llama, parent=parent, reply_start=start, **dials)
    assert lens_on(exact_llama, parent).look(0, Sampling(**dials)).predicts
    lens = lens_on(exact_llama, child)
    assert not lens.look(0, Sampling(**dials)).predicts
    assert lens.look(0, Sampling(temperature=0)).predicts


def test_mirostat_is_predicted_after_a_reply_start_but_in_no_later_window(exact_llama, monkeypatch):
    monkeypatch.setattr(lens_module, "WINDOW_TOKENS", 8)
    trace = record(exact_llama, reply_start="Oh", **DIALS | {"max_tokens": 10})
    dials = DIALS | {"mirostat": 2, "temperature": 1.5}
    change = lens_on(exact_llama, trace).look(1, Sampling(**dials)).change
    again = record(exact_llama, reply_start="Oh", **dials | {"max_tokens": change.index})
    assert ids_of(again) == [*ids_of(trace)[: change.index], change.id]
    assert not lens_on(exact_llama, trace, 9).look(9, Sampling(**dials)).predicts


def test_predictions_stop_at_the_windows_edges(exact_llama, poem, monkeypatch):
    monkeypatch.setattr(lens_module, "WINDOW_TOKENS", 8)
    hot = DIALS | {"temperature": 3, "top_p": 1, "frequency_penalty": 1}
    view = lens_on(exact_llama, poem, 11).look(11, Sampling(**hot))
    assert view.window == (8, 16)
    hot["max_tokens"] = view.change.index - 7
    again = record(exact_llama, reply_start=ids_of(poem)[:8], **hot)
    assert ids_of(again) == [*ids_of(poem)[: view.change.index], view.change.id]


@pytest.mark.parametrize(("vocabulary", "tokens"), [(49_152, 128), (151_936, 55), (262_144, 32)])
def test_a_window_is_bounded_in_bytes(vocabulary, tokens):
    window = Replay(model="", prompt_ids=[1], ids=range(4000)).window(1000, vocabulary)
    assert 1000 in window
    assert len(window) == tokens <= WINDOW_BYTES // (4 * vocabulary)


@pytest.mark.parametrize("index", [-1, 0, 3])
def test_there_is_no_window_where_the_model_predicted_nothing(index):
    with pytest.raises(InvalidRequest, match="no prediction"):
        Replay(model="", prompt_ids=[], ids=[1, 2, 3]).window(index, 100)
