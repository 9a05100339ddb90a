"""The list of conversations in Chromium, with real keys and clicks."""

import json
import re
from dataclasses import replace

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.storage.conversations.test_paging import talk
from tests.support.app import running
from tests.support.browser import type_into
from tests.support.keys import Keys
from tests.support.page_client import PageClient
from tests.ui import parrot
from tokendial.storage.conversations import exchange

SECRET = """async () => (await tokendial.load("static/memory.js")).saved.get("visitor")"""


@pytest.fixture(scope="module")
def local(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:grey"], keep_days=1) as app:
        yield app


def elsewhere(chat):
    """The same visitor in another browser, which cannot tell this one what it does."""
    return PageClient(chat.page.url.rstrip("/"), chat.page.evaluate(SECRET))


def come_back(chat):
    chat.page.evaluate("dispatchEvent(new Event('focus'))")


def menu(chat, title):
    return chat.button(f"Rename, export or delete: {title}")


def search_box(chat):
    return chat.view.get_by_label("Search conversations")


def import_text(chat, text, press=None):
    with chat.page.expect_file_chooser() as chooser:
        (press or chat.button("Import").click)()
    file = {"name": "saved.json", "mimeType": "application/json", "buffer": text.encode()}
    chooser.value.set_files(file)


def downloaded(chat, press):
    with chat.page.expect_download() as download:
        press()
    return download.value.path().read_text(encoding="utf-8")


def titled(*titles):
    return exchange.to_json(replace(talk(2), title=title) for title in titles)


def test_every_control_works_by_keyboard_alone(local, visit):
    PageClient(local.url).import_chat("Stray")
    chat = visit(local.url)
    keys = Keys(chat.page)
    keys.press(chat.button("Bring them here"))
    expect(search_box(chat)).to_be_focused()
    import_text(chat, titled("apples", "pears"), lambda: keys.press(chat.button("Import")))
    expect(chat.conversations.first).to_have_attribute("aria-current", "true")
    everything = downloaded(chat, lambda: keys.press(chat.button("Export all")))
    assert json.loads(everything)["conversations"][-1]["title"] == "pears"
    keys.press(where := chat.view.locator(".td-kept summary"))
    expect(where).to_contain_text("Deleted after 1 day without use.")
    expect(chat.view.locator(".td-kept code")).to_be_visible()
    assert not Axe().run(chat.page, context=".td-sidebar").response["violations"]

    keys.type(search_box(chat), "APPLE")
    expect(chat.conversations).to_have_text(["apples"])
    keys.press(chat.button("apples"))
    expect(chat.button("apples")).to_have_attribute("aria-current", "true")
    keys.press(chat.button("New chat"))
    expect(chat.questions).to_have_count(0)

    keys.press(menu(chat, "apples"))
    assert downloaded(chat, lambda: keys.press(chat.button("Markdown"))).startswith("# apples")
    assert '"apples"' in downloaded(chat, lambda: keys.press(chat.button("JSON")))
    keys.type(title := chat.dialog.get_by_label("Title"), "   ")
    keys.press(title)
    expect(chat.dialog.get_by_role("alert")).to_contain_text("Type a title.")
    assert not Axe().run(chat.page, context="dialog[open]").response["violations"]
    keys.type(title, "<b>apple</b> pie")
    keys.press(chat.button("Rename"))
    expect(menu(chat, "<b>apple</b> pie")).to_be_focused()

    chat.page.keyboard.press("Enter")
    keys.press(chat.button("Delete"))
    expect(chat.view.locator(".td-conversations")).to_have_text("Nothing matches.")
    expect(search_box(chat)).to_be_focused()
    keys.press(chat.button("Take back"))
    expect(chat.conversations).to_have_text(["<b>apple</b> pie"])
    assert "Nothing matches." not in chat.view.locator(".td-conversations").inner_text()


def test_what_one_tab_does_shows_in_the_other(local, visit):
    import_text(chat := visit(local.url), titled("apples", "pears"))
    expect(chat.questions).to_have_count(1)
    other = chat.second_tab()
    menu(chat, "apples").click()
    type_into(chat.dialog.get_by_label("Title"), "plums")
    chat.button("Rename").click()
    expect(other.conversations).to_have_text(["pears", "plums"])

    menu(other, "pears").click()
    menu(chat, "pears").click()
    chat.button("Delete").click()
    expect(chat.toasts.last).to_contain_text("“pears” was deleted.")
    expect(other.conversations).to_have_text(["plums"])
    expect(other.questions).to_have_count(0)
    other.button("JSON").click()
    expect(other.dialog.get_by_role("alert")).to_have_text("This conversation has been deleted.")

    chat.button("Take back").click()
    expect(other.conversations).to_have_text(["pears", "plums"])
    expect(chat.questions).to_have_count(1)


def test_a_redraw_keeps_the_focus_the_menu_the_search_words_and_a_click(local, visit):
    chat = visit(local.url)
    other = elsewhere(chat)
    ids = [other.import_chat(question) for question in ("tea one", "tea two", "coffee")]

    def redraw(*titles):
        come_back(chat)
        expect(chat.conversations).to_have_text(list(titles))

    type_into(search_box(chat), "tea")
    expect(chat.conversations).to_have_text(["tea two", "tea one"])
    Keys(chat.page).to(menu(chat, "tea one"))
    other.reply(ids[0], text="more")
    redraw("tea one", "tea two")
    expect(menu(chat, "tea one")).to_be_focused()

    chat.page.keyboard.press("Enter")
    chat.page.keyboard.type("green")
    other.reply(ids[0], text="still more")
    other.import_chat("tea three")
    redraw("tea three", "tea one", "tea two")
    expect(chat.dialog.get_by_label("Title")).to_have_value("green")
    chat.button("Delete").click()
    expect(chat.toasts.last).to_contain_text("has changed in another tab")
    expect(menu(chat, "tea one")).to_be_focused()

    other("chat.delete", conversation=ids[0], updated=other("chat.search")[1]["updated"])
    redraw("tea three", "tea two")
    expect(chat.button("tea two")).to_be_focused()

    chat.button("tea two").hover()
    chat.page.mouse.down()
    other("chat.rename", conversation=ids[1], title="tea for two")
    redraw("tea three", "tea for two")
    chat.page.mouse.up()
    expect(chat.questions).to_have_text(["tea two"])
    chat.reload()
    expect(search_box(chat)).to_have_value("tea")
    expect(chat.conversations).to_have_count(2)


def test_an_import_keeps_its_date_and_says_what_it_added(local, visit):
    chat = visit(local.url, timezone_id="UTC")
    import_text(chat, downloaded(chat, chat.button("Export all").click))
    expect(chat.toasts.last).to_have_text("saved.json holds no conversations.")
    old = exchange.to_json([replace(talk(2), title="Old", updated=1.6e9)])
    import_text(chat, old)
    expect(chat.toasts.last).to_have_text("Conversations imported: 1.")
    import_text(chat, old + titled("New"))
    expect(chat.toasts.last).to_contain_text("imported: 1. 1 conversation was here already")
    expect(chat.conversations).to_have_text(["New", "Old"])
    expect(chat.view.locator(".td-conversations h2")).to_have_text(["Today", "Earlier"])
    menu(chat, "Old").click()
    expect(chat.dialog).to_contain_text(re.compile("Last changed: Sep 13, 2020"))
