"""Real lagent agents, on the 135M model."""

import asyncio
import importlib
import sys

import pytest

from tests.engines.peers.programs import packages_of
from tokendial.core.errors import GenerationTimeout, InvalidRequest
from tokendial.engines.lagent import AsyncLagentModel, LagentModel, Status

QUESTION = "Name the capital of France."
ANSWER = "The capital of France is Paris."
DIALOGUE = [{"role": "user", "content": QUESTION}]
COUNTING = "1, 2, 3, 4, 5,"


@pytest.fixture(scope="module")
def lagent():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(packages_of("lagent"))])
        importlib.import_module("lagent.agents")
        yield sys.modules["lagent"]


@pytest.fixture
def model(llama):
    return LagentModel(llama, temperature=0, max_new_tokens=20)


def test_an_agent_completes_a_turn_and_remembers_it(lagent, llama):
    agent = lagent.agents.Agent({"type": LagentModel, "path": llama, "do_sample": False})
    assert agent(QUESTION).content == ANSWER
    assert "Rome" in agent("And of Italy?", max_new_tokens=12).content


def test_asynchronous_and_streaming_agents_complete_a_turn(lagent, model, llama):
    twin = AsyncLagentModel(llama, temperature=0)

    async def turns():
        whole = await lagent.agents.AsyncAgent(twin)(QUESTION)
        return whole, [m async for m in lagent.agents.AsyncStreamingAgent(twin)(QUESTION)]

    whole, streamed = asyncio.run(turns())
    assert whole.content == ANSWER
    for messages in (streamed, list(lagent.agents.StreamingAgent(model)(QUESTION))):
        assert (messages[0].content, messages[-1].content) == ("The", ANSWER)


def test_a_meta_template_writes_the_prompt(lagent, llama):
    template = [
        {"role": "user", "begin": "1, 2, ", "end": ", "},
        {"role": "assistant", "begin": "5,", "end": "\n"},
    ]
    model = LagentModel(llama, template, temperature=0, stop_words=[", 8"])
    assert lagent.agents.Agent(model)("3, 4").content == " 6, 7"


def test_the_statuses_are_lagents(lagent):
    assert {s.name: s for s in lagent.schema.ModelStatusCode} == Status.__members__


def test_stream_chat_gives_the_text_so_far_and_at_last_the_count(model):
    *growing, last = model.stream_chat(DIALOGUE, session_id=3, sequence_end=True, stream=True)
    assert growing[:2] == [(1, "The", None), (1, "The capital", None)]
    assert last == (0, ANSWER, 8)


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ({"sequence_start": False}, Status.SESSION_INVALID_ARG, "whole conversation"),
        ({"top_p": 7}, Status.SESSION_INVALID_ARG, "top_p"),
        ({"inputs": [{"role": "user", "content": "a " * 2000}]}, -3, "context"),
        ({"timeout": 0.01, "ignore_eos": True, "max_new_tokens": 900}, -1, "did not finish"),
    ],
)
def test_a_failure_is_the_last_status(model, options, status, cause):
    *_, (code, text, count) = model.stream_chat(**{"inputs": DIALOGUE} | options)
    assert (code, count) == (status, None)
    assert cause in text


def test_generate_takes_one_prompt_or_a_batch(model):
    assert model.generate(COUNTING, stop_words=",") == " 6"
    assert model.generate([COUNTING, "a, b, c, d, e,"], max_new_tokens=2) == [" 6", " f,"]
    assert model.generate(QUESTION, do_preprocess=True) == ANSWER
    assert model.chat([DIALOGUE, DIALOGUE], max_new_tokens=1) == ["The", "The"]
    result = model.generate(COUNTING, max_new_tokens=2, return_dict=True)
    expected = {"text": " 6", "input_token_len": 14, "finish_reason": "length"}
    assert expected.items() <= result.items()
    assert result["generate_token_len"] == len(result["token_ids"]) == 2


def test_generate_raises_what_stream_chat_reports(model):
    with pytest.raises(InvalidRequest, match="sequence_start"):
        model.generate(COUNTING, sequence_start=False)
    with pytest.raises(GenerationTimeout):
        model.generate(COUNTING, timeout=0.01, max_new_tokens=900)


def test_it_runs_on_a_remote_engine(lagent, openai_llama_server):
    assert (
        lagent.agents.Agent(LagentModel(openai_llama_server, top_k=1))(QUESTION).content == ANSWER
    )
