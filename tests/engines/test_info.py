"""An engine that declares nothing claims what existed when such engines were first written."""

import subprocess
import sys

from tests.compatibility import surface
from tokendial.core.dials import DIALS
from tokendial.engines import EngineInfo
from tokendial.engines.base import FEATURES


def test_the_defaults_are_the_first_releases_dials_and_features():
    info = EngineInfo(id="plugin:model")
    assert info.dials == set(list(surface.pinned()["tokendial.core.Sampling"]["takes"])[:30])
    assert info.features == {
        *("raw_text", "token_ids", "reply_start", "logprobs"),
        *("score", "prefill_only", "json_schema", "tools"),
    }


def test_a_later_dial_is_refused_by_an_engine_that_never_heard_of_it():
    script = """
from tokendial.core import dials
dials.DIALS["later"] = dials.DIALS["top_k"]
from tokendial.engines import EngineInfo
print(EngineInfo(id="plugin:model").why_not("later"))"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "does not support later" in said


def test_the_local_engines_claim_everything_that_the_model_has(exact_engine):
    assert exact_engine.info.dials == set(DIALS)
    assert exact_engine.info.features == FEATURES - {"images"}
