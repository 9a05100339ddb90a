import json
import pickle

import pytest
from pydantic import BaseModel, Field, ValidationError

from tokendial.core.dials import DIALS, Sampling
from tokendial.core.errors import Busy, InvalidRequest
from tokendial.core.validation import validate
from tokendial.lab.presets.library import read_presets
from tokendial.ui.refusals import explain


class Form(BaseModel):
    title: str = Field(default="a", pattern=r"\S", max_length=1200)
    attachments: list[str] = Field(default=[], max_length=8)
    seeds: int = Field(default=1, ge=1, le=8)
    columns: list[Sampling] = []
    ids: list[int] = []


def raised(function, *arguments):
    with pytest.raises((InvalidRequest, ValidationError)) as caught:
        function(*arguments)
    return caught.value


@pytest.mark.parametrize(
    ("values", "sentence"),
    [
        ({"title": "  "}, "Title cannot be empty."),
        ({"title": "a" * 1201}, "Title can be at most 1,200 characters long."),
        ({"title": 1}, "Title must be text."),
        ({"attachments": ["a"] * 9}, "Attachments are limited to 8."),
        ({"seeds": 0}, "Seeds must be 1 or more."),
        ({"seeds": 9}, "Seeds must be 8 or less."),
        ({"columns": [{"top_p": 2}]}, "Top-p must be a number from 0 to 1."),
        ({"columns": [{"heat": 2}]}, "The app does not know the setting “heat”."),
        ({"ids": [1, "x"]}, "“ids.1” must be a whole number."),
        ({"ids": 1}, "“ids” has a value that the app cannot use."),
        ([], "The app cannot read what was sent."),
    ],
)
def test_a_refused_field_is_named_by_its_label(values, sentence):
    assert explain(raised(validate, Form, values)) == sentence
    assert explain(raised(Form.model_validate, values)) == sentence


@pytest.mark.parametrize(
    ("dials", "sentence"),
    [
        ({"seed": "４２"}, "Seed must be a whole number from 0 to 18,446,744,073,709,551,615."),
        (
            {"stop": 123},
            "Stop strings must be a list of up to 32 texts, each of 1 to 256 characters.",
        ),
        ({"mirostat": 1}, "Mirostat must be one of 0, 2."),
        ({"repetition_penalty": 0}, "Repetition penalty must be a number from 0.01 to 100."),
        (
            {"logit_bias": {"a": 1}},
            "Logit bias takes up to 1,024 token ids, each with a number from -100 to 100.",
        ),
        ({"temprature": 1}, "There is no dial 'temprature'. Did you mean 'temperature'?"),
    ],
)
def test_a_refused_dial_says_what_it_accepts(dials, sentence):
    assert explain(raised(Sampling.parse, dials)) == sentence


@pytest.mark.parametrize("name", DIALS)
def test_every_dial_has_a_sentence_of_its_kind(name):
    sentence = explain(raised(Sampling.parse, {name: [[]]}))
    assert sentence.startswith(f"{DIALS[name].label} ")
    assert ("on or off" in sentence) == (name == "ignore_eos")


def test_the_name_of_the_file_stays_in_front():
    data = json.dumps({"top_p": 7}).encode()
    sentence = explain(raised(read_presets, data, "mine.json"))
    assert sentence.startswith("mine.json")
    assert sentence.endswith(": Top-p must be a number from 0 to 1.")


def test_programs_keep_their_wording_and_the_fault_crosses_processes():
    error = pickle.loads(pickle.dumps(raised(Sampling.parse, {"top_p": 2})))
    assert str(error) == "top_p: Input should be less than or equal to 1, but it is 2."
    assert explain(error) == "Top-p must be a number from 0 to 1."


def test_only_our_own_errors_are_shown(caplog):
    assert explain(Busy("Wait.")) == "Wait."
    assert "/home" not in explain(OSError("/home/ada"))
    assert "/home/ada" in caplog.text
