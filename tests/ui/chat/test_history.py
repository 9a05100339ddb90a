"""What the page's scripts can ask about stored conversations, without a browser."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.storage.conversations.test_paging import talk
from tests.support.page_client import PageClient, Refused
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.tree import Node
from tokendial.ui.chat import views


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


def test_many_opens_of_a_long_chat_at_once_each_read_only_its_end(browser, local, monkeypatch):
    chat, built, make = stored(browser, talk(4000)), [], Node.__init__
    monkeypatch.setattr(Node, "__init__", lambda *a, **fields: built.append(make(*a, **fields)))
    drawn, render = [], views.render_blocks
    monkeypatch.setattr(views, "render_blocks", lambda text: drawn.append(text) or render(text))
    with ThreadPoolExecutor(32) as threads:
        opened = list(threads.map(lambda _: browser("chat.open", **chat), range(32)))
    assert {texts(view)[-1] for view in opened} == {"3999"}
    assert len(drawn) == 32 * 40  # an answer and a thought for each of twenty replies
    assert 32 * 40 <= len(built) <= 32 * 41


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


def export(browser, format="json", **chat):
    (file,) = browser("chat.export", format=format, **chat)
    return file["text"]


def test_each_version_is_exported_under_the_system_prompt_that_made_it(browser):
    chat = {"conversation": "c0ffee00"}
    first = browser.reply(**chat, setup={"system": "Poet"}, text="Hello")
    second = browser.reply(**chat, setup={"system": "Pirate"}, parent=first["parent"])
    for reply, system, other in ((first, "Poet", "Pirate"), (second, "Pirate", "Poet")):
        browser("chat.flip", **chat, message=reply["id"])
        markdown = export(browser, "markdown", **chat)
        assert (system in markdown, other in markdown) == (True, False)
        (entry,) = json.loads(text := export(browser, **chat))["conversations"]
        assert entry["system"] == system
        assert [reply["reply"]["system"] for reply in entry["messages"][1:]] == ["Poet", "Pirate"]
        assert send_file(browser, text)["already_here"] == ["c0ffee00"]


def test_an_imported_reply_keeps_its_system_prompt_after_a_retry(browser):
    turns = [("system", "Poet"), ("user", "Hello"), ("assistant", "Hi")]
    text = json.dumps([{"role": role, "content": content} for role, content in turns])
    chat = {"conversation": send_file(browser, text)["ids"][0]}
    question, imported = browser("chat.open", **chat)["messages"]
    browser.reply(**chat, setup={"system": "Pirate"}, parent=question["id"])
    assert browser("chat.flip", **chat, message=imported["id"])["settings"]["system"] == "Poet"
    assert "## System\n\nPoet" in export(browser, "markdown", **chat)


@pytest.mark.parametrize("format", ["json", "markdown"])
def test_a_deleted_conversation_is_not_exported(browser, format):
    chat = stored(browser, talk(2))
    browser("chat.delete", **chat, updated=browser("chat.open", **chat)["updated"])
    with pytest.raises(Refused, match=r"^This conversation has been deleted\.$"):
        export(browser, format, **chat)


def test_everything_moves_to_another_browser_once_and_with_its_dates(local, browser):
    def dates(client):
        return [found["updated"] for found in client("chat.search")]

    other = PageClient(local.url)
    assert send_file(other, export(browser))["ids"] == []
    for length, date in ((2, 1.6e9), (4, 1.7e9), (6, 1.5e9)):
        stored(browser, replace(talk(length), updated=date))
    with ThreadPoolExecutor(2) as threads:
        answers = list(threads.map(send_file, [other] * 2, [export(browser)] * 2))
    assert dates(other) == dates(browser) == [1.7e9, 1.6e9, 1.5e9]
    assert sorted((len(a["ids"]), len(a["already_here"])) for a in answers) == [(0, 3), (3, 0)]


@pytest.mark.parametrize("title", ["", "   ", "\u3000\x1f"])
def test_a_title_needs_more_than_spaces(browser, title):
    with pytest.raises(Refused, match=r"^Type a title\."):
        browser("chat.rename", **stored(browser, talk(2)), title=title)
    assert browser.titles() == ["0"]
