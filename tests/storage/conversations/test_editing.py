"""Undoing, flipping and deleting: exactly what was shown, at once, and off the disk."""

import sqlite3
import threading
from contextlib import closing

import pytest

from tests.storage.conversations.test_store import branched, delete
from tokendial.core.errors import InvalidRequest
from tokendial.storage.conversations.outline import Outline
from tokendial.storage.conversations.store import Store
from tokendial.storage.conversations.tree import Node


def go_on(conversation, text, parent=None):
    question = conversation.add(Node(role="user", content=text, parent=parent or conversation.head))
    return question.id, conversation.add(Node(role="assistant", parent=question.id)).id


def undo(store, conversation, *seen):
    return store.take_back("ada", conversation.id, seen[0], seen)


def test_undo_refuses_to_take_what_the_tab_never_showed(store):
    conversation = branched()
    shown = list(conversation.nodes)
    later = go_on(conversation, "from another tab")
    store.add_all("ada", [conversation])
    with pytest.raises(InvalidRequest, match="another tab"):
        undo(store, conversation, *shown)
    store.flip("ada", conversation.id, shown[1])
    with pytest.raises(InvalidRequest, match="Another version"):
        undo(store, conversation, *shown)
    assert store.load("ada", conversation.id).nodes == conversation.nodes

    undo(store, conversation, *later)
    with pytest.raises(InvalidRequest, match="no longer"):
        undo(store, conversation, *later)
    assert list(store.load("ada", conversation.id).nodes) == shown
    undo(store, conversation, *shown)
    assert store.search("ada") == []


@pytest.mark.parametrize(("renamed", "title"), [(None, "harmless"), ("Mine", "Mine")])
def test_a_title_that_was_taken_from_an_undone_message_goes_with_it(store, renamed, title):
    conversation = branched("my password")
    shown = list(conversation.nodes)
    conversation.add(Node(role="user", content="harmless"))
    conversation.title = renamed or conversation.title
    store.add_all("ada", [conversation])
    undo(store, conversation, *shown)
    assert store.search("ada")[0].title == title


def test_another_apps_undo_waits_for_a_flip_to_be_stored(path, store, monkeypatch):
    conversation = branched()
    kept = list(conversation.nodes)
    last = go_on(conversation, "second")
    store.add_all("ada", [conversation])
    with closing(Store(path)) as other_app:
        undoing = threading.Thread(target=undo, args=(other_app, conversation, *last))
        show = Outline.show

        def slowly(outline, message):
            undoing.start()
            undoing.join(0.2)  # time enough to slip in between the read and the write
            show(outline, message)

        monkeypatch.setattr(Outline, "show", slowly)
        store.flip("ada", conversation.id, last[1])
        undoing.join()
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT head FROM conversations").fetchone() == (kept[-1],)


def test_a_conversation_that_points_to_lost_messages_opens(path, store):
    conversation = branched()
    lost, _ = go_on(conversation, "lost")
    _, head = go_on(conversation, "orphaned")
    store.add_all("ada", [conversation])
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM messages WHERE id IN (?, ?)", [lost, head])
    loaded = store.load("ada", conversation.id)
    assert [node.content for node in loaded.path(loaded.head)] == ["", "orphaned"]
    assert store.page("ada", conversation.id).nodes == loaded.path(loaded.head)


@pytest.mark.parametrize("way", ["delete", "undo"])
def test_deleted_text_is_in_no_file_while_the_app_still_runs(path, store, way):
    def stored():
        return any(b"regretted" in file.read_bytes() for file in path.parent.iterdir())

    store.add_all("ada", [conversation := branched("regretted " * 1000), branched()])
    assert stored()
    if way == "delete":
        delete(store, "ada", conversation)
    else:
        undo(store, conversation, *conversation.nodes)
    assert not stored()
