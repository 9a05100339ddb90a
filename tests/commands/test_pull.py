import pytest

from tests.support.stand_in_hub import StandInHub
from tests.support.tiny_models import save, tiny_model
from tokendial.commands import main
from tokendial.engines import open_engine


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with StandInHub.in_use(tmp_path / "cache", monkeypatch) as hub:
        hub.publish("acme/llama", save(tiny_model(), tmp_path / "llama"))
        hub.publish("acme/gpt2", save(tiny_model("gpt2"), tmp_path / "gpt2"))
        yield hub


def pull(*models):
    return main(["pull", "--data-dir", "data", *(f"--model={model}" for model in models)])


def test_after_a_pull_both_engines_run_without_a_network(hub, capsys):
    assert pull("acme/llama", "acme/gpt2") == 0
    lines = capsys.readouterr().out
    assert "ready    llama.cpp:acme/llama" in lines
    assert "ready    transformers:acme/gpt2" in lines
    assert "failed" not in lines
    hub.close()
    for model in "llama.cpp:acme/llama", "transformers:acme/llama":
        with open_engine(model, data_dir="data", threads=1) as engine:
            assert (
                engine.chat("Hi", max_tokens=2, ignore_eos=True).finish.usage.completion_tokens == 2
            )


@pytest.mark.parametrize("bad", ["transformers:acme/typo", "llama.cpp:acme/gpt2"])
def test_one_failure_is_reported_and_the_rest_are_still_pulled(hub, capsys, bad):
    assert pull(bad, "transformers:acme/llama") == 2
    printed = capsys.readouterr()
    assert f"failed   {bad}" in printed.err
    assert "ready    transformers:acme/llama" in printed.out
