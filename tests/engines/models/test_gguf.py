import gguf
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tiny_models import gguf_logits
from tokendial.core.errors import ModelError
from tokendial.engines import open_engine
from tokendial.engines.models.convert.to_gguf.support import Unconvertible
from tokendial.engines.models.fetch import fetch_model, fetch_text_files
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.models.gguf_check import check_gguf
from tokendial.engines.progress import silent

NAMES = [
    "Tiny-BF16.gguf",
    "Tiny-f16.gguf",
    "Tiny-IQ4_XS.gguf",
    "Tiny.Q4_K_M.gguf",
    "Tiny-Q6_K.gguf",
    "T-Q6_K_L.gguf",
    "mmproj-F16.gguf",
]


@pytest.fixture
def many(hub, tiny_gguf):
    files = dict.fromkeys(NAMES, tiny_gguf.read_bytes()) | {"mmproj-F16.gguf": b"a projector"}
    return hub.publish("acme/Tiny-GGUF", files)


@pytest.fixture
def shards(tiny_gguf, tmp_path):
    """The tiny model in three files, split by the gguf package."""
    (folder := tmp_path / "shards").mkdir()
    whole = gguf.GGUFReader(tiny_gguf)
    writer = gguf.GGUFWriter(folder / "tiny-F32.gguf", "llama", split_max_tensors=8)
    for key, field in whole.fields.items():
        if not key.startswith("GGUF.") and key != "general.architecture":
            writer.add_key_value(key, field.contents(), field.types[0], field.types[-1])
    for tensor in whole.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return sorted(folder.iterdir())


@pytest.mark.parametrize(
    ("suffix", "name"),
    [
        ("", "Tiny.Q4_K_M.gguf"),
        ("#F16", "Tiny-f16.gguf"),
        ("#q6_k", "Tiny-Q6_K.gguf"),
        ("#Q6_K_L", "T-Q6_K_L.gguf"),
        ("#Tiny-BF16.gguf", "Tiny-BF16.gguf"),
        ("/Tiny-IQ4_XS.gguf", "Tiny-IQ4_XS.gguf"),
    ],
)
def test_one_file_of_a_hub_repository_is_downloaded_once(hub, many, options, suffix, name):
    assert fetch_gguf(many + suffix, options, silent).name == name
    assert hub.downloads == ["mmproj-F16.gguf", name]
    before = hub.requests
    assert fetch_gguf(many + suffix, options, silent).name == name
    assert hub.requests == before


def test_a_second_quantisation_is_fetched_beside_the_first(many, options):
    fetch_gguf(many, options, silent)
    assert fetch_gguf(f"{many}#bf16", options, silent).name == "Tiny-BF16.gguf"


def test_a_cached_config_does_not_hide_the_hubs_gguf_files(hub, many, tiny, options):
    for name in "config.json", "tokenizer.json":
        hub.repositories[many][name] = (tiny / name).read_bytes()
    fetch_text_files(many, options, silent)
    assert fetch_gguf(many, options, silent).name == "Tiny.Q4_K_M.gguf"


def test_an_unknown_tag_lists_the_choices(many, options):
    with pytest.raises(ModelError, match=r"no GGUF file for #q2_k.*Tiny-IQ4_XS\.gguf"):
        fetch_gguf(f"{many}#Q2_K", options, silent)


def test_an_unknown_conversion_lists_the_choices(tiny, options):
    with pytest.raises(ModelError, match=r"Cannot convert to #q9.*#q4_k_m"):
        fetch_gguf(f"{tiny}#q9", options, silent)


def test_a_sharded_hub_model_is_fetched_whole_and_runs(hub, shards, tiny_gguf, options):
    files = {f"F32/{shard.name}": shard.read_bytes() for shard in shards}
    source = hub.publish("acme/big-GGUF", files | {"tiny-Q4_K_M.gguf": b"other"}) + "#F32"
    first = fetch_gguf(source, options, silent)
    assert hub.downloads == list(files)
    assert len(files) == 3
    np.testing.assert_array_equal(gguf_logits(first, [5, 6, 7]), gguf_logits(tiny_gguf, [5, 6, 7]))
    with open_engine(f"llama.cpp:{source}", data_dir=options.data_dir, threads=1) as engine:
        assert engine.chat("Hi", max_tokens=3, ignore_eos=True).finish.usage.completion_tokens == 3


def test_any_shard_or_their_folder_names_the_model(shards, options):
    assert fetch_gguf(str(shards[1]), options, silent) == shards[0]
    assert fetch_gguf(str(shards[1].parent), options, silent) == shards[0]


def test_a_missing_shard_is_named(shards, options):
    shards[2].unlink()
    for source in shards[0], shards[0].parent:
        with pytest.raises(ModelError, match="00003-of-00003"):
            fetch_gguf(str(source), options, silent)


def test_a_path_may_hold_a_hash_spaces_and_any_letter_case(tiny_gguf, tmp_path, options):
    (path := tmp_path / "my 模型 #1.GGUF").write_bytes(tiny_gguf.read_bytes())
    assert fetch_gguf(str(path), options, silent) == path
    assert fetch_gguf(str(tmp_path), options, silent) == path


def test_a_mistyped_file_is_not_sought_on_the_hub(hub, options):
    with pytest.raises(ModelError, match=r"There is no model at models/tiny\.gguf"):
        fetch_gguf("models/tiny.gguf", options, silent)
    assert hub.requests == 0


def test_transformers_sends_gguf_files_to_llama_cpp(many, options):
    with pytest.raises(ModelError, match=f"Run it as llama.cpp:{many}"):
        fetch_model(many, options, silent)


def test_no_weights_are_downloaded_for_a_model_that_cannot_be_converted(hub, tiny, options):
    (tiny / "config.json").write_text('{"model_type": "gemma3"}', "utf-8")
    with pytest.raises(Unconvertible, match=r"gemma3.*transformers:acme/gemma"):
        fetch_gguf(hub.publish("acme/gemma", tiny), options, silent)
    assert "model.safetensors" not in hub.downloads


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-1], "is truncated: it has"),
        (lambda data: data[:2000], "ends inside its header"),
        (lambda data: b"", "is not a GGUF file"),
        (lambda data: data[:4] + bytes(4) + data[8:], "damaged or outdated header"),
    ],
)
def test_a_damaged_file_is_named(tiny_gguf, tmp_path, options, damage, message):
    (path := tmp_path / "broken.gguf").write_bytes(damage(tiny_gguf.read_bytes()))
    with pytest.raises(ModelError, match=f"broken.gguf.*{message}"):
        fetch_gguf(str(path), options, silent)


@given(at=st.integers(0, 15_000), junk=st.binary(min_size=1, max_size=8))
def test_a_cut_file_is_refused_whatever_its_header_says(tiny_gguf, at, junk):
    data = tiny_gguf.read_bytes()[:100_000]
    (path := tiny_gguf.with_name("fuzzed.gguf")).write_bytes(
        data[: at + 24] + junk + data[at + 24 + len(junk) :]
    )
    with pytest.raises(ModelError):
        check_gguf(path)
