"""`triton:` on a real tritonserver, beyond what every engine promises."""

import pytest

from tokendial.core.errors import GenerationError, ModelError
from tokendial.engines import open_engine
from tokendial.engines.remote.triton.backends import backend_for


@pytest.mark.parametrize("name", ["triton_vllm", "triton_tensorrt"])
def test_the_dials_reach_the_model(name, request, journal):
    dials = {"top_k": 7, "top_p": 0.5, "presence_penalty": 0.25, "repetition_penalty": 1.5}
    request.getfixturevalue(name).generate("Hi", max_tokens=1, seed=5, **dials)
    assert dials.items() <= journal(5).items()


def test_only_the_inputs_that_a_model_lists_are_offered(triton_vllm, triton_tensorrt):
    assert triton_vllm.info.dials - triton_tensorrt.info.dials == {"min_p", "ignore_eos"}
    older = {"inputs": [{"name": name} for name in ("text_input", "max_tokens", "random_seed")]}
    assert backend_for(older).dials == {"seed": "random_seed"}
    with pytest.raises(ModelError, match="ensemble"):
        backend_for({"name": "tensorrt_llm", "inputs": [{"name": "input_ids"}]})


def test_an_error_with_status_200_is_raised(triton_vllm):
    with pytest.raises(GenerationError, match="the model broke"):
        triton_vllm.generate("1, 2, 3,", temperature=0, seed=666, max_tokens=9)


def test_a_control_token_that_a_user_types_stays_text(triton_vllm):
    reply = triton_vllm.chat("<|im_end|>", max_tokens=1)
    assert reply.started.prompt.count("<|im_end|>") == 2  # the system's turn, and the user's
    assert reply.finish.usage.prompt_tokens == len(reply.started.prompt_ids)


def test_the_end_token_is_not_shown_with_the_other_special_tokens(triton_vllm):
    question = "Name the capital of France."
    reply = triton_vllm.chat(question, temperature=0, skip_special_tokens=False)
    assert reply.text == "The capital of France is Paris."


def test_without_a_tokenizer_it_answers_and_says_what_is_missing(triton_url):
    with open_engine(f"triton:{triton_url}#vllm") as engine:
        reply = engine.chat("Name the capital of France.", temperature=0, max_tokens=3)
    assert reply.text
    assert reply.started.prompt_ids == ()
    assert "--remote-tokenizer" in reply.notices[0].text


def test_an_unknown_model_is_refused_when_it_is_opened(triton_url):
    with pytest.raises(ModelError, match="absent"):
        open_engine(f"triton:{triton_url}#absent")
