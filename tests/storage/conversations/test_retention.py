"""Which conversations expire, as one file is opened by a local and by a shared app in turn."""

import time
from contextlib import closing
from dataclasses import replace

import pytest

from tests.storage.conversations.test_store import branched
from tokendial.storage.conversations.store import Retention, Store
from tokendial.storage.conversations.tree import Node

LOCAL, SHARED = Retention(), Retention(7)


@pytest.fixture
def on_day(tmp_path, monkeypatch):
    """Start an app on that day, let it begin and continue conversations, and list what it has."""

    def run(day, retention, begin=None, go_on=None, dated=None):
        monkeypatch.setattr(time, "time", lambda: 1000.0 + day)
        with closing(Store(tmp_path / "conversations.sqlite", retention)) as store:
            if begin:
                store.add_all("ada", [replace(branched(begin), updated=dated)])
            if go_on:
                conversation = store.load("ada", store.search("ada", go_on)[0].id)
                more = conversation.add(Node(role="user", parent=conversation.head))
                store.add("ada", conversation, [more])
            return {summary.title for summary in store.search("ada")}

    return run


def test_a_shared_start_deletes_no_local_conversation(on_day):
    on_day(0, LOCAL, begin="mine")
    assert on_day(100, SHARED, go_on="mine") == {"mine"}
    assert on_day(200, SHARED) == {"mine"}


@pytest.mark.parametrize("later", [LOCAL, SHARED])
def test_a_visitors_conversation_expires_however_the_app_is_started(on_day, later):
    on_day(0, SHARED, begin="theirs")
    on_day(5, SHARED, go_on="theirs")
    assert on_day(11, later) == {"theirs"}
    assert on_day(13, later) == set()


def test_one_that_goes_on_in_a_local_app_is_kept(on_day):
    on_day(0, SHARED, begin="mine")
    on_day(1, LOCAL, go_on="mine")
    assert on_day(100, SHARED) == {"mine"}


@pytest.mark.parametrize("retention", [SHARED, Retention(7, overrides=True)])
@pytest.mark.parametrize("dated", [1, 10**9], ids=["long ago", "in the future"])
def test_an_import_is_kept_for_one_lifetime_whatever_its_date(on_day, retention, dated):
    on_day(0, retention, begin="old", dated=dated)
    assert on_day(6, retention) == {"old"}
    assert on_day(8, retention) == set()


def test_a_lifetime_that_the_owner_asks_for_holds_for_every_conversation(on_day, caplog):
    on_day(0, LOCAL, begin="mine")
    on_day(1, SHARED, begin="theirs")
    month = Retention(30, overrides=True)
    assert on_day(20, month) == {"mine", "theirs"}
    assert on_day(32, month) == set()
    assert "deleted conversations with no expiry: 1" in caplog.text
