import json
import os
import shutil
import subprocess
import sys

import pytest
from huggingface_hub import constants

from tests.support.models import SMALL
from tests.support.tiny_models import save, tiny_model
from tokendial.core.errors import ModelError
from tokendial.engines.models.fetch import fetch_model, fetch_text_files
from tokendial.engines.models.weights import read_tensors
from tokendial.engines.progress import silent


def test_the_real_hub_serves_a_models_text_files(tmp_path, options, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    folder = fetch_text_files(SMALL, options, silent)
    assert json.loads((folder / "config.json").read_bytes())["model_type"] == "llama"
    assert (folder / "tokenizer.json").is_file()
    assert not (folder / "model.safetensors").exists()


def test_only_the_needed_files_are_downloaded_with_progress(hub, tiny, options):
    hub.publish("acme/tiny", tiny)
    needed = set(hub.repositories["acme/tiny"])
    extras = ["README.md", "pytorch_model.bin", "consolidated.safetensors", "onnx/config.json"]
    hub.repositories["acme/tiny"] |= dict.fromkeys(extras, b"unwanted")
    seen = []
    folder = fetch_model("acme/tiny", options, seen.append)
    assert set(hub.downloads) == needed == {path.name for path in folder.iterdir()}
    fractions = [progress.fraction for progress in seen if progress.step == "Downloading"]
    assert fractions == sorted(fractions)
    assert (fractions[0], fractions[-1]) == (0, 1)


def test_a_second_start_touches_no_network(hub, tiny, options):
    first = fetch_model(hub.publish("acme/tiny", tiny), options, silent)
    before = hub.requests
    assert fetch_model("acme/tiny", options, silent) == first
    assert hub.requests == before


def test_weights_follow_once_they_are_wanted(hub, tiny, options):
    fetch_text_files(hub.publish("acme/tiny", tiny), options, silent)
    assert "model.safetensors" not in hub.downloads
    hub.downloads.clear()
    fetch_model("acme/tiny", options, silent)
    assert hub.downloads == ["model.safetensors"]


def test_an_interrupted_download_goes_on_from_the_files_it_has(hub, tmp_path, options):
    folder = save(tiny_model(), tmp_path / "sharded", max_shard_size="200KB")
    last = max(folder.glob("model-*")).name
    hub.failing.add(last)
    with pytest.raises(ModelError, match=r"answered 500.*Try again"):
        fetch_model(hub.publish("acme/sharded", folder), options, silent)
    hub.failing.clear()
    hub.downloads.clear()
    fetched = fetch_model("acme/sharded", options, silent)
    assert hub.downloads == [last]
    assert read_tensors(fetched).keys() == read_tensors(folder).keys()


def test_a_download_that_broke_off_never_passes_for_a_whole_model(hub, tiny, options):
    hub.failing.add("chat_template.jinja")
    with pytest.raises(ModelError, match="answered 500"):
        fetch_text_files(hub.publish("acme/tiny", tiny), options, silent)
    hub.failing.clear()
    assert (fetch_text_files("acme/tiny", options, silent) / "chat_template.jinja").is_file()


def test_a_program_can_end_while_a_download_runs(hub, tiny, tmp_path):
    hub.stalling.add("model.safetensors")
    script = (
        "import sys, threading; from tokendial.engines import open_engine\n"
        "threading.Thread(target=open_engine, args=sys.argv[1:], daemon=True).start(); input()"
    )
    command = [sys.executable, "-c", script, f"transformers:{hub.publish('acme/tiny', tiny)}"]
    settings = {
        "HF_ENDPOINT": hub.url,
        "HF_HOME": str(tmp_path),
        "HF_HUB_CACHE": constants.HF_HUB_CACHE,
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DOWNLOAD_TIMEOUT": "600",
    }
    with subprocess.Popen(command, env=os.environ | settings, stdin=subprocess.PIPE) as program:
        try:
            assert hub.stalled.wait(60)
            program.communicate(b"\n", timeout=60)
        finally:
            program.kill()
    assert program.returncode == 0


def test_a_model_with_only_pickled_weights_is_fetched_too(hub, tiny, options):
    (tiny / "model.safetensors").rename(tiny / "pytorch_model.bin")
    folder = fetch_model(hub.publish("acme/old", tiny), options, silent)
    assert (folder / "pytorch_model.bin").is_file()


def test_a_typo_in_the_name_is_explained(hub, options):
    with pytest.raises(ModelError, match=r"acme/tyni is not a folder here.*Check the spelling"):
        fetch_model("acme/tyni", options, silent)


def test_a_quantisation_is_not_silently_dropped(tiny, options):
    with pytest.raises(ModelError, match=r"Only llama\.cpp takes #q4_k_m"):
        fetch_model(f"{tiny}#q4_k_m", options, silent)


def test_a_gated_model_says_how_to_get_access(hub, tiny, options):
    hub.gated.add(hub.publish("acme/gated", tiny))
    with pytest.raises(ModelError, match=f"Ask for access at {hub.url}/acme/gated.*hf auth login"):
        fetch_model("acme/gated", options, silent)


def test_no_network_is_explained(hub, options):
    hub.close()
    with pytest.raises(ModelError, match=r"Check the connection.*tokendial pull"):
        fetch_model("acme/tiny", options, silent)


def test_offline_mode_is_explained(hub, options, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE is set"):
        fetch_model("acme/tiny", options, silent)


def test_a_download_that_cannot_fit_is_refused_before_it_starts(hub, tiny, options, monkeypatch):
    usage = shutil.disk_usage(tiny)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(ModelError, match="Make room, or point HF_HOME"):
        fetch_model(hub.publish("acme/tiny", tiny), options, silent)
    assert hub.downloads == []


def test_a_cache_that_cannot_be_written_is_named(hub, tiny, options, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tiny / "config.json"))
    with pytest.raises(ModelError, match=r"config\.json writable.*point HF_HOME elsewhere"):
        fetch_model(hub.publish("acme/tiny", tiny), options, silent)


def test_following_the_advice_mends_a_damaged_download(hub, tiny, options):
    weights = fetch_model(hub.publish("acme/tiny", tiny), options, silent) / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    with pytest.raises(ModelError) as raised:
        fetch_model("acme/tiny", options, silent)
    assert f"Delete {weights.resolve()} to download it again" in str(raised.value)
    weights.resolve().unlink()
    fetch_model("acme/tiny", options, silent)
    assert weights.read_bytes() == (tiny / "model.safetensors").read_bytes()


@pytest.mark.parametrize("source", ["./nowhere", "/no/such/model", "a/b/c", "", "x\0y", "é" * 999])
def test_a_missing_path_is_not_sought_on_the_hub(hub, options, source):
    with pytest.raises(ModelError, match="There is no model at"):
        fetch_model(source, options, silent)
    assert hub.requests == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("config.json", "has no config.json"),
        ("tokenizer.json", "has no tokenizer"),
        ("model.safetensors", "has no model.safetensors"),
    ],
)
def test_a_missing_file_is_named(tiny, options, name, message):
    (tiny / name).unlink()
    with pytest.raises(ModelError, match=message):
        fetch_model(str(tiny), options, silent)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-100], "is truncated: it has"),
        (lambda data: data[:100], "is truncated, or not a safetensors file"),
        (lambda data: b"", "is truncated, or not a safetensors file"),
        (lambda data: b"<html>Sign in</html>", "is truncated, or not a safetensors file"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_damaged_weights_are_named(tiny, options, damage, message):
    weights = tiny / "model.safetensors"
    weights.write_bytes(damage(weights.read_bytes()))
    with pytest.raises(ModelError, match=f"model.safetensors.*{message}"):
        fetch_model(str(tiny), options, silent)


def test_an_index_cannot_name_a_file_outside_the_model(tiny, options):
    (tiny / "model.safetensors").rename(tiny.parent / "other.safetensors")
    index = {"weight_map": {"lm_head.weight": "../other.safetensors"}}
    (tiny / "model.safetensors.index.json").write_text(json.dumps(index), "utf-8")
    with pytest.raises(ModelError, match=r"lacks \.\./other"):
        fetch_model(str(tiny), options, silent)
