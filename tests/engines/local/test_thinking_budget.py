"""The real model, given templates that open a thought. It was never taught to close one."""

import json

import pytest

from tests.support.models import SMALL
from tests.support.prompts import CHATML
from tokendial.core import InvalidRequest
from tokendial.engines import open_engine

QUESTION = "Why is the sky blue?"
DIALS = {"temperature": 0, "max_tokens": 40, "ignore_eos": True}


@pytest.fixture(
    scope="module", params=["llama.cpp", pytest.param("transformers", marks=pytest.mark.slow)]
)
def thinker(request, tmp_path_factory, engine_options):
    (template := tmp_path_factory.mktemp("thinker") / "t.jinja").write_text(CHATML + "<think>\n\n")
    spec = f"{request.param}:{SMALL}"
    with open_engine(spec, prompt_format=str(template), **engine_options) as engine:
        yield engine


@pytest.mark.parametrize("budget", [0, 6])
def test_the_thought_is_closed_at_its_budget_and_the_model_answers(thinker, budget):
    reply = thinker.chat(QUESTION, thinking_budget=budget, **DIALS)
    assert thinker.tokenizer.decode(reply.ids[budget:]).startswith("\n</think>\n\n")
    assert reply.reasoning == thinker.tokenizer.decode(reply.ids[:budget]).strip()
    assert reply.text
    assert [notice.code for notice in reply.notices] == ["thinking_budget"]


def test_a_branch_has_spent_what_it_replays(thinker):
    first = thinker.chat(QUESTION, thinking_budget=6, **DIALS)
    branch = thinker.chat(QUESTION, thinking_budget=6, reply_start=first.ids[:4], **DIALS)
    assert thinker.tokenizer.decode(branch.ids[6:]).startswith("\n</think>")


def test_a_schema_holds_after_a_thought_that_was_cut_off(thinker):
    reply = thinker.chat(
        QUESTION, thinking_budget=5, json_schema={"type": "boolean"}, temperature=0
    )
    assert reply.reasoning
    assert json.loads(reply.text) in (True, False)


def test_words_to_start_with_are_the_answer(thinker):
    reply = thinker.chat(QUESTION, reply_start="Because", temperature=0, max_tokens=2)
    assert (reply.reasoning, reply.text[:7]) == ("", "Because")


@pytest.mark.parametrize("budget", [-1, 1.5, "9"])
def test_a_budget_is_a_whole_number(llama, budget):
    with pytest.raises(InvalidRequest, match="thinking_budget"):
        llama.chat(QUESTION, thinking_budget=budget)
