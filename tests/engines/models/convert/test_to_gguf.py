import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.support.models import SMALL
from tests.support.tiny_models import (
    TEMPLATE,
    TEXTS,
    folder_logits,
    gguf_logits,
    save,
    tiny_model,
    torch_logits,
)
from tokendial.core.errors import ModelError
from tokendial.engines import EngineOptions, open_engine
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.llamacpp.tokenizer import GgufTokenizer
from tokendial.engines.models.convert.to_gguf.support import Unconvertible
from tokendial.engines.models.fetch import fetch_model
from tokendial.engines.models.folder import FolderTokenizer
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.progress import silent

IDS = np.random.default_rng(0).integers(4, 500, 96).tolist()
LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN = {
    "rope_type": "yarn",
    "rope_theta": 1e4,
    "factor": 4.0,
    "original_max_position_embeddings": 64,
}
MODELS = {
    "llama": ("llama", {}),
    "llama, tied, with biases": (
        "llama",
        {"tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True},
    ),
    "llama3 rope": ("llama", {"rope_parameters": LLAMA3}),
    "linear rope": ("llama", {"rope_parameters": {"rope_type": "linear", "factor": 2.0}}),
    "mistral, wide heads": ("mistral", {"head_dim": 32}),
    "qwen2": ("qwen2", {}),
    "qwen2, yarn": ("qwen2", {"rope_parameters": YARN}),
    "qwen3": ("qwen3", {"head_dim": 32, "tie_word_embeddings": True}),
    "qwen3, yarn with its own factor": (
        "qwen3",
        {"rope_parameters": YARN | {"attention_factor": 1.3}},
    ),
}


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), "utf-8")


def tokenizers_of(source, options):
    path = fetch_gguf(str(source), options, silent)
    folder = fetch_model(str(source), options, silent)
    return GgufTokenizer(GgufModel(path, vocab_only=True)), FolderTokenizer(folder)


@pytest.fixture(scope="module")
def small_tokenizers(data_dir):
    return tokenizers_of(SMALL, EngineOptions(data_dir=data_dir))


@pytest.mark.parametrize("text", TEXTS)
def test_the_real_model_gives_the_same_tokens(small_tokenizers, text):
    ours, original = small_tokenizers
    text = f"<|im_start|>user\n{text}<|im_end|>"
    assert ours.encode(text, controls=True) == original.encode(text, controls=True)


@given(st.text("aZé 019\n\t.,'(){}_-你好語한👍🏽\u200d", max_size=40))
def test_the_real_model_gives_the_same_tokens_for_any_mixture(small_tokenizers, text):
    ours, original = small_tokenizers
    assert ours.encode(text, controls=False) == original.encode(text, controls=False)


def test_the_real_model_gives_the_same_logits(small_tokenizers, data_dir):
    options = EngineOptions(data_dir=data_dir)
    ids = small_tokenizers[1].encode("".join(text[:24] for text in TEXTS), controls=False)
    ours = gguf_logits(fetch_gguf(f"{SMALL}#f32", options, silent), ids)
    original = folder_logits(fetch_model(SMALL, options, silent), ids)
    np.testing.assert_allclose(ours, original, atol=2e-3)


@pytest.mark.parametrize("name", MODELS)
def test_each_architecture_agrees_with_transformers(name, tmp_path, options):
    architecture, settings = MODELS[name]
    model = tiny_model(architecture, **settings)
    folder = save(model, tmp_path / "model", max_shard_size="200KB")
    ours = gguf_logits(fetch_gguf(f"{folder}#f32", options, silent), IDS)
    np.testing.assert_allclose(ours, torch_logits(model, IDS), atol=1e-3)


def test_rope_scaling_is_also_read_from_an_older_config(tmp_path, options):
    model = tiny_model(rope_parameters=LLAMA3)
    folder = save(model, tmp_path / "model")
    scaling = {key: value for key, value in LLAMA3.items() if key != "rope_theta"}
    edit(folder / "config.json", rope_parameters=None, rope_theta=500.0, rope_scaling=scaling)
    ours = gguf_logits(fetch_gguf(f"{folder}#f32", options, silent), IDS)
    np.testing.assert_allclose(ours, torch_logits(model, IDS), atol=1e-3)


@pytest.mark.parametrize("style", ["llama3", "qwen", "sentencepiece"])
def test_each_kind_of_vocabulary_gives_the_same_tokens(style, tmp_path, options):
    ours, original = tokenizers_of(save(tiny_model(), tmp_path / "model", style), options)
    for text in [*TEXTS, "cafe\u0301", " led", " ", "", "<s>The<|end|> The</s>", "a<s></s>\n"]:
        for controls in False, True:
            assert ours.encode(text, controls=controls) == original.encode(text, controls=controls)
    assert ours.pieces == original.pieces
    assert ours.controls == original.controls
    assert (ours.bos, ours.eos, ours.adds_bos) == (1, 2, style != "qwen")


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """K-quants need rows of 256. It is stored as bfloat16, like most real models."""
    model = tiny_model(hidden_size=256, intermediate_size=256, initializer_range=0.03)
    folder = save(model.to(torch.bfloat16), tmp_path_factory.mktemp("wide"))
    return folder, folder_logits(folder, IDS)


@pytest.mark.parametrize(
    ("tag", "file_type", "error"),
    [
        ("#F16", 1, 0.005),
        ("#bf16", 32, 0.02),
        ("", 7, 0.04),
        ("#Q6_K", 18, 0.08),
        ("#q4_0", 2, 0.3),
        ("#Q4_k_M", 15, 0.25),
    ],
)
def test_quantised_models_stay_close(wide, options, tag, file_type, error):
    folder, original = wide
    path = fetch_gguf(f"{folder}{tag}", options, silent)
    assert GgufModel(path, vocab_only=True).text("general.file_type") == str(file_type)
    assert np.linalg.norm(gguf_logits(path, IDS) - original) / np.linalg.norm(original) < error
    assert [file for file in path.parent.iterdir() if file.suffix != ".lock"] == [path]


@pytest.mark.parametrize("tag", ["q8_0", "q4_k_m"])
def test_template_sampling_and_end_tokens_reach_the_engine(tiny, options, tag):
    edit(tiny / "generation_config.json", eos_token_id=[2, 3, 70, 71, 72], temperature=0.5, top_k=7)
    with open_engine(f"llama.cpp:{tiny}#{tag}", data_dir=options.data_dir, threads=1) as engine:
        assert engine.info.defaults.given() == {"temperature": 0.5, "top_k": 7}
        assert engine.info.end_ids >= {2, 3, 70, 71, 72}
    header = GgufModel(fetch_gguf(f"{tiny}#{tag}", options, silent), vocab_only=True)
    assert header.text("tokenizer.chat_template") == TEMPLATE


def test_a_sliding_window_bounds_the_context(tmp_path, options):
    folder = save(tiny_model("mistral", sliding_window=48), tmp_path / "model")
    assert GgufModel(fetch_gguf(str(folder), options, silent)).number("context_length") == 48


def test_an_architecture_that_neither_converter_knows_is_sent_to_transformers(tmp_path, options):
    folder = save(tiny_model("opt", ffn_dim=32), tmp_path / "model")
    with pytest.raises(Unconvertible, match=r"architecture, opt.*transformers:"):
        fetch_gguf(str(folder), options, silent)


@pytest.mark.usefixtures("without_llama_cpp_source")
def test_an_unknown_pre_tokenizer_is_refused_rather_than_guessed(tmp_path, options):
    folder = save(tiny_model(), tmp_path / "model", "odd")
    with pytest.raises(Unconvertible, match=r"splits text by a rule.*transformers:"):
        fetch_gguf(str(folder), options, silent)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"intermediate_size": 128}, r"gate_proj.weight is \[96, 64\], not \[128, 64\]"),
        ({"num_hidden_layers": 10**9}, "layers.2.input_layernorm.weight is missing"),
        ({"vocab_size": 10**12}, r"embed_tokens.weight is \[640, 64\]"),
        ({"num_hidden_layers": 1}, "no place for its tensor model.layers.1"),
        ({"hidden_size": None}, "is malformed"),
        ({"max_position_embeddings": -1}, "is malformed"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "lacks 'factor'"),
        ({"rope_parameters": {"rope_type": "longrope"}}, "RoPE scaling is longrope"),
        ({"quantization_config": {"bits": 4}}, "needs llama.cpp's own converter"),
    ],
)
@pytest.mark.usefixtures("without_llama_cpp_source")
def test_a_config_that_does_not_fit_is_named_and_leaves_nothing(tiny, options, changes, message):
    edit(tiny / "config.json", **changes)
    with pytest.raises(ModelError, match=message):
        fetch_gguf(str(tiny), options, silent)
    assert not [p for p in options.data_dir.rglob("*") if p.is_file() and p.suffix != ".lock"]
