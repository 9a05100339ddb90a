"""The model library in Chromium, with the real model behind a stand-in hub."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.app import DEFAULTS, running
from tests.support.browser import PHONE, type_into
from tests.support.models import SMALL
from tests.support.other_programs import give_ollama, move_home
from tests.support.page_client import PageClient, Refused
from tests.support.stand_in_hub import StandInHub
from tests.ui import parrot
from tokendial.app import App
from tokendial.engines import EngineOptions
from tokendial.engines.models.gguf import fetch_gguf
from tokendial.engines.progress import silent
from tokendial.settings import Settings

REPO = "acme/Smol-GGUF"
MODEL = f"llama.cpp:{REPO}#q8_0"


@pytest.fixture
def gguf(data_dir):
    return fetch_gguf(SMALL, EngineOptions(data_dir=data_dir), silent)


@pytest.fixture
def hub(gguf, tmp_path, monkeypatch):
    move_home(tmp_path / "home", monkeypatch)
    with parrot.installed(), StandInHub.in_use(tmp_path / "cache", monkeypatch) as hub:
        hub.publish(
            REPO, {"smol-Q8_0.gguf": gguf.read_bytes(), "smol-Q4_K_M.gguf": b"GGUF" * 10**6}
        )
        yield hub
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)


def start(tmp_path, port=0):
    settings = {
        "model": ["parrot:grey"],
        "context": 128,
        "data_dir": tmp_path / "data",
        "port": port,
    }
    return App(Settings(**DEFAULTS | settings))


def paste(chat, text):
    chat.view.locator(".td-selector").click()
    type_into(chat.dialog.get_by_label("Add a model"), text)
    chat.page.keyboard.press("Enter")


def open_settings(chat):
    chat.view.locator(".td-selector").click()
    chat.dialog.get_by_role("button", name="Settings of").dblclick()
    expect(chat.dialog).to_have_count(2)
    return chat.dialog.last


def test_paste_an_address_chat_raise_the_context_restart_and_find_it_all(hub, tmp_path, visit):
    with start(tmp_path) as app:
        chat = visit(app.url)
        paste(chat, f"https://huggingface.co/{REPO}/tree/main")
        picks = chat.dialog.locator(".td-pick")
        expect(picks).to_have_text(
            ["Q4_K_M 4 MB Fits in memory Suggested", "Q8_0 145 MB Fits in memory"]
        )
        expect(picks.first).to_be_focused()
        assert hub.downloads == []
        assert not Axe().run(chat.page, "dialog").response["violations"]
        picks.last.dblclick()
        expect(chat.dialog).to_have_count(0)
        chat.set_dials(temperature=0, max_tokens=8)
        assert "Paris" in chat.say("Name the capital of France.")

        chat.attach(notes="The cat sat on the mat. " * 30)
        expect(chat.chips).to_have_count(1)
        chat.send("Who sat?")
        expect(chat.error).to_contain_text("the context holds 128")
        chat.reply_to(chat.button("Raise the context to 512 tokens").dblclick)
        expect(chat.replies).to_have_count(2)
        expect(chat.view.locator(".td-meter")).to_contain_text("/ 512")
        port = int(app.url.rpartition(":")[2])

    with start(tmp_path, port) as app:
        chat.reload()
        expect(chat.replies).to_have_count(2)
        expect(chat.view.locator(".td-selector")).to_contain_text("Smol-GGUF#q8_0")
        assert chat.say("Say hello.")
        assert app.catalog.loaded(MODEL).info.context == 512
        assert hub.downloads == ["smol-Q8_0.gguf"]

        settings = open_settings(chat)
        expect(settings.get_by_label("Context")).to_have_value("512")
        expect(settings.get_by_label("Quantisation")).to_have_value("q8_0")
        assert not Axe().run(chat.page, "dialog:last-of-type").response["violations"]
        chat.button("Delete its files (145 MB)…").dblclick()
        assert list((tmp_path / "cache").rglob("*.gguf")), "a double click confirms nothing"
        chat.button("Delete").click()
        expect(chat.dialog.first).to_contain_text("To download or convert")
        assert not list((tmp_path / "cache").rglob("*.gguf"))


def test_a_wrong_name_is_not_added_and_ollamas_model_is_used_in_place(hub, gguf, tmp_path, visit):
    blob = give_ollama(tmp_path / "home", "registry.ollama.ai/library/smol/135m", gguf.read_bytes())
    with start(tmp_path) as app:
        chat = visit(app.url, viewport=PHONE)
        paste(chat, "acme/typo")
        expect(chat.dialog.get_by_role("alert")).to_contain_text("no such repository")
        type_into(chat.dialog.get_by_label("Add a model"), __file__)
        chat.page.keyboard.press("Enter")
        expect(chat.dialog.get_by_role("alert")).to_contain_text("not a GGUF file")
        expect(chat.dialog.locator(".td-model")).to_have_count(1)
        chat.dialog.locator("summary").click()
        assert chat.dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
        chat.button("smol:135m 145 MB Ollama").click()
        expect(chat.dialog).to_have_count(0)
        settings = open_settings(chat)
        expect(chat.button("Unload")).to_be_visible()
        expect(settings.get_by_role("button", name="Delete")).to_have_count(0)
        chat.button("Unload").click()
        expect(chat.dialog.first).to_contain_text("On disk")
        other = chat.second_tab()
        other.choose("llama.cpp:ollama:smol:135m")
        chat.button("Remove smol:135m").click()
        expect(other.view.locator(".td-selector")).to_contain_text("grey")
    blob.unlink()


@pytest.mark.parametrize(
    "name",
    [
        *("look_up_model", "found_models", "add_model", "remove_model", "model_settings"),
        *("model_quantisations", "configure_model", "unload_model", "delete_model_files"),
    ],
)
def test_a_visitor_of_a_shared_app_may_do_none_of_it(shared, name):
    with pytest.raises(Refused, match="This app is shared"):
        shared(name, model="parrot:grey", size=1, settings={})


@pytest.fixture(scope="module")
def shared(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:grey"], host="0.0.0.0") as app:
        yield PageClient(app.url)
