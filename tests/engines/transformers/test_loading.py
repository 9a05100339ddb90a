"""A model that cannot be loaded gets one message, which names the fix."""

import json

import pytest
import torch

from tests.engines.transformers.tiny import save_tiny
from tokendial.core.errors import EngineUnavailable, ModelError, NotEnoughMemory
from tokendial.engines.local.backend import Chunk
from tokendial.engines.options import EngineOptions
from tokendial.engines.transformers import requirements
from tokendial.engines.transformers.device import choose_dtype
from tokendial.engines.transformers.loading import load_model

OWN_CODE = """
from pathlib import Path
from transformers import LlamaConfig, LlamaForCausalLM

Path({mark!r}).touch()

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


@pytest.fixture
def folder(tmp_path, capfd):
    save_tiny("llama", tmp_path)
    capfd.readouterr()
    return tmp_path


def load(folder, **options):
    return load_model(folder, "me/tiny", EngineOptions(**{"device": "cpu", "threads": 1} | options))


def configure(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "llama9"}, "does not know the model type 'llama9'"),
        ({"model_type": "t5"}, "not a causal language model"),
        ({"model_type": "bert", "architectures": ["BertForMaskedLM"]}, "not a causal language"),
        ({"num_hidden_layers": 3}, "do not match its config.json: 9 are missing"),
        ({"intermediate_size": 64}, "do not match its config.json"),
        ({"hidden_size": "wide"}, "could not load me/tiny.*hidden_size"),
    ],
)
def test_a_wrong_configuration_is_explained_in_one_line(folder, capfd, changes, message):
    configure(folder, **changes)
    with pytest.raises(ModelError, match=message) as caught:
        load(folder)
    assert "\n" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("kept", [0, 20, -100])
def test_truncated_weights_are_called_damaged(folder, kept):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ModelError, match=r"damaged.*Download or copy"):
        load(folder)


def test_memory_is_checked_before_the_weights_are_read(folder):
    (folder / "model.safetensors").unlink()
    with pytest.raises(NotEnoughMemory, match="--memory-limit"):
        load(folder, memory_limit=10_000)


def test_the_cache_shrinks_to_the_memory_limit(folder):
    loaded = load(folder, context=1024, dtype="float32", memory_limit=1_000_000)
    assert 1024 < loaded.plan.capacity < 8 * 1024
    assert loaded.memory <= 1_000_000


def test_a_gpu_that_is_not_there_is_named(folder):
    with pytest.raises(EngineUnavailable, match="cuda:99"):
        load(folder, device="cuda:99")
    with pytest.raises(EngineUnavailable, match="--gpus 2"):
        load(folder, gpus=2)


def test_the_thread_count_is_the_one_asked_for(folder):
    for threads in (2, 1):
        load(folder, threads=threads).backend().evaluate([Chunk(0, 0, [5], 1)])
        assert torch.get_num_threads() == threads


def test_a_models_own_code_runs_only_if_that_source_is_trusted(folder, monkeypatch):
    modules, mark = str(folder / "modules"), folder / "ran"
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", modules)
    (folder / "own.py").write_text(OWN_CODE.format(mark=str(mark)), encoding="utf-8")
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    configure(folder, model_type="own", auto_map=classes)
    with pytest.raises(ModelError, match="--trust-remote-code me/tiny"):
        load(folder, trust_remote_code=["someone/else"])
    assert not mark.exists()
    backend = load(folder, trust_remote_code=["me/tiny"]).backend()
    assert len(backend.evaluate([Chunk(0, 0, [5, 6], 1)])) == 1
    assert mark.exists()


def test_a_missing_package_is_an_obstacle(monkeypatch):
    assert requirements.obstacle() is None
    monkeypatch.setattr(requirements, "PACKAGES", ("torch", "not_installed"))
    assert requirements.obstacle().reason.endswith("pip install not_installed")


@pytest.mark.parametrize(
    ("capability", "model_type", "dtype"),
    [(7, "llama", "float16"), (7, "gemma3_text", "float32"), (8, "gemma3_text", "bfloat16")],
)
def test_a_gpu_without_bfloat16_does_not_run_gemma_in_float16(
    monkeypatch, capability, model_type, dtype
):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (capability, 5))
    assert choose_dtype(EngineOptions(), torch.device("cuda"), model_type) == getattr(torch, dtype)
