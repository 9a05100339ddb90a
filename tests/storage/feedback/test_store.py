import sqlite3
from contextlib import closing

import pytest

from tests.storage.feedback.samples import DATASET, entry, keep
from tokendial.core.errors import SettingsError
from tokendial.storage.feedback import store as store_module
from tokendial.storage.feedback.entry import Entry, FeedbackError, parse
from tokendial.storage.feedback.store import FILE, FeedbackStore

FORMAT_1 = """{"version": 1, "id": "a", "time": "2026-01-02T03:04:05Z", "rating": "down",
"comment": "No", "exchange": {"conversation": "c", "model": "m", "messages": [], "reply": "Yes",
"dials": {"seed": 1}, "a_later_field": 0}}"""


def test_the_first_format_stays_readable():
    read = parse(FORMAT_1, "it")
    assert (read.rating, read.comment, read.exchange.dials) == ("down", "No", {"seed": 1})


def test_a_withdrawn_comment_leaves_the_disk(tmp_path):
    with closing(FeedbackStore(tmp_path)) as store:
        store.put(entry("a", comment="regretted " * 100))
        store.put(Entry(id="a"))
        assert not any(b"regretted" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_pseudonym_lasts_and_is_another_in_another_store(tmp_path):
    def pseudonym(folder):
        with closing(FeedbackStore(tmp_path / folder)) as store:
            return store.pseudonym("c0ffee00")

    assert pseudonym("here") == pseudonym("here") != pseudonym("there")


def test_a_change_during_an_upload_is_still_to_be_synced(tmp_path):
    with closing(FeedbackStore(tmp_path)) as store:
        store.put(entry("a"))
        uploading = store.unsynced(DATASET, 1)
        store.put(changed := entry("a", "down"))
        store.mark_synced(DATASET, uploading)
        assert list(store.unsynced(DATASET, 1).values()) == [changed.line()]


def test_past_a_limit_feedback_is_refused_but_can_be_withdrawn(tmp_path, monkeypatch):
    with pytest.raises(FeedbackError, match="too long"):
        keep(tmp_path, entry("a", question="x" * store_module.MAX_ENTRY_BYTES))
    monkeypatch.setattr(store_module, "MAX_BYTES", 1)
    with pytest.raises(FeedbackError, match="no room"):
        keep(tmp_path, entry("a"))
    keep(tmp_path, Entry(id="a"))


def test_a_newer_or_damaged_file_is_left_as_it_is(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    for data, message in (((tmp_path / FILE).read_bytes(), "format 99"), (b"?" * 999, "Move that")):
        (tmp_path / FILE).write_bytes(data)
        with pytest.raises(SettingsError, match=message):
            FeedbackStore(tmp_path)
        assert (tmp_path / FILE).read_bytes() == data
