from tokendial.engines.models.fetch import fetch_model
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.models.inventory import is_on_disk
from tokendial.engines.progress import silent


def test_a_model_is_ready_only_after_each_step_that_its_engine_needs(hub, tiny, options):
    source = hub.publish("acme/tiny", tiny)

    def ready():
        before = hub.requests
        asked = [("transformers", source), ("llama.cpp", source), ("llama.cpp", f"{source}#f16")]
        answers = [is_on_disk(engine, name, options) for engine, name in asked]
        assert hub.requests == before
        return answers

    assert ready() == [False, False, False]
    fetch_model(source, options, silent)
    assert ready() == [True, False, False]
    assert not options.data_dir.exists()
    fetch_gguf(source, options, silent)
    assert ready() == [True, True, False]


def test_a_broken_model_is_not_ready_and_a_remote_one_needs_nothing(tiny, options):
    (tiny / "model.safetensors").write_bytes(b"")
    assert not is_on_disk("transformers", str(tiny), options)
    assert is_on_disk("openai", "http://127.0.0.1:1/v1", options)
