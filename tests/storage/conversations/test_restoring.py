"""A deletion takes only what was seen, and can be put back row for row."""

import sqlite3
import time
from contextlib import closing

import pytest

from tests.storage.conversations.test_editing import go_on, undo
from tests.storage.conversations.test_store import branched, delete
from tokendial.core.errors import InvalidRequest
from tokendial.storage.conversations.store import Limits, Retention, Store
from tokendial.storage.conversations.tree import Node


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


def say(store, conversation, text, parent):
    node = conversation.add(Node(role="user", content=text, parent=parent))
    store.add("ada", conversation, [node])
    return node.id


def texts(store, conversation):
    return [node.content for node in store.load("ada", conversation.id).nodes.values()]


@pytest.mark.parametrize("way", ["delete", "undo all", "undo a version", "undo the first"])
def test_every_row_comes_back_as_it_was(path, way):
    with closing(Store(path, Retention(100))) as store:
        conversation = branched()
        first = list(conversation.nodes)
        middle = go_on(conversation, "one", first[-1])
        go_on(conversation, "other", first[-1])
        if way == "undo the first":
            conversation.add(Node(role="user", content="Another opening"))
        store.add_all("ada", [conversation, branched()], by_visitor=True)
        for id in (first[1], middle[1]):
            store.update("ada", conversation.id, conversation.node(id), {"tokens": [id]})
        store.flip("ada", conversation.id, middle[0])
        before = dump(path)
        if way == "delete":
            removed = delete(store, "ada", conversation)
        else:
            removed = undo(
                store, conversation, *(middle if way == "undo a version" else conversation.nodes)
            )
        assert dump(path) != before
        store.restore(removed)
        assert dump(path) == before


def test_a_delete_is_refused_once_a_message_was_added_or_restored(store, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)  # a clock too coarse to tell them apart

    def refused(stamp):
        with pytest.raises(InvalidRequest, match="has changed"):
            store.delete("ada", conversation.id, stamp)

    conversation = branched()
    seen = store.add("ada", conversation, list(conversation.nodes.values()))
    added = say(store, conversation, "more", conversation.head)
    refused(seen)
    refused(None)
    removed = undo(store, conversation, added)
    seen = store.page("ada", conversation.id).updated
    store.restore(removed)
    refused(seen)

    seen = store.search("ada")[0].updated
    store.rename("ada", conversation.id, "Renamed")
    store.flip("ada", conversation.id, list(conversation.nodes)[1])
    store.delete("ada", conversation.id, seen)
    with pytest.raises(InvalidRequest, match="already been deleted"):
        store.delete("ada", conversation.id, seen)


def test_versions_return_to_their_places_in_any_order_and_later_work_stays(store):
    store.add_all("ada", [conversation := branched("first")])
    fork = conversation.head
    versions = [say(store, conversation, text, fork) for text in "ab"]
    removals = [undo(store, conversation, id) for id in versions]
    say(store, conversation, "c", fork)
    store.rename("ada", conversation.id, "Renamed")
    for removed in removals:
        seen = store.page("ada", conversation.id).updated
        store.restore(removed)
        assert store.page("ada", conversation.id).updated > seen
    assert texts(store, conversation)[3:] == ["a", "b", "c"]
    assert store.search("ada")[0].title == "Renamed"


def test_it_comes_back_although_another_app_has_used_its_keys(path, store):
    store.add_all("ada", [conversation := branched()])
    store.update("ada", conversation.id, conversation.node(conversation.head), {"tokens": [1]})
    removed = delete(store, "ada", conversation)
    with closing(Store(path)) as other_app:
        other_app.add_all("bob", [his := branched("his")])
    store.restore(removed)
    assert (store.load("ada", conversation.id), store.load("bob", his.id)) == (conversation, his)
    assert store.trace("ada", conversation.id, conversation.head) == {"tokens": [1]}


def test_nothing_is_put_back_under_a_message_that_has_gone(store):
    store.add_all("ada", [conversation := branched()])
    upper = say(store, conversation, "upper", conversation.head)
    lower = undo(store, conversation, say(store, conversation, "lower", upper))
    for remove in (
        lambda: undo(store, conversation, upper),
        lambda: delete(store, "ada", conversation),
    ):
        above = remove()
        with pytest.raises(InvalidRequest, match="came before it"):
            store.restore(lower)
        store.restore(above)
    store.restore(lower)
    assert store.load("ada", conversation.id) == conversation


@pytest.mark.parametrize(
    ("limits", "cause"),
    [(Limits(1), "keep 1 conversation"), (Limits(owner_bytes=15_000), "limit for imports")],
)
def test_putting_back_is_no_way_round_a_limit(limits, cause):
    with closing(Store(None, limits=limits)) as store:
        store.add_all("ada", [conversation := branched("x" * 10_000)])
        removed = delete(store, "ada", conversation)
        store.add_all("ada", [branched("y" * 10_000)])
        with pytest.raises(InvalidRequest, match=cause):
            store.restore(removed, within_quota=True)
        assert len(store.search("ada")) == 1
