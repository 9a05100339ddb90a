"""The app on a disk that is really full, or really read-only."""

import pytest
from playwright.sync_api import expect

from tests.support.app import running
from tests.support.page_client import PageClient
from tests.ui import parrot

LONG = "x" * 20_000
MODEL = {"model": ["parrot:polly"]}


@pytest.fixture(autouse=True)
def _engines():
    with parrot.installed():
        yield


def test_a_full_disk_is_explained_and_the_typed_text_survives(disk, start_app, visit):
    chat = visit(start_app(**MODEL, data_dir=disk.path).url)
    chat.say("before")
    disk.fill()
    chat.send(LONG)
    expect(chat.error).to_contain_text("disk is full")
    expect(chat.box).to_have_value(LONG)

    chat.button("Reset").click()
    expect(chat.view.locator(".td-toast")).to_contain_text("disk is full")
    expect(chat.questions).to_have_text(["before"])

    disk.restore()
    assert chat.say("after") == "after"
    chat.reload()
    expect(chat.questions).to_have_text(["before", "after"])


def test_the_app_starts_and_stored_chats_can_be_read(data_dir, disk, spoil, caplog):
    settings = {**MODEL, "data_dir": disk.path, "feedback": True}
    with running(data_dir, **settings) as app:
        stored = (earlier := PageClient(app.url)).import_chat("Stored")
    spoil()
    with running(data_dir, **settings) as app:
        browser = PageClient(app.url, earlier.secret)
        assert browser.titles() == ["Stored"]
        (shown,) = browser("chat.open", conversation=stored)["messages"]
        assert shown["text"] == "Stored"
        assert browser("chat.flip", conversation=stored, message=shown["id"])["messages"] == [shown]
    assert "Nothing can be saved" in caplog.text


def test_where_there_is_no_store_and_none_can_be_made_chats_are_held_in_memory(
    disk, spoil, start_app, visit
):
    spoil()
    chat = visit(start_app(**MODEL, data_dir=disk.path / "new", feedback=True).url)
    expect(chat.view.locator(".td-kept").first).to_contain_text("Not saved")
    assert chat.say("Hello") == "Hello"
