"""Undo and Reset in Chromium: they take what was shown, no more, and leave no trace of it."""

import pytest
from playwright.sync_api import expect

UNDO = "Undo this exchange"


def test_a_double_click_on_undo_takes_one_exchange(chat):
    for text in ("one", "two", "three", "four"):
        chat.say(text)
    chat.button(UNDO).dblclick()
    expect(chat.box).to_have_value("four")

    chat.button(UNDO).click()  # a slower one, whose second click finds the next button there
    expect(chat.questions).to_have_count(2)
    chat.button(UNDO).hover()
    chat.page.mouse.down(click_count=2)
    chat.page.mouse.up(click_count=2)
    chat.reply_to(lambda: chat.box.press("Enter"))
    chat.reload()
    expect(chat.questions).to_have_text(["one", "two", "three\nfour"])


@pytest.mark.parametrize("way", ["Reset", UNDO])
def test_deleted_text_is_gone_from_the_page_and_the_disk(local, chat, way):
    def on_disk():
        files = local.settings.data_dir.glob("conversations*")
        return any(b"regretted" in file.read_bytes() for file in files)

    chat.say("regretted")
    expect(chat.view.locator(".td-transcript [aria-live]")).to_have_text("regretted")
    assert on_disk()
    chat.button(way).click()
    expect(chat.conversations).to_have_count(0)
    assert "regretted" not in chat.page.content()
    assert not on_disk()
