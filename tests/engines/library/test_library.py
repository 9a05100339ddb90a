import stat
import sys

import pytest
from huggingface_hub import constants, hf_hub_download, scan_cache_dir

from tests.support.app import models_paused
from tests.support.other_programs import give_lm_studio, give_ollama
from tokendial.core import Busy, InvalidRequest, ModelError, Request, Sampling, SettingsError
from tokendial.engines.library.found import found
from tokendial.engines.library.quantisations import Room, quantisations
from tokendial.engines.options import ModelOptions

GB = 10**9


def offered(library):
    return [listing.id for listing in library.catalog.listings()[1:]]


def test_quantisations_are_listed_with_their_sizes_before_any_download(quantised, hub, options):
    listed = quantisations(quantised, options, Room(GB, 0, GB))
    files = hub.repositories[quantised]
    projector = len(files["mmproj-F16.gguf"])
    sizes = [len(files[f"m-{t}.gguf"]) + projector for t in ("Q4_K_M", "UD-Q4_K_XL", "Q8_0")]
    assert [(one.tag, one.suggested) for one in listed] == [
        ("q4_k_m", True),
        ("ud-q4_k_xl", False),
        ("q8_0", False),
    ]
    assert [one.size for one in listed] == [one.download for one in listed] == sizes
    assert hub.downloads == []
    with pytest.raises(ModelError, match=r"has no q2_k\. Choose from q8_0, q4_k_m"):
        quantisations(f"{quantised}#q2_k", options, Room(GB, 0, GB))


def test_a_conversion_is_estimated_from_the_weights(hub, tiny, options):
    listed = quantisations(hub.publish("acme/tiny", tiny), options, Room(GB, 0, GB))
    assert [one.source for one in listed if one.suggested] == ["acme/tiny"]
    assert {one.download for one in listed} == {(tiny / "model.safetensors").stat().st_size}


@pytest.mark.parametrize(
    ("room", "fit"),
    [
        (Room(8 * GB, 0, 9 * GB), "memory"),
        (Room(8 * GB, 6 * GB, 9 * GB), "gpu"),
        (Room(8 * GB, 4 * GB, 9 * GB), "partly"),
        (Room(4 * GB, 0, 9 * GB), "no"),
        (Room(8 * GB, 0, 3 * GB), "disk"),
    ],
)
def test_whether_four_gigabytes_fit(room, fit):
    assert room.fit(4 * GB, 4 * GB) == fit


def test_what_other_programs_hold_is_found_by_name_and_used_in_place(
    start, home, hub, quantised, tiny, tiny_gguf
):
    data = tiny_gguf.read_bytes()
    give_ollama(home, "registry.ollama.ai/library/tiny/1b", data)
    give_ollama(home, "hf.co/acme/pulled/Q8_0", data)
    give_lm_studio(home, "acme/studio/s-Q6_K.gguf", data)
    give_lm_studio(home, "acme/studio/mmproj-s-F16.gguf", data)
    spaced = give_lm_studio(home, "me/My 模型/m-Q8_0.gguf", data).parent
    give_lm_studio(home, "acme/half/h-Q6_K-00001-of-00002.gguf", data)
    hf_hub_download(quantised, "m-Q8_0.gguf")
    hub.publish("acme/tiny", tiny)
    for file in tiny.iterdir():
        hf_hub_download("acme/tiny", file.name)
    assert [(model.source, model.holder) for model in found()] == [
        (f"{spaced}#q8_0", "LM Studio"),
        ("acme/m-GGUF#q8_0", "Hugging Face"),
        ("acme/pulled#q8_0", "Ollama"),
        ("acme/studio#q6_k", "LM Studio"),
        ("acme/tiny", "Hugging Face"),
        ("ollama:tiny:1b", "Ollama"),
    ]
    library, requests = start(), hub.requests
    for model in found():
        id = library.add(model.source)
        assert library.catalog.load(id).generate("a", max_tokens=1).finish
        assert not library.own_files(model.source).downloaded
    assert hub.requests == requests


def test_added_models_and_their_settings_outlast_a_restart(start, quantised, hub):
    first = start()
    model = first.add(f"https://huggingface.co/{quantised}")
    first.catalog.load(model)
    first.configure(model, ModelOptions(context=64, quantisation="q8_0", gpu_layers=0))
    assert first.catalog.listing(model).state == "idle"

    again = start(per_model={quantised: {"context": 32}})
    assert offered(again) == [model]
    assert again.catalog.load(model).info.context == 64
    assert hub.downloads == ["mmproj-F16.gguf", "m-Q4_K_M.gguf", "m-Q8_0.gguf"]
    again.configure(model, ModelOptions())
    assert again.catalog.load(model).info.context == 32
    assert offered(start(shared=True)) == []
    again.remove(model)
    assert offered(start()) == []


def test_another_quantisation_of_a_model_that_names_one_takes_its_place(start, quantised):
    library = start()
    model = library.add(f"{quantised}:Q4_K_M")
    other = library.configure(model, ModelOptions(context=64, quantisation="Q8_0"))
    assert offered(start()) == [other] == [f"llama.cpp:{quantised}#q8_0"]
    assert start().chosen(other) == ModelOptions(context=64)


def test_a_relative_path_is_found_again_from_another_folder(start, tiny, monkeypatch):
    monkeypatch.chdir(tiny.parent)
    library = start()
    library.add("tiny")
    library.remove(f"transformers:{tiny}")
    monkeypatch.chdir(tiny)
    assert offered(start()) == [f"llama.cpp:{tiny}"]


def test_a_key_is_kept_from_other_users_and_goes_with_its_model(start, tmp_path):
    library, file = start(), tmp_path / "data" / "library.json"
    model = library.add("openai:http://127.0.0.1:9/v1", ModelOptions(remote_key="sesame"))
    options = start().catalog.per_model.resolve("openai", "http://127.0.0.1:9/v1")[1]
    assert options.remote_key.get_secret_value() == "sesame"
    assert sys.platform == "win32" or stat.S_IMODE(file.stat().st_mode) == 0o600
    library.remove(model)
    assert "sesame" not in file.read_text()


def test_a_damaged_library_is_left_as_it_is_and_the_app_starts(start, tmp_path, caplog):
    (tmp_path / "data").mkdir()
    (file := tmp_path / "data" / "library.json").write_text('{"models": ["a/b",')
    library = start()
    assert "cannot be read" in caplog.text
    with pytest.raises(SettingsError, match="cannot be read"):
        library.add("c/d")
    assert file.read_text() == '{"models": ["a/b",'


def test_only_our_own_files_are_deleted_and_none_that_another_model_needs(
    start, hub, quantised, tiny
):
    hf_hub_download(quantised, "m-Q8_0.gguf")
    library = start()
    names = [quantised, hub.publish("acme/tiny", tiny), "acme/tiny#f16", str(tiny)]
    gguf, whole, tagged, folder = names
    for name in names:
        library.catalog.load(library.add(name))

    def delete(model):
        size = library.own_files(model).size
        with pytest.raises(InvalidRequest, match="more files now"):
            library.delete_files(model, size - 1)
        library.delete_files(model, size)
        assert library.own_files(model).size == 0

    def cached():
        revisions = (
            one for repo in scan_cache_dir(constants.HF_HUB_CACHE).repos for one in repo.revisions
        )
        return {file.file_name for revision in revisions for file in revision.files}

    before, downloads = set(tiny.iterdir()), len(hub.downloads)
    for model in (gguf, whole, folder):
        delete(model)
    assert set(tiny.iterdir()) == before
    assert cached() == {"m-Q8_0.gguf", *(file.name for file in before)}
    library.unload(tagged)
    library.catalog.load(tagged)
    assert len(hub.downloads) == downloads

    for listing in library.catalog.listings():
        if listing.source == "acme/tiny":
            library.remove(listing.id)
    delete(tagged)
    assert cached() == {"m-Q8_0.gguf"}
    blobs = scan_cache_dir(constants.HF_HUB_CACHE).repos
    assert sum(len(list(repo.repo_path.glob("blobs/*"))) for repo in blobs) == 1


@pytest.mark.parametrize("named", ["link", "blob", "folder"])
def test_a_file_that_a_listed_path_leads_to_is_not_deleted(start, quantised, named):
    library = start()
    library.catalog.load(library.add(quantised))
    file, projector = sorted(library.own_files(quantised).downloaded)
    library.add(str({"link": file, "blob": file.resolve(), "folder": file.parent}[named]))
    # A blob has no name, so nothing ties the projector to it.
    assert library.own_files(quantised).downloaded == ({projector} if named == "blob" else set())


def test_the_files_of_an_earlier_quantisation_can_still_be_deleted(start, quantised):
    library = start()
    library.catalog.load(model := library.add(f"{quantised}#q8_0"))
    with pytest.raises(ModelError, match="has no banana"):
        library.configure(model, ModelOptions(quantisation="banana"))
    library.configure(model, ModelOptions(quantisation="q4_k_m"))
    downloaded = library.own_files(f"{quantised}#q4_k_m").downloaded
    assert {file.name for file in downloaded} == {"m-Q8_0.gguf", "mmproj-F16.gguf"}


def test_per_model_knows_a_path_however_it_is_written_and_warns_of_a_typo(
    start, tiny_gguf, monkeypatch, caplog
):
    monkeypatch.chdir(tiny_gguf.parent)
    library = start(per_model={tiny_gguf.name: {"context": 48}, "acme/typo": {}})
    assert library.catalog.load().info.context == 48
    assert [record.args for record in caplog.records] == [("acme/typo",)]


def test_a_model_that_is_writing_is_not_unloaded(start):
    library = start()
    model = library.catalog.default
    with models_paused(), library.catalog.stream(model, Request("a", Sampling(max_tokens=2))):
        with pytest.raises(Busy, match="writing a reply"):
            library.configure(model, ModelOptions(context=64))
        assert library.chosen(model) == ModelOptions()
