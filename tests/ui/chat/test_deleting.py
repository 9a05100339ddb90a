"""Undo and Reset in Chromium: they take what was shown, no more, and leave no trace of it."""

import pytest
from playwright.sync_api import expect

from tests.support.app import running
from tests.support.browser import ChatPage
from tests.ui import parrot

UNDO = "Undo this exchange"


@pytest.fixture(scope="module")
def local(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:grey"]) as app:
        yield app


def say(chat, *texts):
    for text in texts:
        chat.box.press_sequentially(text)
        chat.reply_to(lambda: chat.box.press("Enter"))


def second_tab(chat):
    page = chat.page.context.new_page()
    page.goto(chat.page.url)
    return ChatPage(page).ready()


def test_undo_in_a_tab_that_is_behind_deletes_nothing_and_catches_up(local, visit):
    say(chat := visit(local.url), "one")
    behind = second_tab(chat)
    say(chat, "two", "three")
    behind.button(UNDO).click()
    expect(behind.view.locator(".td-toast")).to_contain_text("gone on in another tab")
    expect(behind.questions).to_have_text(["one", "two", "three"])
    behind.button(UNDO).click()
    expect(behind.questions).to_have_text(["one", "two"])


def test_a_double_click_on_undo_takes_one_exchange(local, visit):
    say(chat := visit(local.url), "one", "two", "three", "four")
    chat.button(UNDO).dblclick()
    expect(chat.box).to_have_value("four")

    chat.button(UNDO).click()  # a slower one, whose second click finds the next button there
    expect(chat.questions).to_have_count(2)
    chat.button(UNDO).hover()
    chat.page.mouse.down(click_count=2)
    chat.page.mouse.up(click_count=2)
    say(chat, "!")
    chat.reload()
    expect(chat.questions).to_have_text(["one", "two", "three\nfour!"])


@pytest.mark.parametrize("way", ["Reset", UNDO])
def test_deleted_text_is_gone_from_the_page_and_the_disk(local, visit, way):
    def on_disk():
        files = local.settings.data_dir.glob("conversations*")
        return any(b"regretted" in file.read_bytes() for file in files)

    say(chat := visit(local.url), "regretted")
    expect(chat.view.locator(".td-transcript [aria-live]")).to_have_text("regretted")
    assert on_disk()
    chat.button(way).click()
    if way == "Reset":
        chat.dialog.get_by_role("button", name="Reset").click()
    expect(chat.conversations).to_have_count(0)
    assert "regretted" not in chat.page.content()
    assert not on_disk()
