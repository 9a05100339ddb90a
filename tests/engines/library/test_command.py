"""`tokendial models`, and `tokendial convert` to a GGUF file."""

import numpy as np
import pytest

from tests.support.other_programs import give_ollama
from tests.support.tiny_models import folder_logits, gguf_logits
from tokendial.commands import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, hub):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tokendial.toml").write_text(
        'model = "acme/first"\ndata_dir = "data"\n[per_model."hf.co/acme/first"]\ncontext = 99'
    )

    def run(*arguments, status=0):
        assert main(list(arguments)) == status
        return " ".join("".join(capsys.readouterr()).split())

    return run


def test_a_model_is_shown_added_set_up_deleted_and_removed(run, quantised, hub, home):
    give_ollama(home, "registry.ollama.ai/library/tiny/1b", b"12345")
    assert f"{quantised}#q4_k_m" in run("models", "show", f"hf.co/{quantised}")
    assert "fits in memory" in run("models", "show", quantised)
    assert hub.downloads == []
    name, model = f"hf.co/{quantised}:Q8_0", f"llama.cpp:{quantised}#q8_0"
    assert f"Added {model}" in run("models", "add", name, "--context", "64")
    run("models", "set", name, "--gpu-layers", "3", "--context", "default")
    listed = run("models")
    assert f"{model} added on disk gpu_layers 3" in listed
    assert "llama.cpp:acme/first settings to download or convert context 99" in listed
    assert "ollama:tiny:1b Ollama 5 bytes" in listed
    assert "Add --yes" in run("models", "delete", name, status=2)
    assert "Deleted" in run("models", "delete", name, "--yes")
    assert f"{model} added to download" in run("models")
    run("models", "remove", name)
    assert quantised not in run("models")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["add", "acme/typo"], "no such repository"),
        (["add", "./gone.gguf"], "no model at ./gone.gguf"),
        (["set", "acme/first", "--context", "lots"], "context"),
        (["set", "acme/other", "--context", "64"], "is not offered"),
        (["remove", "acme/first"], "named in the app's settings"),
        (["show"], "takes a model"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_kept(run, tmp_path, arguments, said):
    assert said in run("models", *arguments, status=2)
    assert not (tmp_path / "data" / "library.json").exists()


def test_a_gguf_is_written_where_the_user_says_and_never_over_a_file(run, tiny, tmp_path):
    arguments = ("convert", str(tiny), "out/mine.gguf", "--quantisation", "F32")
    assert 'llama.cpp:out/mine.gguf"' in run(*arguments).replace("\\", "/")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["mine.gguf"]
    ids = list(range(3, 20))
    written = gguf_logits(tmp_path / "out" / "mine.gguf", ids)
    np.testing.assert_allclose(written, folder_logits(tiny, ids), atol=0.01)
    assert "already exists" in run(*arguments, status=2)
