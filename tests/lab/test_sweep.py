import csv
import io
import json

import pytest

from tokendial.core import Finish, GenerationError, InvalidRequest, Sampling, Started, Token
from tokendial.lab import export
from tokendial.lab.sweep import RECIPES, Axis, Sweep


def plan(axes, prompts=("Hi",), seeds=1, **dials):
    parsed = [Axis.parse(*axis) for axis in axes.items()]
    return Sweep(parsed, prompts, Sampling(**dials), seeds=seeds, limit=32)


def say(run, text, reason="stop", logprob=-1.0):
    for character in text:
        run.add(Token(character, logprob=logprob))
    if reason:
        run.add(Finish(reason))


def test_every_setting_meets_every_prompt_with_the_same_seeds():
    sweep = plan({"top_k": "1; 5，5", "min_p": "0 .5"}, ["a", "b"], 2, seed=7, top_p=0.9)
    asked = [
        (
            r.messages[0].content,
            r.sampling.seed,
            r.sampling.top_k,
            r.sampling.min_p,
            r.sampling.top_p,
        )
        for r in sweep.requests(logprobs=True, seeded=True)
    ]
    assert asked == [
        (p, s, k, m, 0.9) for p in "ab" for s in (7, 8) for k in (1, 5) for m in (0, 0.5)
    ]


def test_the_baseline_is_the_dials_own_setting_or_else_the_first():
    assert plan({"temperature": "0, 0.7, 1"}, temperature=0.7).baseline == 1
    assert plan({"temperature": "0, 0.7, 1"}, temperature=0.8).baseline == 0


@pytest.mark.parametrize("recipe", RECIPES.values())
def test_a_recipe_fills_one_batch(recipe):
    assert len(plan(recipe).runs) == 8


@pytest.mark.parametrize(
    ("axes", "more", "message"),
    [
        ({"temprature": "1"}, {}, "Did you mean 'temperature'"),
        ({"top_p": "0.5, 2"}, {}, "less than or equal to 1"),
        ({"top_k": "1.5"}, {}, "integer"),
        ({"top_p": "nan"}, {}, "finite"),
        ({"top_p": "high"}, {}, "valid number"),
        ({"top_p": " , "}, {}, "1 to 16 values"),
        ({"stop": "a, b"}, {}, "cannot be swept"),
        ({"dry_base": "1, 2"}, {}, "while dry_multiplier is off"),
        ({"top_p": "1", "top_k": "1", "min_p": "1"}, {}, "one dial, or two"),
        ({"top_p": "1"}, {"prompts": []}, "no prompt"),
        ({"top_p": "1"}, {"seeds": 0}, "between 1 and 16"),
        ({"top_k": "1 2 3"}, {"seeds": 11}, "33 replies, and the limit is 32"),
    ],
)
def test_a_sweep_that_cannot_run_says_why(axes, more, message):
    with pytest.raises(InvalidRequest, match=message):
        plan(axes, **more)


def test_a_reply_has_not_left_a_baseline_that_is_merely_behind_or_ahead():
    sweep = plan({"top_k": "1 2 3 4"})
    for run, text in zip(sweep.runs, ["abc", "abcde", "a", "abX"], strict=True):
        say(run, text, None)
    assert [sweep.leaves(at) for at in range(4)] == [None, None, None, 2]
    for run in sweep.runs:
        run.add(Finish("stop"))
    assert [sweep.leaves(at) for at in range(4)] == [None, 3, 1, 2]


@pytest.mark.parametrize(
    ("baseline", "other", "same"),
    [
        (("abc", "stop"), ("abc", "length"), True),
        (("abc", "stop"), ("ab", "cancelled"), False),
        (("ab", "cancelled"), ("abc", "stop"), False),
        (("ab", "cancelled"), ("ab", "cancelled"), False),
        (("", None), ("abc", "stop"), False),
    ],
)
def test_only_whole_replies_are_the_same_as_their_baseline(baseline, other, same):
    sweep = plan({"top_k": "1 2"})
    say(sweep.runs[0], *baseline)
    say(sweep.runs[1], *other)
    assert (sweep.leaves(1), sweep.same(1)) == (None, same)


def test_values_may_be_typed_in_full_width():
    assert Axis.parse("top_p", "０．５，１").values == (0.5, 1)


def test_an_export_names_the_reply_start_and_no_seed_that_was_ignored():
    shape = {"reply_start": "Oh", "json_schema": None}
    sweep = Sweep([Axis.parse("top_k", "1")], ["Hi"], Sampling(), shape=shape, limit=1)
    [request] = sweep.requests(logprobs=False, seeded=False)
    sweep.runs[0].add(Started(sampling=request.sampling))
    exported = json.loads(export.to_json(sweep, "m"))
    assert request.reply_start == exported["reply_start"] == "Oh"
    assert exported["replies"][0]["seed"] is None


def test_a_summary_counts_whole_replies_and_points_at_the_worst():
    sweep = plan({"top_k": "1"}, "abcde")
    say(sweep.runs[0], "fine", logprob=-2)
    say(sweep.runs[1], "x" * 12, "length")
    say(sweep.runs[2], "y" * 20, "length")
    say(sweep.runs[3], "z" * 40, "cancelled")
    sweep.runs[4].add(GenerationError("It broke."))
    summary = sweep.summary(0)
    assert (summary.replies, summary.looped, summary.hit_limit, summary.worst) == (3, 2, 2, 2)
    assert (summary.length, summary.logprob) == (12, pytest.approx(-40 / 36))


def test_the_cure_is_the_likeliest_setting_among_those_that_loop_least():
    sweep = plan({"repetition_penalty": "1, 1.5, 1.1"})
    say(sweep.runs[0], "x" * 20, logprob=-0.1)
    say(sweep.runs[1], "odd", logprob=-3)
    assert sweep.cure() is None
    say(sweep.runs[2], "good", logprob=-1)
    assert sweep.cure() == 2


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\n =1", "＝1"])
def test_no_cell_of_the_csv_is_a_formula(text):
    sweep = plan({"presence_penalty": "-1"}, [text])
    say(sweep.runs[0], text)
    [row] = csv.DictReader(io.StringIO(export.to_csv(sweep).removeprefix("\ufeff"), newline=""))
    assert (row["prompt"], row["reply"]) == ("'" + text, "'" + text)
    assert (row["presence_penalty"], row["logprob"]) == ("-1.0", "-1.0")
    assert json.loads(export.to_json(sweep, "m"))["replies"][0]["reply"] == text
