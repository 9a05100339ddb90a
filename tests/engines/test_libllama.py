"""The functions that the bindings leave out are still there, and we can do without the C++ one."""

import llama_cpp
import pytest

from tests.support.tiny_models import save, tiny_model
from tokendial.engines import libllama, open_engine


@pytest.mark.skipif(llama_cpp.llama_supports_gpu_offload(), reason="not a CPU build")
def test_a_cpu_build_can_be_asked_for_its_gpus():
    assert libllama.free_gpu_memory() == []


def test_a_build_without_the_kernel_switch_gives_the_same_reply(tmp_path, monkeypatch):
    source = f"llama.cpp:{save(tiny_model(), tmp_path / 'tiny')}#f32"
    dials = {"temperature": 0, "max_tokens": 8, "ignore_eos": True}
    with open_engine(source, data_dir=tmp_path, threads=1) as engine:
        usual = engine.chat("Hi", **dials).ids
    monkeypatch.setattr(libllama, "_GET_SCHED", "no_such_symbol")
    with open_engine(source, data_dir=tmp_path, threads=1) as engine:
        assert engine._worker._backend._tuner is None
        assert engine.chat("Hi", **dials).ids == usual
