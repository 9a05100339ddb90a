"""What the page's scripts can ask about stored conversations, without a browser."""

import base64

import pytest

from tests.storage.conversations.test_paging import talk
from tests.support.app import running
from tests.support.page_client import PageClient, Refused
from tests.ui import parrot
from tokendial.storage.conversations import exchange


@pytest.fixture(scope="module")
def local(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:grey"]) as app:
        yield app


@pytest.fixture
def browser(local):
    return PageClient(local.url)


def send_file(browser, text):
    return browser("chat.import_file", name="a.json", data=base64.b64encode(text.encode()).decode())


def stored(browser, conversation):
    (id,) = send_file(browser, exchange.to_json([conversation]))["ids"]
    return {"conversation": id}


def texts(view):
    return [message["text"] for message in view["messages"]]


def test_a_long_chat_opens_at_its_end_and_is_read_upwards(browser):
    chat = stored(browser, talk(100))
    view = browser("chat.open", **chat)
    assert (texts(view), view["earlier"]) == ([str(n) for n in range(60, 100)], 60)
    assert view["settings"]["system"] == "At 99"
    assert view["messages"][-1]["reply"]["has_trace"] is False
    above = browser("chat.open", **chat, count=2, before=view["messages"][0]["id"])
    assert (texts(above), above["earlier"]) == (["58", "59"], 58)
    assert texts(browser("chat.flip", **chat, message=view["messages"][0]["id"], count=1)) == ["99"]
    with pytest.raises(Refused):
        browser("chat.open", **chat, count=201)


def test_an_undo_and_a_delete_are_taken_back_by_their_receipts(local, browser):
    chat = stored(browser, talk(6))
    whole = browser("chat.open", **chat)
    last = [message["id"] for message in whole["messages"][-2:]]
    undone = browser("chat.undo", **chat, message=last[0], seen=last, count=3)
    assert (texts(undone), undone["taken"]["text"]) == (["1", "2", "3"], "4")
    assert browser("chat.restore", receipt=undone["receipt"]) == chat
    with pytest.raises(Refused, match="has changed"):
        browser("chat.delete", **chat, updated=undone["updated"])

    receipt = browser("chat.delete", **chat, updated=whole["updated"])
    assert browser("chat.open", **chat)["updated"] is None
    with pytest.raises(Refused, match="no longer be put back"):
        PageClient(local.url)("chat.restore", **receipt)
    browser("chat.restore", **receipt)
    assert browser("chat.open", **chat) == whole
    with pytest.raises(Refused, match="no longer be put back"):
        browser("chat.restore", **receipt)
