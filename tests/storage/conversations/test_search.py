"""What a search finds, and how little of it runs in Python."""

import pytest

from tests.storage.conversations.test_paging import talk
from tests.storage.conversations.test_store import branched
from tokendial.storage.conversations.search import find
from tokendial.storage.conversations.tree import Attachment


@pytest.mark.parametrize(("words", "hits"), [("GRÜSSE", 1), ("100%", 1), ("_", 0), ("' OR 1", 0)])
def test_it_ignores_case_and_has_no_syntax(store, words, hits):
    store.add_all("ada", [conversation := branched()])
    store.rename("ada", conversation.id, "Other")
    assert len(store.search("ada", words)) == hits


@pytest.mark.parametrize("place", ["title", "system", "prompt", "reply", "name", "text"])
def test_it_looks_everywhere_and_on_every_branch(store, place):
    conversation, text = branched(), 'a "Émile\\中" b'
    question, hidden, _ = conversation.nodes.values()
    question.attachments.append(file := Attachment(name="b", text="b"))
    holder, field = {
        "title": (conversation, "title"),
        "system": (conversation, "system"),
        "prompt": (hidden.reply, "system"),
        "reply": (hidden, "content"),
    }.get(place, (file, place))
    setattr(holder, field, text)
    store.add_all("ada", [conversation, branched()])
    assert [found.id for found in store.search("ada", '"émile\\中"')] == [conversation.id]
    assert store.search("bob", "émile") == []


@pytest.mark.parametrize("words", ["attachments", "llama.cpp", "seed", "system", "HiHi", "Hi Hi"])
def test_it_finds_nothing_that_nobody_wrote(store, words):
    store.add_all("ada", [branched()])
    assert store.search("ada", words) == []


class Counting:
    """A connection that counts how often SQLite calls back into Python."""

    def __init__(self, db):
        self.db, self.execute, self.calls = db, db.execute, 0

    def create_function(self, name, arity, function):
        def counted(text):
            self.calls += 1
            return function(text)

        self.db.create_function(name, arity, counted)


@pytest.mark.parametrize(("words", "calls"), [("", 0), ("albatross", 2)])
def test_a_long_conversation_takes_the_gil_no_more_often_than_a_short_one(store, words, calls):
    store.add_all("ada", [talk(500)])
    with store._database.reading() as db:
        find(counting := Counting(db), "ada", words, -1)
    assert counting.calls == calls
