"""Real models, through the whole engine, against transformers' own `generate`."""

import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.engines.transformers.tiny import save_tiny
from tests.support.models import NO_TEMPLATE, SMALL
from tokendial.engines import open_engine
from tokendial.engines.models.fetch import fetch_model
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import silent

QUESTIONS = ["Why is the sky blue?", "把“你好🙂”翻译成英文", "Fix this: def f(x) return x+1"]
GREEDY = {"temperature": 0, "max_tokens": 12}


def folder_of(source, data_dir):
    return fetch_model(source, EngineOptions(data_dir=data_dir), silent)


def generate(model, prompt):
    """Greedy ids, without the end token."""
    end = model.generation_config.eos_token_id
    ids = torch.tensor([prompt])
    mask = torch.ones_like(ids)
    made = model.generate(
        ids, attention_mask=mask, do_sample=False, max_new_tokens=12, pad_token_id=end
    )
    return [token for token in made[0, len(prompt) :].tolist() if token != end]


@pytest.mark.slow
def test_a_chat_gets_the_tokens_of_generate(exact_transformers, data_dir):
    folder = folder_of(SMALL, data_dir)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    for question in QUESTIONS:
        messages = [{"role": "user", "content": question}]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        reply = exact_transformers.chat(messages, **GREEDY)
        assert [id for id in reply.ids if id != tokenizer.eos_token_id] == generate(model, prompt)


@pytest.mark.slow
def test_gpt2_continues_a_batch_as_generate_continues_each(engine_options, data_dir):
    model = AutoModelForCausalLM.from_pretrained(folder_of(NO_TEMPLATE, data_dir))
    prompts = ["The capital of France is", "def add(a, b):"]
    with open_engine(f"transformers:{NO_TEMPLATE}", dtype="float32", **engine_options) as engine:
        for prompt, reply in zip(prompts, engine.generate(prompts, **GREEDY), strict=True):
            assert reply.ids == generate(model, engine.tokenizer.encode(prompt, controls=False))


@pytest.mark.parametrize("family", ["window", "mamba"])
def test_a_model_that_cannot_rewind_serves_related_prompts(
    family, tmp_path, engine_options, data_dir
):
    model = save_tiny(family, tmp_path, vocab_size=49152)
    shutil.copy(folder_of(SMALL, data_dir) / "tokenizer.json", tmp_path)
    start = "one two three, one two three, one two three, one two"
    prompts = [start, start + " three", start + " four", start]
    with open_engine(f"transformers:{tmp_path}", dtype="float32", **engine_options) as engine:
        expected = [generate(model, engine.tokenizer.encode(p, controls=False)) for p in prompts]
        assert [reply.ids for reply in engine.generate(prompts, **GREEDY)] == expected
        assert [engine.generate(prompt, **GREEDY).ids for prompt in prompts] == expected


def test_the_default_number_type_answers_sensibly(engine_options):
    with open_engine(f"transformers:{SMALL}", **engine_options) as engine:
        assert "Paris" in engine.chat("What is the capital of France?", **GREEDY).text
