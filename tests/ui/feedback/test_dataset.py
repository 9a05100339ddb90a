"""Feedback reaches a private dataset, through the real client and a stand-in for the hub."""

import threading
from contextlib import closing, contextmanager

import pytest
from pydantic import SecretStr

from tests.storage.feedback.samples import DATASET, entry
from tests.support.app import eventually
from tests.support.spaces_hub import Repo
from tokendial.storage.feedback.entry import Entry, FeedbackError, standing
from tokendial.storage.feedback.store import FeedbackStore
from tokendial.ui.feedback import dataset
from tokendial.ui.feedback.dataset import Dataset, Sync

REPO = ("dataset", DATASET)


@contextmanager
def syncing(folder, token="hf_writer"):
    with (
        closing(FeedbackStore(folder)) as store,
        closing(Sync(store, Dataset(DATASET, SecretStr(token)))),
    ):
        yield store


def on_hub():
    return list(Dataset(DATASET, SecretStr("hf_reader")).entries())


def test_a_restart_adds_to_the_dataset_with_or_without_its_disk(hub, tmp_path):
    first, second = entry("a", comment="你好\u2028🙂"), entry("b")
    with syncing(tmp_path / "disk") as store:
        store.put(first)
    assert hub.repos[REPO].private
    before = dict(hub.repos[REPO].files)
    with syncing(tmp_path / "disk"):
        pass
    with syncing(tmp_path / "wiped") as store:
        store.put(second)
    assert before.items() < hub.repos[REPO].files.items()
    assert on_hub() == [first, second]


def test_changes_follow_while_the_app_runs_and_the_last_stands(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "SYNC_SECONDS", 0.01)
    monkeypatch.setattr(dataset, "FILE_BYTES", 1)
    with syncing(tmp_path) as store:
        store.put(entry("a"))
        store.put(entry("b"))
        eventually(lambda: REPO in hub.repos and len(hub.repos[REPO].files) == 2)
        store.put(changed := entry("a", "down"))
        store.put(Entry(id="b"))
    assert standing(on_hub()) == [changed]


def test_a_public_dataset_gets_nothing_until_it_is_private(hub, tmp_path, caplog):
    repo = hub.repos[REPO] = Repo(private=False)
    with syncing(tmp_path) as store:
        store.put(kept := entry("a"))
    assert not repo.files
    assert caplog.text.count("is public") == 1
    repo.private = True
    with syncing(tmp_path) as store:
        eventually(lambda: repo.files)
        repo.private = False
        store.put(entry("b"))
    assert on_hub() == [kept]


def test_a_token_that_cannot_write_is_named_and_loses_nothing(hub, tmp_path, caplog):
    with syncing(tmp_path, "hf_reader") as store:
        store.put(kept := entry("a"))
    assert "TOKENDIAL_FEEDBACK_TOKEN" in caplog.text
    assert "hf_reader" not in caplog.text
    with syncing(tmp_path):
        pass
    assert on_hub() == [kept]


def test_a_silent_hub_does_not_hold_up_the_shutdown(hub, tmp_path, monkeypatch, caplog):
    answer = threading.Event()
    monkeypatch.setattr(dataset, "HUB_TIMEOUT", 0.05)
    monkeypatch.setattr(Dataset, "require_private", lambda _: answer.wait())
    with syncing(tmp_path):
        pass
    assert "not answering" in caplog.text
    (stuck,) = [thread for thread in threading.enumerate() if thread.name == "tokendial-feedback"]
    answer.set()
    stuck.join()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_by_an_editor_reads_the_same(hub, encoding):
    kept = entry("a", comment="é")
    text = f"\n{kept.line()}\n".replace("\n", "\r\n")
    hub.repos[REPO] = Repo({"feedback/a.jsonl": text.encode(encoding), "README.md": b"Mine"})
    assert on_hub() == [kept]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_in_another_encoding_is_named(hub, encoding):
    hub.repos[REPO] = Repo({"feedback/a.jsonl": entry("a", comment="é").line().encode(encoding)})
    with pytest.raises(FeedbackError, match=r"feedback/a\.jsonl .* Save it as UTF-8"):
        on_hub()


@pytest.mark.parametrize(
    ("line", "message"), [(b'{"version": 2}', "in format 2"), (b"[1]", "not Tokendial feedback")]
)
def test_a_line_that_cannot_be_read_is_named(hub, line, message):
    hub.repos[REPO] = Repo({"feedback/a.jsonl": b"\n" + line})
    with pytest.raises(FeedbackError, match=rf"Line 2 of feedback/a\.jsonl .* {message}"):
        on_hub()
