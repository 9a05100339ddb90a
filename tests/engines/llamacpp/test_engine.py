import os
import subprocess
import sys

import llama_cpp
import pytest

from tests.support.models import SMALL
from tokendial.core import ModelError
from tokendial.engines import EngineOptions, open_engine
from tokendial.engines.llamacpp.tuning import Chooser
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.progress import silent


def test_greedy_tokens_are_those_of_the_librarys_own_generation(exact_llama, data_dir):
    path = fetch_gguf(f"{SMALL}#f32", EngineOptions(data_dir=data_dir), silent)
    theirs = llama_cpp.Llama(
        str(path), n_threads=1, n_threads_batch=1, type_k=0, type_v=0, verbose=False
    )
    ours = exact_llama.chat("Why is the sky blue? 天空 🌈", temperature=0, max_tokens=20)
    tokens = theirs.generate(ours.started.prompt_ids, temp=0, repeat_penalty=1)
    assert [next(tokens) for _ in range(20)] == ours.ids
    theirs.close()


def test_the_tokenizer_outlives_the_weights(tiny_llama, tmp_path):
    with open_engine(f"llama.cpp:{tiny_llama}", data_dir=tmp_path, threads=1) as engine:
        before = engine.tokenizer.encode("still here", controls=False)
    assert engine.tokenizer.encode("still here", controls=False) == before


def test_a_missing_gpu_is_named(engine_options):
    with pytest.raises(ModelError, match="no cuda:63 device"):
        open_engine(f"llama.cpp:{SMALL}", device="cuda:63", **engine_options)


@pytest.mark.usefixtures("llama")
def test_torch_is_not_imported_and_a_program_may_exit_in_mid_reply(data_dir):
    program = f"""
import sys
from tokendial.core import Request, Sampling
from tokendial.engines import open_engine
engine = open_engine("llama.cpp:{SMALL}", data_dir={str(data_dir)!r}, threads=1, context=512)
stream = engine.stream(Request("Go on", Sampling(ignore_eos=True)))
engine.chat("Hi", max_tokens=2)
print(sorted({{"torch", "transformers", "gradio"}} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[]\n", "")


def test_the_faster_option_is_kept_at_little_cost_and_dropped_when_it_slows():
    chooser = Chooser(["many", "few"])

    def mean_step(**costs):
        total = 0
        for _ in range(8000):
            option = chooser.choose()
            chooser.note(option, costs[option])
            total += costs[option]
        return total / 8000

    assert mean_step(many=1, few=2) < 1.01
    assert mean_step(many=9, few=2) < 2.02
    assert mean_step(many=1, few=2) < 1.15
    assert mean_step(many=1, few=2) < 1.01
    chooser.note("many", 1000)  # one stall does not rule it out for long
    assert mean_step(many=1, few=2) < 1.3


@pytest.mark.skipif(
    os.name == "nt" or llama_cpp.llama_supports_gpu_offload(), reason="not a CPU build"
)
def test_this_llama_cpp_still_has_the_kernel_switch(llama):
    assert llama._worker._backend._tuner is not None
