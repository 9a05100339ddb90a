"""Format 1 under the current app: migrated, read in place, shared, damaged, and with its feedback.

`format1_feedback/` is what the app wrote when a browser and then the user `Ada` each rated a
reply: both databases, and the export.
"""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.compatibility.test_format1 import DATABASE, FIRST, KEPT, OWNER, holds
from tests.support.app import running
from tests.support.page_client import PageClient
from tests.support.pictures import RED_CIRCLE
from tests.ui import parrot
from tests.ui.chat.test_history import send_file
from tokendial.commands import main
from tokendial.core import Image
from tokendial.storage.connections import connect
from tokendial.storage.conversations import exchange
from tokendial.storage.conversations.schema import SCHEMA
from tokendial.storage.conversations.store import Store
from tokendial.storage.conversations.tree import Node, Picture

RATED = Path(__file__).with_name("format1_feedback")
SECRET = json.loads(json.loads((KEPT / "browser.json").read_bytes())[0]["value"])
MODEL = {"model": ["parrot:grey"]}


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with parrot.installed():
        yield


def change(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute(statement, values)


def exported_feedback(folder, capsys):
    capsys.readouterr()
    assert main(["feedback", "--data-dir", str(folder)]) == 0
    return capsys.readouterr().out


def is_whole(store):
    (found,) = store.search(OWNER)
    stored = store.load(OWNER, found.id)
    written = json.loads(exchange.to_json([stored]))
    has_tokens = store.trace(OWNER, stored.id, stored.head)["tokens"]
    return has_tokens and holds(written, json.loads((KEPT / "export.json").read_bytes()))


def test_it_is_read_in_place_where_nothing_can_be_written(disk, spoil, capsys):
    files = [Path(shutil.copy(f, disk.path)) for f in (KEPT / DATABASE, RATED / "feedback.sqlite")]
    before = [file.read_bytes() for file in files]
    spoil()
    assert exported_feedback(disk.path, capsys) == (RATED / "feedback.jsonl").read_text("utf-8")
    with closing(Store(files[0])) as store:
        assert is_whole(store)
        assert [file.read_bytes() for file in files] == before
        disk.restore()
        store.rename(OWNER, store.search(OWNER)[0].id, FIRST)
        assert is_whole(store)
    assert not list(disk.path.glob("*migration*"))


@pytest.mark.parametrize("format", range(1, SCHEMA.latest))
def test_after_each_format_it_is_read_in_place_and_migrates_whole(disk, spoil, format):
    with closing(connect(path := Path(shutil.copy(KEPT / DATABASE, disk.path)))) as db:
        SCHEMA.apply(db, 1, format)
    spoil()
    with closing(Store(path)) as store:
        assert is_whole(store)
        disk.restore()
        store.add_all("ada", [store.load(OWNER, store.search(OWNER)[0].id)])
        assert is_whole(store)
        assert store.search("ada")[0].updated == store.search(OWNER)[0].updated

        old, image = store.load(OWNER, store.search(OWNER)[0].id), Image.of(RED_CIRCLE)
        old.images[image.digest] = image
        asked = Node(parent=old.head, role="user", pictures=[Picture.of("red.png", image)])
        store.add(OWNER, old, [old.add(asked)])
        assert store.load(OWNER, old.id) == old


def test_its_export_is_known_to_be_in_its_database(data_dir, tmp_path):
    shutil.copy(KEPT / DATABASE, tmp_path)
    with running(data_dir, **MODEL, data_dir=tmp_path) as app:
        browser = PageClient(app.url, SECRET)
        answer = send_file(browser, (KEPT / "export.json").read_text("utf-8"))
        assert (len(answer["already_here"]), browser.titles()) == (1, [FIRST])


def test_a_disk_with_no_room_for_the_copy_is_read_in_place(disk, caplog):
    path = Path(shutil.copy(KEPT / DATABASE, disk.path))
    disk.fill()
    with (disk.path / "filler").open("r+b") as filler:
        filler.truncate(filler.seek(0, 2) - 40_000)  # enough to open it, and not to copy it
    with closing(Store(path)) as store:
        assert is_whole(store)
    assert "its upgrade needs 1 MB" in caplog.text
    assert path.read_bytes() == (KEPT / DATABASE).read_bytes()
    assert not list(disk.path.glob("*migration*"))


def test_a_damaged_one_is_rebuilt_and_then_migrated(tmp_path):
    path = Path(shutil.copy(KEPT / DATABASE, tmp_path))
    with closing(sqlite3.connect(path)) as db:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'conversations_by_age'"
        (page,) = db.execute(query).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    with closing(Store(path)) as store:
        assert is_whole(store)
        assert store.format1_owner(OWNER, store.search(OWNER)[0].id) == OWNER
    assert len(list(tmp_path.glob("*.damaged-*"))) == 1


def test_on_a_shared_app_it_expires_only_when_the_owner_asks(data_dir, tmp_path, caplog):
    path = shutil.copy(KEPT / DATABASE, tmp_path)
    change(path, "UPDATE conversations SET updated = ?", time.time() - 30 * 86_400)
    shared = {**MODEL, "data_dir": tmp_path, "trusted_proxies": ["127.0.0.1"]}
    with running(data_dir, **shared) as app:
        assert PageClient(app.url, SECRET).titles() == [FIRST]
        visitor = PageClient(app.url)
        assert (visitor.titles(), visitor("chat.strays")) == ([], 0)
    assert "(1) are kept" in caplog.text
    assert "--keep-days" in caplog.text
    with running(data_dir, **shared, keep_days=29) as app:
        assert PageClient(app.url, SECRET).titles() == []


def test_two_spellings_of_a_name_become_one_user_and_lose_nothing(tmp_path):
    path = Path(shutil.copy(RATED / DATABASE, tmp_path))
    change(path, "UPDATE conversations SET id = 'c0ffee00'")
    change(path, "UPDATE conversations SET owner = 'user:ADA' WHERE owner LIKE 'browser:%'")
    with closing(Store(path)) as store:
        found = [store.load("user:ada", each.id) for each in store.search("user:ada")]
    assert [len(conversation.nodes) for conversation in found] == [2, 2]


def test_its_feedback_is_exported_as_it_was_and_stays_its_senders(data_dir, tmp_path, capsys):
    def change_the_rating(client, comment):
        (found,) = client("chat.search")
        ((reply, given),) = client("feedback.given", conversation=found["id"]).items()
        assert given["comment"] == comment
        client("feedback.send", conversation=found["id"], message=reply, rating="up", comment="New")

    shutil.copytree(RATED, tmp_path, dirs_exist_ok=True)
    before = (RATED / "feedback.jsonl").read_text("utf-8")
    settings = {**MODEL, "data_dir": tmp_path, "feedback": True}
    with running(data_dir, **settings) as app:
        assert exported_feedback(tmp_path, capsys) == before
        (another_browser := PageClient(app.url))("chat.adopt")
        change_the_rating(another_browser, "Too short")
    with running(data_dir, **settings, users=["ADA:pass"]) as app:
        change_the_rating(PageClient(app.url, auth=("ada", "pass")), "Right, 对")
    after = map(json.loads, exported_feedback(tmp_path, capsys).splitlines())
    expected = [(json.loads(line)["id"], "New") for line in before.splitlines()]
    assert [(entry["id"], entry["comment"]) for entry in after] == expected
