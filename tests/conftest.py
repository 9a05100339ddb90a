"""Fixtures that the whole suite shares: the real 135M model, on each local engine."""

import gc
import os
from pathlib import Path

import PIL.ImageFile
import pytest
from hypothesis import HealthCheck, settings

from tests.support.models import SMALL
from tokendial.core import EngineUnavailable
from tokendial.engines import llama_source, open_engine

pytest_plugins = ["tests.support.app", "tests.support.skips", "tests.support.tiers"]

# `--hypothesis-profile=fuzz --hypothesis-seed=N` runs the same properties for longer.
settings.register_profile(
    "fuzz",
    derandomize=False,
    deadline=None,
    database=None,
    max_examples=5000,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("quick")


def pytest_configure():
    """Two workers share the cores, and a library's threads spin while they wait for one."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all of torch, transformers and Gradio


@pytest.fixture(autouse=True)
def strict_pillow():
    """Importing LMDeploy has Pillow accept cut-off pictures, for all the tests that follow."""
    PIL.ImageFile.LOAD_TRUNCATED_IMAGES = False


@pytest.fixture(scope="session")
def data_dir():
    """Kept between runs, so that the model is converted once."""
    return Path(os.environ.get("TOKENDIAL_TEST_DATA", Path(__file__).parents[1] / ".venv" / "data"))


@pytest.fixture(scope="session")
def engine_options(data_dir):
    """One thread: tests run beside browsers and servers, and waiting threads spin."""
    return {"data_dir": data_dir, "threads": 1, "context": 1024, "parallel": 4}


@pytest.fixture(scope="session")
def tiny_llama(tmp_path_factory):
    """The folder of a random model, for where the weights do not matter. It loads at once."""
    from tests.support.tiny_models import save, tiny_model  # torch takes seconds to import

    model = tiny_model(hidden_size=256, intermediate_size=256, vocab_size=1000)
    return save(model, tmp_path_factory.mktemp("tiny-llama"))


@pytest.fixture
def without_llama_cpp_source(monkeypatch):
    """As on a machine with no network, where only our own converter is at hand."""

    def offline(report):
        raise EngineUnavailable("llama.cpp's source could not be fetched (no network)")

    monkeypatch.setattr(llama_source, "fetch", offline)


@pytest.fixture(scope="session")
def llama(engine_options):
    with open_engine(f"llama.cpp:{SMALL}", **engine_options) as engine:
        yield engine


@pytest.fixture(scope="session")
def exact_llama(engine_options):
    """f32 weights and cache, where batching and caching do not change the tokens."""
    with open_engine(f"llama.cpp:{SMALL}#f32", dtype="float32", **engine_options) as engine:
        yield engine


@pytest.fixture(scope="session")
def exact_transformers(engine_options):
    with open_engine(f"transformers:{SMALL}", dtype="float32", **engine_options) as engine:
        yield engine


@pytest.fixture(scope="session", params=["exact_llama", "exact_transformers"])
def exact_engine(request):
    return request.getfixturevalue(request.param)
