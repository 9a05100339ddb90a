"""Opening a SQLite file: for writing, or for reading where nothing can be written."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tokendial.storage.errors import code_of

BUSY_TIMEOUT = 10
"""Seconds to wait for another app that is writing to the file."""


def connect(target: Path | str, *, uri: bool = False) -> sqlite3.Connection:
    """A connection that begins no transaction by itself, and overwrites what it deletes."""
    db = sqlite3.connect(
        target, BUSY_TIMEOUT, isolation_level=None, check_same_thread=False, uri=uri
    )
    db.create_function("casefold", 1, str.casefold, deterministic=True)
    for pragma in ("foreign_keys = 1", "secure_delete = 1", "temp_store = MEMORY"):
        db.execute(f"PRAGMA {pragma}")
    return db


def connect_for_reading(path: Path) -> sqlite3.Connection:
    """Needs no room on the disk and no right to write. Keep it for one transaction only.

    A reader usually makes the write-ahead log's index, which is a file. Where it cannot, it keeps
    the index in memory and takes no locks, which is safe because no writer could start either.
    """
    address = path.resolve().as_uri()
    try:
        return _reading(f"{address}?mode=ro")
    except sqlite3.OperationalError as error:
        if code_of(error) == sqlite3.SQLITE_BUSY:
            raise
    if not path.with_name(f"{path.name}-wal").exists():
        return _reading(f"{address}?immutable=1")
    no_locks = "win32-none" if path.resolve().drive else "unix-none"
    return _reading(f"{address}?mode=ro&vfs={no_locks}", "PRAGMA locking_mode = EXCLUSIVE")


def use_write_ahead_log(db: sqlite3.Connection) -> None:
    """With one, a kill loses nothing, and two apps can share the file.

    If two switch a new file to it at once, SQLite turns one away without its usual wait.
    """
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            return
        except sqlite3.OperationalError as error:
            if code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


@contextmanager
def transaction(db: sqlite3.Connection, *, writing: bool) -> Iterator[sqlite3.Connection]:
    """One that writes takes the lock first, so nothing that it reads can change under it."""
    with db:
        db.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        yield db


@contextmanager
def closed_on_failure(db: sqlite3.Connection) -> Iterator[sqlite3.Connection]:
    with ExitStack() as on_failure:
        on_failure.callback(db.close)
        yield db
        on_failure.pop_all()


def _reading(address: str, *statements: str) -> sqlite3.Connection:
    with closed_on_failure(connect(address, uri=True)) as db:
        for statement in (*statements, "SELECT count(*) FROM sqlite_master"):
            db.execute(statement).fetchall()
    return db
