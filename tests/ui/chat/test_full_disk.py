from unittest import mock

from playwright.sync_api import expect

from tests.storage.test_database import allow_pages
from tests.ui import parrot
from tokendial.storage.conversations.store import Store
from tokendial.ui import page

LONG = "x" * 20_000


def test_a_full_disk_is_explained_and_the_typed_text_survives(start_app, visit, tmp_path):
    store = Store(tmp_path / "conversations.sqlite")  # the app closes it
    with parrot.installed(), mock.patch.object(page, "Store", return_value=store):
        chat = visit(start_app(model=["parrot:polly"]).url)
        chat.say("before")
        allow_pages(store, 1)
        chat.send(LONG)
        expect(chat.error).to_contain_text("disk is full")
        expect(chat.box).to_have_value(LONG)

        allow_pages(store, 10_000)
        assert chat.say("after") == "after"
        chat.reload()
        expect(chat.questions).to_have_text(["before", "after"])
