import shutil

import pytest

from tests.support.stand_in_hub import StandInHub
from tests.support.tiny_models import save, tiny_model
from tokendial.engines import EngineOptions
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.progress import silent


@pytest.fixture
def options(tmp_path):
    return EngineOptions(data_dir=tmp_path / "data", threads=1)


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    return save(tiny_model(), tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def tiny(pristine, tmp_path):
    """A tiny Llama's folder, free to damage."""
    return shutil.copytree(pristine, tmp_path / "tiny")


@pytest.fixture(scope="session")
def tiny_gguf(pristine, tmp_path_factory):
    options = EngineOptions(data_dir=tmp_path_factory.mktemp("data"))
    return fetch_gguf(f"{pristine}#f32", options, silent)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with StandInHub.in_use(tmp_path / "cache", monkeypatch) as server:
        yield server
