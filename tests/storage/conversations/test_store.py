import secrets
import sqlite3
import time
from contextlib import closing

import pytest

from tokendial.core.errors import InvalidRequest, SettingsError
from tokendial.storage.conversations.store import Limits, Retention, Store
from tokendial.storage.conversations.tree import Attachment, Conversation, Node, ReplyRecord


def branched(text="Grüße\0 100%"):
    conversation = Conversation(system="Be brief.")
    files = [Attachment(name="a.txt", text="中文")]
    question = conversation.add(Node(role="user", content=text, attachments=files))
    for seed in (1, 2**64 - 1):
        record = ReplyRecord(
            model="llama.cpp:m", system="Be brief.", sampling={"seed": seed}, finish="stop"
        )
        conversation.add(Node(role="assistant", parent=question.id, content="Hi", reply=record))
    return conversation


def delete(store, owner, conversation):
    return store.delete(owner, conversation.id, store.page(owner, conversation.id).updated)


def test_branches_settings_and_tokens_outlast_the_app(path):
    conversation = branched()
    with closing(Store(path)) as store:
        store.add_all("ada", [conversation])
        store.update("ada", conversation.id, conversation.node(conversation.head), {"tokens": [1]})
    with closing(Store(path)) as store:
        loaded = store.load("ada", conversation.id)
        assert loaded == conversation
        assert loaded.request(loaded.head).sampling.seed == 2**64 - 1
        assert store.trace("ada", loaded.id, loaded.head) == {"tokens": [1]}
        assert store.trace("bob", loaded.id, loaded.head) is None


def test_writing_under_anothers_id_leaves_theirs_alone(store):
    hers, his = branched("hers"), branched("his")
    his.id = hers.id
    store.add_all("ada", [hers])
    store.add_all("bob", [his])
    store.update("bob", hers.id, Node(id=hers.head, role="assistant", content="Defaced"), {})
    delete(store, "bob", hers)
    assert store.load("ada", hers.id) == hers


def test_a_reply_that_ends_after_a_reset_does_not_bring_it_back(store):
    store.add_all("ada", [conversation := branched()])
    delete(store, "ada", conversation)
    store.update("ada", conversation.id, conversation.node(conversation.head), {"tokens": []})
    with pytest.raises(InvalidRequest, match="no longer"):
        store.add("ada", conversation, [Node(role="user", parent=conversation.head)])
    assert store.search("ada") == []


def test_a_deleted_conversation_cannot_be_renamed(store):
    store.add_all("ada", [conversation := branched()])
    delete(store, "ada", conversation)
    with pytest.raises(InvalidRequest, match="has been deleted"):
        store.rename("ada", conversation.id, "Late")


def test_a_long_conversation_loads_whole_and_in_order_among_others(store):
    store.add_all("ada", conversations := [branched(), branched()])
    for turn in range(120):
        for each in conversations:
            node = each.add(Node(role="user", parent=each.head, content=f'"{turn}",\\\n\0🙂'))
            store.add("ada", each, [node])
    loaded = store.load("ada", conversations[0].id)
    assert list(loaded.nodes.values()) == list(conversations[0].nodes.values())


def test_untouched_conversations_expire(path, monkeypatch):
    with closing(Store(path, Retention(100))) as store:
        now = time.time()
        for age, text in ((90, "old"), (0, "new")):
            monkeypatch.setattr(time, "time", lambda age=age: now - age)
            store.add_all("ada", [branched(text)])
        monkeypatch.setattr(time, "time", lambda: now + 20)
        assert [summary.title for summary in store.search("ada")] == ["new"]


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        (Limits(2), "keep 2 conversations"),
        (Limits(import_bytes=1), "no room"),
        (Limits(owner_bytes=9), "limit for imports"),
    ],
)
def test_an_import_past_a_limit_stores_nothing(limits, cause):
    with closing(Store(None, limits=limits)) as store:
        with pytest.raises(InvalidRequest, match=cause):
            store.add_all("ada", [branched() for _ in range(3)])
        assert store.search("ada") == []


@pytest.mark.parametrize("place", ["system", "content", "reasoning", "attachments", "reply"])
def test_every_stored_byte_counts_towards_the_quota(place):
    def heavy():
        conversation, text = branched(), "é" * 300_000
        node = conversation.node(conversation.head)
        value = {
            "attachments": [Attachment(name="a", text=text)],
            "reply": ReplyRecord(model="m", system=text),
        }.get(place, text)
        setattr(conversation if place == "system" else node, place, value)
        return conversation

    with closing(Store(None, limits=Limits(owner_bytes=1_000_000))) as store:
        store.add_all("ada", [heavy()])
        with pytest.raises(InvalidRequest, match="limit for imports"):
            store.add_all("ada", [heavy()])
        store.add_all("bob", [heavy()])


def test_the_tokens_of_replies_count_towards_the_quota():
    with closing(Store(None, limits=Limits(owner_bytes=10_000))) as store:
        store.add_all("ada", [chat := branched()])
        store.update("ada", chat.id, chat.node(chat.head), {"tokens": secrets.token_hex(10_000)})
        with pytest.raises(InvalidRequest, match="limit for imports"):
            store.add_all("ada", [branched()])


def test_past_the_limit_only_a_new_conversation_is_refused(path, store):
    store.add_all("ada", conversations := [branched() for _ in range(3)])
    with closing(Store(path, limits=Limits(conversations=2))) as tighter:
        with pytest.raises(InvalidRequest, match="keep 2 conversations"):
            tighter.add_all("ada", [branched()])
        first = conversations[0]
        tighter.add("ada", first, [first.add(Node(role="user", parent=first.head))])
        assert tighter.load("ada", first.id) == first


def test_two_apps_share_one_file(path, store):
    with closing(Store(path)) as second:
        store.add_all("ada", [branched("first")])
        second.add_all("ada", [branched("second")])
        assert len(store.search("ada")) == len(second.search("ada")) == 2


def test_a_damaged_file_is_set_aside_not_overwritten(path, caplog):
    path.write_bytes(damage := b"not a database" * 100)
    with closing(Store(path)) as store:
        store.add_all("ada", [branched()])
    (aside,) = path.parent.glob("*.damaged-*")
    assert aside.read_bytes() == damage
    assert str(aside) in caplog.text


def test_a_newer_format_is_refused(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(SettingsError, match="format 99"):
        Store(path)
