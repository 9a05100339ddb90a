import pytest

from tests.support.app import running
from tests.support.models import SMALL

EXACT, QUANTISED = f"llama.cpp:{SMALL}#f32", f"llama.cpp:{SMALL}"
PRESETS = {"House style": {"top_k": 7}, "Demo": {"top_k": 3, "seed": 77, "max_tokens": 20}}


@pytest.fixture(scope="package")
def lab(data_dir):
    """The default model has f32 weights and cache, so that runs can be compared exactly."""
    own = {"presets": PRESETS, "max_sweep": 12}
    with running(data_dir, model=[EXACT, QUANTISED], dtype="float32", **own) as app:
        yield app
