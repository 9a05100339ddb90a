"""On a shared app no message names a folder of the host. Its log does."""

import shutil
from contextlib import suppress

import pytest
import requests

from tests.support.models import SMALL
from tests.support.page_client import PageClient
from tests.ui import parrot
from tokendial.core import GenerationError, ModelError, Started
from tokendial.engines.host_paths import without_host_paths
from tokendial.engines.models.fetch import fetch_text_files
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import silent

SHARED = {"trusted_proxies": ["127.0.0.1"]}


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("/srv/ada/m.gguf is cut short.", "m.gguf is cut short."),
        ("No such file: '/srv/a/b' -> '/srv/c/d'", "No such file: 'b' -> 'd'"),
        ("No such file: '/srv/gone away/b' and/or it", "No such file: 'b' and/or it"),
        ("Cannot write ~/models/x: full, and/or gone", "Cannot write x: full, and/or gone"),
        (r"Cannot read C:\Users\ada\m.gguf.", "Cannot read m.gguf."),
        (r"[Errno 2] 'C:\\Users\\ada\\m.gguf'", "[Errno 2] 'm.gguf'"),
        ("llama.cpp:/srv/ada/m.gguf or file:///srv/ada/m", "llama.cpp:m.gguf or m"),
        ("http://localhost:8080/api/x has no /v1/models or /props", None),
        ("acme/model has no </think> at 3 tok/s, 1 / 2", None),
    ],
)
def test_a_path_is_cut_to_its_last_name_and_nothing_else_is(message, shown):
    assert without_host_paths(message) == (shown or message)


def test_a_folder_may_have_spaces_in_its_name(tmp_path):
    (folder := tmp_path / "Ada Lovelace" / "My Models").mkdir(parents=True)
    assert without_host_paths(f"{folder}/m.gguf is bad and/or gone") == "m.gguf is bad and/or gone"


def messages(app):
    """All that a visitor is told about each model."""
    for listing in app.catalog.listings():
        body = {"model": listing.id, "messages": [{"role": "user", "content": "Hi"}]}
        for stream in (False, True):
            yield requests.post(
                f"{app.url}/v1/chat/completions", json=body | {"stream": stream}
            ).text
    yield requests.get(f"{app.url}/v1/models").text
    yield requests.get(f"{app.url}/health").text
    yield str(PageClient(app.url)("models"))


def test_a_truncated_model_or_a_failed_write_names_no_folder(start_app, data_dir, tmp_path, caplog):
    real = fetch_text_files(SMALL, EngineOptions(data_dir=data_dir), silent)
    cut, whole = (tmp_path / "Ada Lovelace" / name for name in ("cut", "whole"))
    shutil.copytree(real, cut, ignore=shutil.ignore_patterns("*.safetensors", "onnx"))
    shutil.copytree(cut, whole)
    with (real / "model.safetensors").open("rb") as weights:
        (cut / "model.safetensors").write_bytes(weights.read(100_000))
    (whole / "model.safetensors").symlink_to(real / "model.safetensors")
    (unwritable := tmp_path / "data").mkdir()
    (unwritable / "models").write_text("A file, where a folder should be.")

    sources = [f"{cut}#q4_0", f"{whole}#q4_0", str(tmp_path / "gone away" / "missing.gguf")]
    app = start_app(model=sources, data_dir=unwritable, wait=False, **SHARED)
    with suppress(ModelError):
        app.wait_for_model()
    told = "\n".join(messages(app))
    assert [listing.state for listing in app.catalog.listings()] == ["failed"] * 3
    assert "model.safetensors" in told
    assert not [word for word in (tmp_path.name, "Lovelace", "gone away") if word in told]
    assert str(cut) in caplog.text


def test_a_failure_in_mid_reply_names_no_folder(start_app, tmp_path, monkeypatch):
    def fail(self, request, stream):
        stream.put(Started(sampling=request.sampling))
        stream.fail(GenerationError(f"Could not read {tmp_path}/weights.bin."))

    monkeypatch.setattr(parrot.Parrot, "start", fail)
    with parrot.installed():
        told = "\n".join(messages(start_app(model=["parrot:grey"], **SHARED)))
    assert told.count("Could not read weights.bin.") == 2
