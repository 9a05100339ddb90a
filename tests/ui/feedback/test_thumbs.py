"""Which replies have thumbs, and what they show."""

from contextlib import closing
from unittest import mock

import pytest
from playwright.sync_api import expect

from tests.storage.conversations.test_paging import talk
from tests.support.app import running
from tests.support.browser import type_into
from tests.support.page_client import PageClient, Refused
from tests.ui import parrot
from tests.ui.chat.test_sidebar import come_back, elsewhere, import_text
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.store import FILE, Store
from tokendial.storage.database import Database


@pytest.fixture(scope="module")
def local(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:grey"], feedback=True) as app:
        yield app


def test_only_a_reply_from_here_has_thumbs_and_they_follow_other_browsers(local, visit):
    def shows(tab, thumb):
        pressed = tab.view.locator("[data-rating][aria-pressed=true]")
        expect(pressed).to_have_accessible_name(thumb)

    import_text(chat := visit(local.url), exchange.to_json([talk(2)]))
    expect(chat.replies).to_have_count(1)
    chat.say("Hello")
    expect(chat.replies.last.locator("[data-rating]")).to_have_count(2)
    expect(chat.replies.first.locator("[data-rating]")).to_have_count(0)

    tab, other = chat.second_tab(), elsewhere(chat)
    chat.button("Good reply").click()
    type_into(chat.dialog.get_by_label("Comment"), "Fine")
    chat.button("Send feedback").click()
    shows(chat, "Good reply")
    shows(tab, "Good reply")

    where = {"conversation": other("chat.search")[0]["id"]}
    (where["message"],) = other("feedback.given", **where)
    other("feedback.send", **where, rating="down", comment="Poor")
    come_back(tab)
    shows(tab, "Bad reply")
    chat.button("Bad reply").click()
    expect(chat.dialog.get_by_label("Comment")).to_have_value("Poor")
    chat.button("Withdraw").click()
    expect(tab.view.locator("[data-rating][aria-pressed=true]")).to_have_count(0)


def test_the_ratings_of_a_long_conversation_take_a_few_queries_and_no_text(local):
    conversation, browser = talk(400), PageClient(local.url)
    imported, *replies = [node for node in conversation.nodes.values() if node.reply]
    with closing(Store(local.settings.data_dir / FILE)) as store:
        store.add_all("browser:lost", [conversation])
        for node in replies:
            store.update("browser:lost", conversation.id, node, {"tokens": []})
    browser("chat.adopt")
    chat = {"conversation": conversation.id}
    with pytest.raises(Refused, match="generated here"):
        browser("feedback.send", **chat, message=imported.id, rating="up")
    for node in replies[:3]:
        browser("feedback.send", **chat, message=node.id, rating="up", comment="a\n\u2028好")
    browser("feedback.withdraw", **chat, message=replies[0].id)

    with (
        mock.patch.object(Database, "reading", autospec=True, side_effect=Database.reading) as read,
        mock.patch.object(Store, "load", side_effect=AssertionError),
    ):
        given = browser("feedback.given", **chat)
    assert given == {node.id: {"rating": "up", "comment": "a\n\u2028好"} for node in replies[1:3]}
    assert read.call_count < 10
