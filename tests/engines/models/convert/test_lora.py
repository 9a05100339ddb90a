import json
import warnings

import numpy as np
import peft
import pytest
import torch

from tests.support.tiny_models import (
    TEMPLATE,
    VOCABULARY,
    folder_logits,
    gguf_logits,
    save,
    tiny_model,
    tiny_tokenizer,
    torch_logits,
)
from tokendial.commands import main
from tokendial.core.errors import ModelError
from tokendial.engines import open_engine
from tokendial.engines.models.fetch import fetch_model, fetch_text_files
from tokendial.engines.models.folder import FolderTokenizer, read_card
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.models.inventory import base_of
from tokendial.engines.models.weights import encode
from tokendial.engines.progress import silent

IDS = list(range(5, 400, 13))
TIED = {"tie_word_embeddings": True}
VARIANTS = {
    "plain": ({}, {}),
    "rank-stabilised, with patterns": (
        {},
        {"use_rslora": True, "rank_pattern": {"v_proj": 2}, "alpha_pattern": {r"1\..*q_proj": 3}},
    ),
    "dora": ({}, {"use_dora": True, "target_modules": "all-linear"}),
    "biases": ({"attention_bias": True}, {"bias": "all", "lora_bias": True}),
    "saved modules": ({}, {"modules_to_save": ["lm_head", "norm"]}),
    "tied embedding": (TIED, {"target_modules": ["embed_tokens", "o_proj"]}),
    "tied head": (TIED, {"target_modules": ["lm_head"]}),
    "tied, saved embedding": (TIED, {"modules_to_save": ["embed_tokens"]}),
    "kept tied, saved": (TIED, {"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}),
    "kept tied": (TIED, {"target_modules": ["embed_tokens"], "ensure_weight_tying": True}),
    "gpt2": ({"architecture": "gpt2"}, {"target_modules": ["c_attn"], "fan_in_fan_out": True}),
}


def train(model, base, folder, *, saving=None, **settings):
    """An adapter made and saved by peft, with every trainable weight moved."""
    model.name_or_path = str(base)
    with warnings.catch_warnings(action="ignore"):  # peft's advice on tied embeddings
        config = peft.LoraConfig(**{"r": 4, "lora_alpha": 12} | settings)
        adapted = peft.get_peft_model(model, config).eval()
        with torch.no_grad():
            for parameter in adapted.parameters():
                if parameter.requires_grad:
                    parameter.add_(torch.randn_like(parameter) * 0.05)
        adapted.save_pretrained(folder, **saving or {})
    return adapted


def configure(adapter, **changes):
    path = adapter / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), "utf-8")


def test_the_convert_command_writes_a_gguf_of_the_merged_model(tiny, tmp_path):
    adapted = train(tiny_model(), tiny, tmp_path / "adapter")
    output = tmp_path / "out" / "merged.gguf"
    assert main(["convert", str(tmp_path / "adapter"), str(output), "--quantisation=f32"]) == 0
    assert list(output.parent.iterdir()) == [output]
    np.testing.assert_allclose(gguf_logits(output, IDS), torch_logits(adapted, IDS), atol=0.01)


@pytest.fixture
def adapter(tiny, tmp_path):
    train(tiny_model(), tiny, tmp_path / "adapter")
    return tmp_path / "adapter"


@pytest.mark.parametrize("name", VARIANTS)
def test_a_merged_adapter_agrees_with_peft(name, tmp_path, options):
    shape, settings = VARIANTS[name]
    base = save(model := tiny_model(**shape), tmp_path / "base")
    before = torch_logits(model, IDS)
    expected = torch_logits(train(model, base, tmp_path / "adapter", **settings), IDS)
    assert np.abs(expected - before).max() > 0.05
    merged = fetch_model(str(tmp_path / "adapter"), options, silent)
    np.testing.assert_allclose(folder_logits(merged, IDS), expected, atol=2e-4)


@pytest.mark.parametrize("tied", [False, True])
def test_an_adapter_may_grow_the_vocabulary(tmp_path, options, tied):
    base = save(model := tiny_model(tie_word_embeddings=tied), tmp_path / "base")
    model.resize_token_embeddings(VOCABULARY + 32, mean_resizing=False)
    adapted = train(model, base, tmp_path / "adapter", saving={"save_embedding_layers": True})
    merged = fetch_model(str(tmp_path / "adapter"), options, silent)
    ids = [*IDS, VOCABULARY + 5]
    np.testing.assert_allclose(folder_logits(merged, ids), torch_logits(adapted, ids), atol=2e-4)


def test_a_pickled_adapter_agrees_with_peft_on_llama_cpp(tiny, tmp_path, options):
    adapted = train(tiny_model(), tiny, tmp_path / "adapter", saving={"safe_serialization": False})
    path = fetch_gguf(f"{tmp_path / 'adapter'}#f32", options, silent)
    np.testing.assert_allclose(gguf_logits(path, IDS), torch_logits(adapted, IDS), atol=1e-3)


def test_bfloat16_is_rounded_as_torch_rounds_it():
    values = torch.cat([torch.randn(1000), torch.tensor([1 + 2**-8, 1 + 3 * 2**-8, -0.0])])
    expected = values.to(torch.bfloat16).view(torch.int16).numpy().tobytes()
    assert encode(values.numpy(), "BF16") == expected


def test_a_hub_adapter_finds_its_base_is_merged_once_and_chats(hub, tiny, adapter, options):
    configure(adapter, base_model_name_or_path=hub.publish("acme/base", tiny))
    source = hub.publish("acme/tuned", adapter)
    assert base_of(source) is None
    assert hub.requests == 0
    fetch_model(source, options, silent)
    assert base_of(f"{source}#f16") == "acme/base#f16"
    steps = []
    fetch_model(source, options, steps.append)
    assert steps == []
    with open_engine(f"transformers:{source}", data_dir=options.data_dir, threads=1) as engine:
        assert engine.chat("Hi", max_tokens=3, ignore_eos=True).finish.usage.completion_tokens == 3


@pytest.mark.parametrize("fetch", [fetch_model, fetch_text_files])
def test_the_adapters_own_tokenizer_and_template_come_first(adapter, options, fetch):
    def seen():
        folder = fetch(str(adapter), options, silent)
        return FolderTokenizer(folder).adds_space, read_card(folder).chat_template

    assert seen() == (False, TEMPLATE)
    tiny_tokenizer("sentencepiece", template=None).save_pretrained(adapter)
    assert seen() == (True, TEMPLATE)
    tiny_tokenizer("sentencepiece", "own").save_pretrained(adapter, save_jinja_files=False)
    assert seen() == (True, "own")


def test_a_copy_of_the_bases_sentencepiece_file_keeps_its_tokenizer_json(adapter, tiny, options):
    for folder in tiny, adapter:
        (folder / "tokenizer.model").write_bytes(b"the same")
    assert (fetch_text_files(str(adapter), options, silent) / "tokenizer.json").is_file()


def test_a_base_may_be_named_relative_to_the_adapter(adapter, tiny):
    configure(adapter, base_model_name_or_path="../tiny")
    assert base_of(str(adapter)) == str(tiny.resolve())
    assert base_of(str(tiny)) is None


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"base_model_name_or_path": "/gone/base"}, "names the base /gone/base. There is no model"),
        ({"base_model_name_or_path": None}, "names no base"),
        ({"peft_type": "IA3"}, "IA3 adapter, not a LoRA"),
        ({"layer_replication": [[0, 1]]}, "uses layer_replication"),
        ({"r": "many"}, "does not fit its base"),
        ({"r": 0}, "does not fit its base"),
    ],
)
def test_an_adapter_that_cannot_be_merged_says_why(adapter, options, changes, message):
    configure(adapter, **changes)
    with pytest.raises(ModelError, match=message):
        fetch_model(str(adapter), options, silent)


@pytest.mark.parametrize("shape", [{"hidden_size": 32}, {"num_hidden_layers": 1}])
def test_the_wrong_base_is_named(adapter, tmp_path, options, shape):
    configure(adapter, base_model_name_or_path=str(save(tiny_model(**shape), tmp_path / "other")))
    with pytest.raises(ModelError, match="does not fit its base"):
        fetch_model(str(adapter), options, silent)
    assert not list(options.data_dir.rglob("*.safetensors"))
