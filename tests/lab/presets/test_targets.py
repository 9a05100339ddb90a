import json

import pytest

from tokendial.core import Sampling
from tokendial.lab.presets import targets
from tokendial.lab.presets.library import BUILT_IN
from tokendial.lab.presets.targets import TARGETS

RICH = Sampling(
    temperature=0.7,
    top_p=0.9,
    repetition_penalty=1.1,
    dry_multiplier=0.8,
    max_tokens=50,
    stop=['"\n'],
    banned_words=["delve"],
    logit_bias={5: -2},
)
COMMON = {"temperature": 0.7, "top_p": 0.9, "min_p": 0}


def test_vllm():
    copy = TARGETS["vLLM"](RICH)
    assert json.loads(copy.text) == COMMON | {
        "top_k": -1,
        "repetition_penalty": 1.1,
        "max_tokens": 50,
        "stop": ['"\n'],
        "bad_words": ["delve"],
        "logit_bias": {"5": -2},
    }
    assert (copy.lacks, copy.notes) == (["dry_multiplier"], [targets.ORDER, targets.BAD_WORDS])


def test_ollama():
    copy = TARGETS["Ollama"](RICH)
    assert json.loads(copy.text)["options"] == COMMON | {
        "top_k": 0,
        "repeat_penalty": 1.1,
        "repeat_last_n": -1,
        "num_predict": 50,
        "stop": ['"\n'],
    }
    assert copy.lacks == ["dry_multiplier", "logit_bias", "banned_words"]


def test_llama_server():
    copy = TARGETS["llama-server"](RICH)
    assert json.loads(copy.text) == COMMON | {
        "top_k": 0,
        "repeat_penalty": 1.1,
        "repeat_last_n": 4096,
        "dry_multiplier": 0.8,
        "dry_penalty_last_n": 4096,
        "max_tokens": 50,
        "stop": ['"\n'],
        "logit_bias": {"5": -2},
    }
    assert (copy.lacks, copy.notes) == (["banned_words"], [targets.WINDOW])


@pytest.mark.parametrize("dials", [RICH, *BUILT_IN.values()], ids=["rich", *BUILT_IN])
def test_transformers_accepts_the_generation_config(dials):
    from transformers import GenerationConfig

    values = json.loads(TARGETS["generation_config.json"](dials).text)
    assert values.keys() <= vars(GenerationConfig()).keys()
    config = GenerationConfig(**values)
    config.validate(strict=True)
    assert (config.temperature if config.do_sample else 0) == dials.temperature
    assert config.max_new_tokens == dials.max_tokens
