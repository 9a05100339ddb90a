"""llama.cpp's own converter, for the architectures that ours does not know."""

import json

import numpy as np
import pytest

from tests.support.tiny_families import save_family
from tests.support.tiny_models import folder_logits, gguf_logits, save, tiny_model
from tokendial.engines import open_engine
from tokendial.engines.llamacpp.model import GgufModel
from tokendial.engines.models.convert.to_gguf import upstream
from tokendial.engines.models.convert.to_gguf.support import Unconvertible
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.progress import silent

IDS = list(range(3, 43))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text("utf-8")) | changes), "utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("architecture", ["gemma3_text", "phi3"])
def test_gemma_and_phi_agree_with_transformers(architecture, tmp_path, options):
    folder, steps = save_family(architecture, tmp_path / "model"), []
    edit(folder / "generation_config.json", do_sample=False, eos_token_id=[2, 3])
    path = fetch_gguf(f"{folder}#f32", options, steps.append)
    expected = folder_logits(folder, IDS)
    assert expected.std() > 0.5
    np.testing.assert_allclose(gguf_logits(path, IDS), expected, atol=0.02)
    assert "Converting" in {step.step for step in steps}
    card = GgufModel(path, vocab_only=True).card("", frozenset())
    assert (card.end_ids, card.recommended.given()) == ({2, 3}, {"temperature": 0})


@pytest.mark.slow
@pytest.mark.parametrize("trusted", [False, True])
def test_a_models_own_code_runs_only_if_it_is_trusted(tmp_path, options, monkeypatch, trusted):
    """For GLM-4's mixture of experts and for Dream, the converter asks for the code by itself."""
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path / "modules"))
    folder, ran = save(tiny_model("qwen2"), tmp_path / "model"), tmp_path / "ran"
    (folder / "own.py").write_text(f"open({str(ran)!r}, 'w').close()\n", "utf-8")
    edit(folder / "config.json", model_type="Dream", architectures=["DreamModel"])
    edit(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Own", "own.Own"]})
    options.trust_remote_code = [str(folder)] * trusted
    with pytest.raises(Unconvertible, match="converter failed"):  # later, at the vocabulary
        fetch_gguf(str(folder), options, silent)
    assert ran.exists() == trusted

    monkeypatch.setattr(upstream, "convert", None)
    with pytest.raises(Unconvertible, match="converter failed"):  # and it is not tried again
        fetch_gguf(str(folder), options, silent)


def test_the_view_holds_no_code_and_names_none(tiny, tmp_path):
    for name in ("own.py", "own.pyc", "own.so", "weights.pkl"):
        (tiny / name).touch()
    (tiny / "config.json").write_text('{"text_config": {"\\u0061uto_map": {"a": "o/r--x.Y"}}}')
    view = upstream._view(tiny, tmp_path / "view", trusted=False)
    assert {path.suffix for path in view.iterdir()} == {".json", ".jinja", ".safetensors"}
    assert json.loads((view / "config.json").read_text()) == {"text_config": {}}


@pytest.mark.usefixtures("without_llama_cpp_source")
def test_without_the_source_package_the_model_runs_on_transformers(tmp_path, options):
    folder = save_family("phi3", tmp_path / "model")
    with open_engine(str(folder), data_dir=options.data_dir, threads=1) as engine:
        assert engine.info.id.startswith("transformers:")
    assert not list(options.data_dir.rglob("*.refused"))
