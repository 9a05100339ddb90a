"""torch and transformers still have the private parts that we use, and we can do without them."""

import json
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import constants
from transformers import GenerationMixin

from tests.engines.transformers.test_backends import EXACT, assert_interleaving_changes_nothing
from tests.engines.transformers.tiny import save_tiny
from tokendial.engines.options import EngineOptions
from tokendial.engines.transformers import internals, onednn
from tokendial.engines.transformers.device import choose_dtype
from tokendial.engines.transformers.loading import load_model

CPU = torch.device("cpu")
OPERATORS = ("_reorder_linear_weight", "_linear_pointwise", "_is_mkldnn_bf16_supported")
needs_onednn = pytest.mark.skipif(
    not torch.backends.mkldnn.is_available(), reason="this torch is built without oneDNN"
)


@pytest.fixture(autouse=True)
def nothing_tried_yet():
    onednn.prepacks.cache_clear()
    yield
    onednn.prepacks.cache_clear()


def load(folder):
    return load_model(folder, "me/tiny", EngineOptions(**EXACT))


def pretend_cpu(monkeypatch, capability):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)


def change_operator(monkeypatch, name, replacement):
    """`None` removes it."""
    operators = {each: getattr(torch.ops.mkldnn, each) for each in OPERATORS} | {name: replacement}
    present = {each: operator for each, operator in operators.items() if operator}
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**present))


@needs_onednn
@pytest.mark.parametrize("capability", ["AVX2", "DEFAULT"])
def test_this_torch_still_has_what_we_use(monkeypatch, caplog, capability):
    pretend_cpu(monkeypatch, capability)
    assert onednn.prepacks(torch.float32, CPU) == (capability == "AVX2")
    assert onednn.prepacks(torch.bfloat16, CPU) == torch.ops.mkldnn._is_mkldnn_bf16_supported()
    onednn.has_native_bfloat16()
    assert not caplog.records


@needs_onednn
@pytest.mark.parametrize("family", ["biased", "gpt2"])
@pytest.mark.parametrize(
    ("name", "replacement"),
    [
        ("_reorder_linear_weight", None),
        ("_linear_pointwise", None),
        ("_reorder_linear_weight", torch.ops.aten.relu),
        ("_linear_pointwise", torch.ops.aten.linear),
        ("_reorder_linear_weight", lambda weight, rows: -weight),
    ],
    ids=["no reorder", "no product", "reorder's signature", "product's signature", "meaning"],
)
def test_a_moved_operator_changes_no_logit(
    tmp_path, monkeypatch, caplog, family, name, replacement
):
    reference = save_tiny(family, tmp_path)
    pretend_cpu(monkeypatch, "AVX2")
    change_operator(monkeypatch, name, replacement)
    assert_interleaving_changes_nothing(load(tmp_path).backend(), reference)
    assert caplog.text.count("a slower path is used") == 1


@needs_onednn
@pytest.mark.parametrize("capability", ["AVX512", "DEFAULT"])
def test_a_cpu_that_cannot_be_asked_computes_in_float32(monkeypatch, caplog, capability):
    pretend_cpu(monkeypatch, capability)
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    change_operator(monkeypatch, "_is_mkldnn_bf16_supported", None)
    assert choose_dtype(EngineOptions(), CPU) == torch.float32
    assert "a slower path is used" in caplog.text
    assert not onednn.prepacks(torch.bfloat16, CPU)


def test_this_transformers_still_has_what_we_read(tmp_path):
    model = save_tiny("llama", tmp_path)
    assert internals.attention_of(model) == "sdpa"
    assert internals.has_usual_cache(model)


def test_a_model_that_does_not_name_its_attention_is_given_one_that_works(tmp_path):
    model = save_tiny("llama", tmp_path)
    name = internals.attention_of(SimpleNamespace(config=object()))
    model.set_attn_implementation(name)
    assert internals.attention_of(model) == name


def test_a_model_that_does_not_describe_its_cache_gives_the_same_logits(tmp_path, monkeypatch):
    reference = save_tiny("llama", tmp_path)
    monkeypatch.delattr(GenerationMixin, "_supports_default_dynamic_cache")
    backend = load(tmp_path).backend()
    assert not backend.rewinds
    assert_interleaving_changes_nothing(backend, reference)


@pytest.mark.parametrize("family", ["experts", "vision"])
@pytest.mark.parametrize("key", ["attn_implementation", "experts_implementation"])
def test_a_kernel_that_a_configuration_names_is_ignored(tmp_path, monkeypatch, family, key):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    reference = save_tiny(family, tmp_path)
    config = json.loads((path := tmp_path / "config.json").read_bytes())
    for part in (config, config.get("text_config", {})):
        part[key] = part[f"_{key}"] = "no_such_kernel"
    path.write_text(json.dumps(config), "utf-8")
    assert_interleaving_changes_nothing(load(tmp_path).backend(), reference)
