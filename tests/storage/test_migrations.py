"""From one format to the next: wholly or not at all, and with no copy left behind."""

import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from tokendial.storage.conversations.schema import SCHEMA as CONVERSATIONS
from tokendial.storage.database import Database
from tokendial.storage.errors import StorageError
from tokendial.storage.feedback.store import SCHEMA as FEEDBACK
from tokendial.storage.migrations import Schema

FIRST = ("CREATE TABLE notes (text)", "INSERT INTO notes VALUES ('a'), ('b')")
SECOND = ("ALTER TABLE notes ADD COLUMN loud", "UPDATE notes SET loud = upper(text)")
THIRD = ("UPDATE notes SET loud = loud || '!'",)
VIEW = ("CREATE TEMP VIEW notes AS SELECT text, 'view' AS loud FROM main.notes",)


def schema(*steps):
    return Schema(name="notebook", migrations=(FIRST, *steps), views={1: VIEW} if steps else {})


@pytest.fixture
def path(tmp_path):
    Database(path := tmp_path / "notes.sqlite", schema()).close()
    return path


def on_disk(path):
    """The format, the rows, and any other files."""
    with closing(sqlite3.connect(path)) as db:
        (version,) = db.execute("PRAGMA user_version").fetchone()
        rows = db.execute("SELECT * FROM notes").fetchall()
    return version, rows, [other.name for other in path.parent.iterdir() if other != path]


def test_each_missing_migration_runs_once_and_in_order(path):
    together = threading.Barrier(4)

    def start(_):
        together.wait()
        with closing(Database(path, schema(SECOND, THIRD))) as database:
            return database.writable

    with ThreadPoolExecutor(together.parties) as apps:
        assert all(apps.map(start, range(together.parties)))
    assert on_disk(path) == (3, [("a", "A!"), ("b", "B!")], [])


@pytest.mark.parametrize(
    ("last", "cause"),
    [("SELECT nonsense", "no such column"), ("DELETE FROM notes WHERE text = 'b'", "lose rows")],
)
def test_a_migration_that_fails_or_loses_rows_changes_nothing(path, last, cause):
    with closing(Database(path, schema(SECOND, (last,)))) as database:
        with database.reading() as db:
            assert db.execute("SELECT * FROM notes").fetchall() == [("a", "view"), ("b", "view")]
        with pytest.raises(StorageError, match=cause), database.writing():
            pass
    version, rows, others = on_disk(path)
    assert (version, rows) == (1, [("a",), ("b",)])
    assert not [name for name in others if "migration" in name]


def test_a_kill_in_mid_migration_loses_nothing(path):
    script = f"""
import os, pathlib
from {__name__} import SECOND, Database, schema
def dying():
    yield from SECOND
    os._exit(9)
Database(pathlib.Path({str(path)!r}), schema(dying()))"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    assert on_disk(path) == (1, [("a",), ("b",)], ["notes.sqlite.before-migration"])
    Database(path, schema(SECOND)).close()
    assert on_disk(path) == (2, [("a", "A"), ("b", "B")], [])


def test_a_damaged_result_is_replaced_by_the_copy(path, caplog):
    damaging = (
        "CREATE INDEX by_text ON notes (text)",
        "PRAGMA writable_schema = 1",
        "DELETE FROM sqlite_master WHERE name = 'by_text'",  # its page now belongs to nothing
        "PRAGMA writable_schema = RESET",
    )
    Database(path, schema(SECOND, damaging)).close()
    assert "it was undone" in caplog.text
    assert on_disk(path) == (1, [("a",), ("b",)], [])


@pytest.mark.parametrize("real", [CONVERSATIONS, FEEDBACK], ids=lambda real: real.name)
def test_every_earlier_format_reads_like_the_latest(tmp_path, real):
    def columns(database, tables):
        with closing(database), database.reading() as db:
            return {t: [c[0] for c in db.execute(f"SELECT * FROM {t}").description] for t in tables}

    with closing(Database(None, real)) as latest, latest.reading() as db:
        tables = [n for (n,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
    for earlier in range(1, real.latest):
        path = tmp_path / f"{earlier}.sqlite"
        Database(path, replace(real, migrations=real.migrations[:earlier])).close()
        in_place = columns(Database(path, real, lazy=True), tables)
        assert in_place == columns(Database(None, real), tables)
