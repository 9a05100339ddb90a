"""The SQLite file that conversations live in: its format, and what to do when it fails."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tokendial.core.errors import SettingsError, TokendialError
from tokendial.storage.salvage import copy_readable

log = logging.getLogger(__name__)

FORMAT = 1
BUSY_TIMEOUT = 10
"""Seconds to wait for another app that is writing to the file."""
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS conversations (
    key INTEGER PRIMARY KEY,
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    title TEXT NOT NULL,
    system TEXT NOT NULL,
    head TEXT,
    updated REAL NOT NULL,
    UNIQUE (owner, id)
);
CREATE INDEX IF NOT EXISTS conversations_by_age ON conversations (updated);
CREATE TABLE IF NOT EXISTS messages (
    key INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id TEXT NOT NULL,
    parent TEXT,
    role TEXT NOT NULL,
    content TEXT NOT NULL,
    reasoning TEXT NOT NULL,
    details TEXT NOT NULL,  -- JSON: the other fields of a Node
    UNIQUE (conversation, id)
);
CREATE TABLE IF NOT EXISTS traces (
    message INTEGER PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    trace BLOB NOT NULL  -- zlib of JSON: the prompt, and each token with its alternatives
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class StorageError(TokendialError):
    """Conversations could not be read or written."""

    code = "storage_error"


class Database:
    """One connection, shared by all threads. With no path, it is in memory."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._lock = path, threading.Lock()
        self._beyond_repair = False
        try:
            self._connection = _open(path)
        except (OSError, sqlite3.Error) as error:
            raise SettingsError(
                f"Conversations cannot be kept in {path}: {error}. Choose another --data-dir, or "
                "pass --no-store-conversations."
            ) from None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                with self._connection:
                    yield self._connection
            except sqlite3.Error as error:
                advice = self._recover(error)
                raise StorageError(f"The conversation store failed: {error}.{advice}") from error

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _recover(self, error: sqlite3.Error) -> str:
        """Do what can be done about a failure, and return the advice to give with it."""
        if _code(error) == sqlite3.SQLITE_FULL:
            return " Free some space on the app's disk, and try again."
        if _code(error) not in _DAMAGED or self._path is None:
            return ""
        if not self._beyond_repair:
            try:
                _rebuild(self._connection, self._path)
                return " It has been repaired. Try again."
            except (OSError, sqlite3.Error) as failure:
                self._beyond_repair = True  # each further try would leave another copy
                log.error("%s is damaged, and could not be repaired: %s.", self._path, failure)
        return " Restart the app."


def _rebuild(connection: sqlite3.Connection, path: Path) -> None:
    """In place and under SQLite's locks, as another app may have the file open."""
    (aside := _aside(path)).touch(mode=0o600)
    with closing(sqlite3.connect(aside)) as copy, closing(_connect("")) as fresh:
        connection.backup(copy)
        copy_readable(copy, fresh)
        fresh.backup(connection)
    log.warning("The conversation store was damaged, and is rebuilt. The old one is %s.", aside)


def _aside(path: Path) -> Path:
    return path.with_name(f"{path.name}.damaged-{time.time_ns()}")


def _code(error: sqlite3.Error) -> int:
    """The primary result code. Errors that Python itself raises have none."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _open(path: Path | None) -> sqlite3.Connection:
    if path is None:
        return _connect(":memory:")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    try:
        return _connect(path)
    except sqlite3.DatabaseError as error:
        if _code(error) not in _DAMAGED:
            raise
    aside = path.rename(_aside(path))
    log.warning("The conversation store is damaged. It was moved to %s.", aside)
    return _open(path)


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT, check_same_thread=False)
    try:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise SettingsError(
                f"{path} is in format {version}, and this Tokendial reads format {FORMAT}. "
                "Upgrade it, or choose another --data-dir."
            )
        _use_write_ahead_log(connection)
        for pragma in ("synchronous=NORMAL", "foreign_keys=1", "secure_delete=1"):
            connection.execute(f"PRAGMA {pragma}")
        connection.executescript(SCHEMA)
    except BaseException:
        connection.close()
        raise
    return connection


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """With one, a kill loses nothing, and two apps can share the file.

    If two switch a new file to it at once, SQLite turns one away without its usual wait.
    """
    deadline = time.monotonic() + BUSY_TIMEOUT
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
