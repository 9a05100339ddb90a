"""The store on a bad day: a full disk, a damaged page, and another app on the same file."""

import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.storage.conversations.test_store import branched
from tokendial.storage.conversations.store import Retention, Store
from tokendial.storage.conversations.tree import Node
from tokendial.storage.errors import StorageError

PAGE = 4096


def allow_pages(store, pages):
    """SQLite then fails as it does on a full disk. It never allows fewer pages than are in use."""
    with store._database.writing() as db:
        db.execute(f"PRAGMA max_page_count = {pages}")


def filled(path):
    conversations = [branched(f"Question {number}. " * 20) for number in range(60)]
    with closing(Store(path)) as store:
        store.add_all("ada", conversations)
    return conversations


def overwrite_page(path, number):
    with path.open("r+b") as file:
        file.seek(number * PAGE)
        file.write(b"\xff" * PAGE)


def test_a_full_disk_fails_one_write_and_loses_nothing(path):
    kept, large = branched(), branched("x" * 100_000)
    with closing(Store(path)) as store:
        store.add_all("ada", [kept])
        allow_pages(store, 1)
        with pytest.raises(StorageError, match=r"disk is full\. Free some space"):
            store.add_all("ada", [large])
        assert [store.load("ada", found.id) for found in store.search("ada")] == [kept]
        allow_pages(store, 10_000)
        store.add_all("ada", [large])
        assert store.load("ada", large.id) == large


@pytest.mark.parametrize("left", [[], ["-wal"], ["-wal", "-shm"]], ids=str)
def test_a_disk_that_cannot_be_written_is_read_and_written_again_later(path, disk, spoil, left):
    with closing(Store(path)) as store:
        store.add_all("ada", [kept := branched()])
        for suffix in left and ["", *left]:  # after a kill, the conversation is only in the log
            shutil.copy(f"{path}{suffix}", disk.path)
    if not left:
        shutil.copy(path, disk.path)
    spoil()
    with closing(Store(disk.path / path.name)) as store:
        assert store.exists
        assert [store.load("ada", found.id) for found in store.search("ada")] == [kept]
        with pytest.raises(StorageError, match=r"Free some space|Make it writable") as refusal:
            store.add_all("ada", [branched()])
        assert str(disk.path) not in str(refusal.value)
        disk.restore()
        store.add_all("ada", [branched()])
        assert len(store.search("ada")) == 2


def test_a_damaged_page_fails_one_request_and_costs_only_its_own_rows(path):
    conversations = filled(path)
    with closing(Store(path)) as store, closing(Store(path)) as other_app:
        before = path.read_bytes()
        number = before.rindex(b"Question 30. " * 20) // PAGE
        overwrite_page(path, number)
        with pytest.raises(StorageError, match=r"malformed\. It has been repaired"):
            store.search("ada", "no such words")

        lost = before[number * PAGE : (number + 1) * PAGE]
        for conversation in conversations:
            loaded = other_app.load("ada", conversation.id)
            loaded.path(loaded.head)  # raises if the tree has a hole
            unharmed = {id for id in conversation.nodes if id.encode() not in lost}
            assert unharmed <= loaded.nodes.keys()
        store.add_all("ada", [new := branched()])
        assert other_app.load("ada", new.id) == new
    (aside,) = path.parent.glob("*.damaged-*")
    assert b"\xff" * PAGE in aside.read_bytes()


def test_whichever_page_is_damaged_the_next_request_works(tmp_path, path):
    filled(path)
    whole = path.read_bytes()
    for number in range(len(whole) // PAGE):
        (copy := tmp_path / f"{number}.sqlite").write_bytes(whole)
        overwrite_page(copy, number)
        failures = 0
        with closing(Store(copy, Retention(1000))) as store:
            for _ in range(2):
                try:
                    store.add_all("ada", [branched()])
                    for found in store.search("ada", "question"):
                        loaded = store.load("ada", found.id)
                        loaded.path(loaded.head)
                        store.trace("ada", loaded.id, loaded.head)
                except StorageError:
                    failures += 1
        assert failures <= 1, f"page {number}"


@pytest.mark.parametrize("held", ["reading", "writing"])
def test_reading_waits_for_nobody_and_holds_up_nobody(store, held):
    store.add_all("bob", [his := branched()])

    def visit():
        if held == "reading":
            store.add("bob", his, [his.add(Node(role="user", parent=his.head))])
        return store.search("bob", "brief")[0].id, store.load("bob", his.id)

    with ThreadPoolExecutor(1) as other, getattr(store._database, held)() as db:
        db.execute("SELECT count(*) FROM messages").fetchone()
        assert other.submit(visit).result(60) == (his.id, his)


def test_closing_leaves_one_file_and_refuses_more(path):
    with closing(Store(path)) as store:
        store.add_all("ada", [branched()])
        assert store.search("ada")
    assert list(path.parent.iterdir()) == [path]
    with pytest.raises(StorageError, match="shutting down"):
        store.search("ada")


def test_apps_that_start_and_write_at_the_same_moment_lose_nothing(tmp_path):
    together = threading.Barrier(4)

    def app(path):
        together.wait()
        with closing(Store(path)) as store:
            for _ in range(3):
                store.add_all("ada", [branched()])

    with ThreadPoolExecutor(together.parties) as threads:
        for attempt in range(20):
            path = tmp_path / f"{attempt}.sqlite"
            list(threads.map(app, [path] * together.parties))
            with closing(sqlite3.connect(path)) as db:
                assert db.execute("SELECT count(*) FROM conversations").fetchone() == (12,)
