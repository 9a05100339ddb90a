"""A reply belongs to the server, and any tab of its owner follows it from an offset."""

import gc
import secrets
import weakref
from contextlib import closing

import pytest

from tests.support.app import eventually, running
from tests.support.page_client import PageClient, Refused
from tests.ui import parrot
from tokendial.ui import rpc, runs

CHAT = "c" * 16


@pytest.fixture(scope="module")
def app(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:grey"]) as app:
        yield app


@pytest.fixture
def tab(app):
    parrot.renew()
    return PageClient(app.url)


def send(tab, text):
    """Start a reply, and return its run with the frames up to its first words."""
    run, frames = tab.start("chat.reply", conversation=CHAT, setup={}, text=text), []
    for frame in tab.frames(run):
        frames.append(frame)
        if "answer" in frame["patch"]:
            return run, frames
    raise AssertionError(frames)


def last_reply(tab):
    return tab("chat.open", conversation=CHAT)["messages"][-1]


def test_following_from_an_offset_loses_and_doubles_nothing(tab, monkeypatch):
    monkeypatch.setattr(runs, "FOLLOW_SECONDS", 0.05)
    run, before = send(tab, "one<wait> two<wait> three")
    assert tab("chat.open", conversation=CHAT)["run"] == run
    parrot.go_on.release(2)
    after = list(tab.frames(run, offset=len(before)))
    assert before + after == list(tab.frames(run))

    patches = [frame.get("patch", {}) for frame in before + after]
    steps = [s for p in patches for s in p.get("trace", {}).get("tokens", p.get("steps", []))]
    assert "".join(step["text"] for step in steps) == last_reply(tab)["text"] == "one two three"
    assert tab("chat.open", conversation=CHAT)["run"] is None


def test_a_start_that_is_asked_again_runs_once(tab):
    asked = {"name": "chat.reply", "args": {"conversation": CHAT, "setup": {}, "text": "once"}}
    for _ in range(2):
        tab("start", run="same", **asked)
        list(tab.frames("same"))
    question, _ = tab("chat.open", conversation=CHAT)["messages"]
    assert len(question["siblings"]) == 1


def test_a_conversation_has_one_reply_at_a_time(tab):
    send(tab, "first<wait>")
    with pytest.raises(Refused, match="Another tab"):
        tab.reply(CHAT, text="second")
    parrot.go_on.release()


def test_nobody_else_follows_or_stops_a_run(app, tab):
    run, _ = send(tab, "secret<wait> words")
    other = PageClient(app.url)
    other.ask_route("stop", run=run).close()
    with pytest.raises(Refused, match="gone"):
        next(other.frames(run))
    assert other("chat.open", conversation=CHAT)["run"] is None
    parrot.go_on.release()
    list(tab.frames(run))
    assert last_reply(tab)["text"] == "secret words"


def test_a_reply_runs_while_it_is_followed_and_stops_once_it_is_not(app, tab, monkeypatch):
    monkeypatch.setattr(runs, "FOLLOW_SECONDS", 0.1)
    monkeypatch.setattr(runs, "ABANDONED_SECONDS", 1.5)
    run, frames = send(tab, "so far<wait>")
    for _ in range(20):  # longer than it would last alone
        assert tab.ask_route("follow", run=run, offset=len(frames)).content == b""
    assert last_reply(tab)["reply"]["finish"] is None
    eventually(lambda: last_reply(tab)["reply"]["finish"] == "cancelled")
    assert last_reply(tab)["text"] == "so far"
    assert app.catalog.admission.streams("parrot:grey") == 0


def test_a_queued_reply_that_nobody_follows_gives_up_its_place(app, tab, monkeypatch):
    monkeypatch.setattr(runs, "ABANDONED_SECONDS", 1.5)
    run = tab.start("chat.reply", conversation=CHAT, setup={}, text="<queue>never")
    with closing(tab.frames(run)) as frames:
        assert {"queued": 3} in (frame["patch"].get("status") for frame in frames)
    eventually(lambda: last_reply(tab)["reply"]["finish"] == "cancelled")
    assert last_reply(tab)["text"] == ""
    assert app.catalog.admission.streams("parrot:grey") == 0


def test_stop_gets_through_when_every_other_call_is_refused(tab, monkeypatch):
    run, frames = send(tab, "so far<wait>")
    monkeypatch.setattr(rpc, "MAX_CALLS", 0)
    with pytest.raises(Refused, match="Too many"):
        tab("ping")
    tab.ask_route("stop", run=run).close()
    *_, last, _ = tab.frames(run, offset=len(frames))
    assert last["patch"]["messages"][0]["reply"]["finish"] == "cancelled"


def test_deleting_stops_the_reply_first_so_it_comes_back_as_stopped(tab):
    send(tab, "so far<wait>")
    updated = tab("chat.open", conversation=CHAT)["updated"]
    tab("chat.restore", **tab("chat.delete", conversation=CHAT, updated=updated))
    reply = last_reply(tab)
    assert (reply["text"], reply["reply"]["finish"]) == ("so far", "cancelled")


def test_ended_runs_are_let_go_oldest_first(tab, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_BYTES", 1)
    ids = []
    for _ in range(2):
        ids.append(tab.start("chat.reply", conversation=secrets.token_hex(8), setup={}, text="a"))
        list(tab.frames(ids[-1]))
    assert list(tab.frames(ids[1]))[-1]["end"]
    with pytest.raises(Refused, match="gone"):
        next(tab.frames(ids[0]))


def test_a_run_that_has_ended_keeps_its_frames_and_not_its_stream(app, monkeypatch):
    streams, start = weakref.WeakSet(), app.catalog.stream

    def watch(*arguments):
        streams.add(stream := start(*arguments))
        return stream

    monkeypatch.setattr(app.catalog, "stream", watch)
    tab, setup = PageClient(app.url), {"dials": {"max_tokens": 2}}
    run = tab.start("chat.reply", conversation="d" * 16, setup=setup, text="Hi")
    frames = list(tab.frames(run))
    eventually(lambda: gc.collect() is not None and not streams)
    assert list(tab.frames(run)) == frames
    assert tab("renew", run=run) is None
