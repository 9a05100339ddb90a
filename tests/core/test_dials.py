import pytest

from tokendial.core import InvalidRequest, Sampling
from tokendial.core.dials import DIALS


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"top_p": 1.5}, "top_p: Input should be less than or equal to 1, but it is 1.5"),
        ({"temperature": float("nan")}, "temperature: Input should be a finite number"),
        ({"seed": 2**64}, "seed: Input should be less than"),
        ({"stop": ["ok", "\ud800"]}, "stop: "),
        ({"temprature": 1}, "Did you mean 'temperature'"),
    ],
)
def test_a_bad_value_is_named(values, message):
    with pytest.raises(InvalidRequest, match=message):
        Sampling.parse(values)


def test_other_servers_spellings_of_off_are_understood():
    dials = Sampling.parse({"top_k": -1, "seed": -1, "stop": "", "min_p": None})
    assert dials.active() == {}


def test_a_neutral_value_that_was_given_overrides_the_models_advice():
    merged = Sampling(top_k=0).over(Sampling(top_k=20, temperature=0.6))
    assert merged.active() == {"temperature": 0.6}


def test_a_dial_whose_switch_is_off_is_not_active():
    assert Sampling(dry_base=3).active() == {}
    assert Sampling(dry_base=3, dry_multiplier=1).active() == {"dry_base": 3, "dry_multiplier": 1}


@pytest.mark.parametrize("name", [name for name, dial in DIALS.items() if dial.slider])
def test_both_ends_of_a_slider_are_valid(name):
    for end in DIALS[name].slider[:2]:
        assert getattr(Sampling.parse({name: end}), name) == end
