"""Other programs' settings, read as presets."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokendial.core import InvalidRequest, Sampling
from tokendial.core.dials import DIALS
from tokendial.lab.presets import sources
from tokendial.lab.presets.library import ORDER, read_presets
from tokendial.lab.presets.targets import TARGETS

RICH = Sampling(
    temperature=0.6,
    top_k=20,
    min_p=0.02,
    typical_p=0.9,
    repetition_penalty=1.1,
    presence_penalty=0.5,
    repeat_last_n=128,
    max_tokens=64,
    seed=7,
    stop=["END"],
    logit_bias={5: -2.5},
    banned_words=["delve"],
)


def read(text, name="theirs.json"):
    notes = []
    text = text if isinstance(text, str) else json.dumps(text)
    [dials] = read_presets(text.encode(), name, notes.append).values()
    return dials.active(), notes


@pytest.mark.parametrize("dials", [RICH, Sampling(temperature=0)], ids=["rich", "greedy"])
@pytest.mark.parametrize("target", TARGETS)
def test_what_we_write_for_another_program_reads_back(target, dials):
    copy = TARGETS[target](dials)
    found, notes = read(copy.text)
    assert found == {name: v for name, v in dials.active().items() if name not in copy.lacks}
    assert set(notes) <= {ORDER}


def test_transformers_settings_say_that_the_order_differs():
    config = {"do_sample": True, "temperature": 0.5, "top_p": 0.8, "eos_token_id": [1, 2]}
    assert read(config) == ({"temperature": 0.5, "top_p": 0.8}, [ORDER])
    assert read(config | {"top_p": 1, "num_beams": 1}) == ({"temperature": 0.5}, [])


def test_sillytaverns_words_and_its_meaning_of_zero():
    preset = {
        **{"temp": 0.9, "rep_pen": 1.2, "rep_pen_range": 0, "nsigma": 1.5, "genamt": 300},
        **{"dynatemp": True, "min_temp": 0.5, "max_temp": 2, "temperature_last": True},
        **{"dry_multiplier": 0.8, "dry_penalty_last_n": 0, "dry_sequence_breakers": '["\\n"]'},
        **{"samplers": ["top_k", "tfs_z", "typ_p", "typical_p", "temperature"], "tfs": 1},
        **{"top_a": 0.2, "skew": 0, "mirostat_mode": 1, "logit_bias": [{"text": "a", "value": 1}]},
    }
    assert read(preset) == (
        {
            **{"temperature": 1.25, "dynatemp_range": 0.75, "top_n_sigma": 1.5, "max_tokens": 300},
            **{"repetition_penalty": 1.2, "dry_multiplier": 0.8, "dry_sequence_breakers": ("\n",)},
            "samplers": ("top_k", "typ_p", "temperature"),
        },
        ["These settings have no dial here, and were left out: top_a, mirostat_mode, logit_bias."],
    )


def test_yaml_may_put_temperature_first():
    text = "Temperature: 0.7  # calm\r\ntop_p: 0.9\r\ntemperature_last: false\r\n"
    dials, notes = read(text, "Calm.YAML")
    assert dials["samplers"].index("temperature") < dials["samplers"].index("top_k")
    assert (dials["temperature"], dials["top_p"], notes) == (0.7, 0.9, [])


def test_ollamas_endless_reply_is_no_limit():
    dials, notes = read({"options": {"num_predict": -1, "top_k": 3, "num_ctx": 8192}})
    assert dials == {"top_k": 3}
    assert notes[0].endswith(": num_ctx.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("top_k: 1\ntop_p: [", "not valid YAML, at line 2"),
        ("a: &a [1]\nstop: *a", "alias"),
        ("top_k: !!python/name:os.getcwd", "not valid YAML"),
        ("top_k: 2001-02-30", "not valid YAML"),
        ("[" * 2000, "over 100 brackets"),
        ("- " * 2000, "not valid YAML"),
        ("#" * 20_000, "over 16 KB"),
        ("rep_pen: high", "repetition_penalty"),
    ],
    ids=lambda value: value[:20],
)
def test_wrong_yaml_says_why(text, message):
    with pytest.raises(InvalidRequest, match=rf"p\.yaml.*{message}"):
        read(text, "p.yaml")


NAMES = [*DIALS, *sources._OURS, "options", "do_sample", "dynatemp", "min_temp", "max_temp"]
SIMPLE = st.sampled_from([None, True, False, -1, 0, 1, 0.5, 10**400, "", '["', "[1]", "top_k"])
VALUES = st.recursive(SIMPLE, lambda v: st.lists(v, max_size=2) | st.dictionaries(st.just("a"), v))


@given(st.dictionaries(st.sampled_from(NAMES), VALUES, max_size=3))
def test_any_settings_are_read_or_refused_by_name(values):
    try:
        dials, _ = read(values)
    except InvalidRequest as refusal:
        assert "theirs.json" in str(refusal)
    else:
        assert dials.keys() <= DIALS.keys()
