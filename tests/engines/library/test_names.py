import pytest

from tests.support.other_programs import give_ollama
from tokendial.core import SettingsError
from tokendial.engines.models.gguf_names import choose, model_files
from tokendial.engines.registry import split_spec


@pytest.mark.parametrize(
    ("pasted", "source"),
    [
        ("https://huggingface.co/o/r", "o/r"),
        (" huggingface.co/o/r/tree/main ", "o/r"),
        ("https://huggingface.co/o/r?local-app=ollama#how-to-use", "o/r"),
        ("https://huggingface.co/o/r/blob/main/Q8/m%201.gguf", "o/r/Q8/m 1.gguf"),
        ("https://huggingface.co/o/r/resolve/main/m.gguf?download=true", "o/r/m.gguf"),
        ("https://huggingface.co/o/r?show_file_info=m-Q4_0.gguf", "o/r/m-Q4_0.gguf"),
        ("https://huggingface.co/o/r/blob/main/config.json", "o/r"),
        ("hf.co/o/r:Q8_0", "o/r#q8_0"),
        ("hf.co/o/r:latest", "o/r"),
        ("hf://o/r", "o/r"),
        ("o/r:UD-Q4_K_XL", "o/r#ud-q4_k_xl"),
        ("o/r/", "o/r"),
        ('"o/r#q4_0"', "o/r#q4_0"),
        ("ollama run hf.co/o/r:Q8_0", "o/r#q8_0"),
        ("llama-server -hf o/r:Q8_0 --jinja", "o/r#q8_0"),
        ("hf download o/r m-Q4_0.gguf --local-dir .", "o/r/m-Q4_0.gguf"),
        ("llama-cli -ngl 9 -m /models/m.gguf", "/models/m.gguf"),
        ("ollama run --verbose qwen3:4b", "ollama:qwen3:4b"),
        ("https://ollama.com/library/qwen3:4b", "ollama:qwen3:4b"),
        (r"C:\models\m.gguf", r"C:\models\m.gguf"),
    ],
)
def test_a_name_is_understood_as_other_programs_spell_it(pasted, source):
    assert split_spec(pasted) == (None, source)
    assert split_spec(f"llama.cpp:{pasted}") == ("llama.cpp", source)
    assert split_spec(source) == (None, source)


def test_a_servers_address_is_left_alone():
    address = "https://huggingface.co/v1#o/r:fastest"
    assert split_spec(f"openai:{address}") == ("openai", address)


def test_a_name_of_ollamas_counts_once_ollama_holds_it(home):
    with pytest.raises(SettingsError, match="ollama pull qwen3:4b"):
        split_spec("qwen3:4b")
    give_ollama(home, "registry.ollama.ai/library/qwen3/4b", b"1")
    give_ollama(home, "registry.ollama.ai/library/phi4/latest", b"2")
    assert [split_spec(name)[1] for name in ("qwen3:4b", "phi4")] == [
        "ollama:qwen3:4b",
        "ollama:phi4",
    ]


def test_a_data_set_is_no_model():
    with pytest.raises(SettingsError, match="not a model's page"):
        split_spec("https://huggingface.co/datasets/o/r")


@pytest.mark.parametrize(
    "sidecar", ["mtp-m", "eagle3-m", "dflash-m", "dspark-m", "MTP/mtp-m", "imatrix"]
)
def test_a_sidecar_is_never_the_model(sidecar):
    names = [f"{sidecar}-Q4_K_M.gguf", "the-model-imatrix-F16.gguf", "the-model-MXFP4.gguf"]
    assert len(models := model_files(names)) == 2
    assert choose(models, "") == "the-model-MXFP4.gguf"
