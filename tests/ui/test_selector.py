"""The model selector in Chromium: one model on three engines, beside one that is slow to load."""

from dataclasses import replace
from unittest import mock

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.app import running
from tests.support.browser import PHONE
from tests.ui import parrot
from tokendial.engines import registry

MODELS = ["parrot:grey", "dodo:grey", "macaw:grey", "parrot:slow", "dodo:last"]


@pytest.fixture(scope="module")
def local(data_dir):
    with parrot.installed():
        kinds = registry.engine_kinds()
        kinds = {**kinds, "macaw": replace(kinds["parrot"], name="macaw")}
        with (
            mock.patch.object(registry, "engine_kinds", lambda: kinds),
            running(data_dir, model=MODELS, max_reply_tokens=77) as app,
        ):
            yield app


def opened(chat):
    chat.view.locator(".td-selector").click()
    return chat.dialog.locator(".td-model")


def engine(chat, model):
    return chat.dialog.locator(f'[data-model="{model}"]')


def test_a_model_is_one_row_whose_engines_are_picked_by_key_or_pointer(local, visit):
    chat = visit(local.url)
    chosen, keyboard = chat.view.locator(".td-selector"), chat.page.keyboard
    chosen.focus()
    keyboard.press("Enter")
    rows = chat.dialog.locator(".td-model")
    expect(rows.locator(".td-model-name")).to_have_text(["grey", "slow", "last"])
    expect(rows.first.locator(".td-engine")).to_have_text(["parrot", "dodo", "macaw"])
    expect(rows.first).to_contain_text("dodo: The dodo is extinct.")
    expect(engine(chat, "parrot:grey")).to_be_focused()
    for key in ("Tab", "Enter"):
        keyboard.press(key)
    expect(engine(chat, "parrot:grey")).to_have_attribute("aria-current", "true")
    for key in ("Tab", "Enter"):
        keyboard.press(key)
    expect(chat.dialog).to_have_count(0)
    expect(chosen).to_contain_text("macaw")
    expect(chosen).to_be_focused()

    chosen.dblclick()
    expect(engine(chat, "macaw:grey")).to_be_focused()
    chat.button("grey").dblclick()
    expect(chat.dialog).to_have_count(0)
    expect(chosen).to_contain_text("macaw")


def test_focus_and_a_held_click_survive_progress_and_a_removal_can_be_taken_back(local, visit):
    parrot.renew()
    for model in ("parrot:red", "macaw:red", "parrot:blue"):
        local.catalog.add(model)
    # A list that is scrolled to its end moves under the pointer when it loses a row.
    chat = visit(local.url, viewport={"width": 1360, "height": 1300})
    rows = opened(chat)
    chat.button("slow").click()
    expect(engine(chat, "parrot:slow")).to_contain_text("Downloading 40%")
    expect(chat.button("slow")).to_be_focused()
    chat.button("Remove red").dblclick(delay=300)
    expect(rows.locator(".td-model-name")).to_have_text(["grey", "slow", "last", "blue"])
    chat.button("Take back").click()
    expect(rows.last.locator(".td-engine")).to_have_text(["parrot", "macaw"])
    chat.button("Remove red").press("Enter")
    expect(engine(chat, "parrot:slow")).to_be_focused()

    engine(chat, "parrot:grey").hover()
    chat.page.mouse.down()
    local.catalog.remove("parrot:blue")
    expect(rows).to_have_count(3)
    chat.page.mouse.up()
    expect(chat.view.locator(".td-selector")).to_contain_text("grey")
    parrot.go_on.release()


def test_it_fits_a_phone_and_tells_models_of_one_name_apart(local, visit):
    long = "a-model-with-a-very-long-name-indeed-1.7B-Instruct-abliterated"
    added = [local.catalog.add(f"parrot:{owner}/{long}") for owner in ("ada", "bob")]
    chat = visit(local.url, viewport=PHONE, locale="zh-CN")
    expect(opened(chat).last).to_contain_text(f"bob/{long}")
    assert chat.dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    expect(chat.dialog).to_contain_text("英文原文如下：The dodo is extinct.")
    assert not Axe().run(chat.page, "dialog").response["violations"]
    for model in added:
        local.catalog.remove(model)


def test_a_loaded_model_tells_its_reply_limit_and_whether_it_thinks(local, visit):
    info = visit(local.url).page.evaluate("""async () => {
        const { models } = await tokendial.load("static/models.js");
        return models.find("parrot:grey").info;
    }""")
    assert (info["reply_limit"], info["thinking_switch"]) == (77, True)
