"""The SQLite file that conversations live in: its format, and what to do when it fails."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tokendial.core.errors import SettingsError, TokendialError

log = logging.getLogger(__name__)

FORMAT = 1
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
        self._lock = threading.Lock()
        try:
            self._connection = _open(path)
        except (OSError, sqlite3.Error) as error:
            raise SettingsError(
                f"Conversations cannot be kept in {path}: {error}. Choose another --data-dir, or "
                "pass --no-store-conversations."
            ) from None

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.Error as error:
            raise StorageError(f"The conversation store failed: {error}.") from error

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def _open(path: Path | None) -> sqlite3.Connection:
    if path is None:
        return _connect(":memory:")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    try:
        return _connect(path)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
    aside = path.rename(path.with_name(f"{path.name}.damaged-{time.time_ns()}"))
    log.warning("The conversation store is damaged. It was moved to %s.", aside)
    return _open(path)


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=10, check_same_thread=False)
    try:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise SettingsError(
                f"{path} is in format {version}, and this Tokendial reads format {FORMAT}. "
                "Upgrade it, or choose another --data-dir."
            )
        # With a write-ahead log a kill loses nothing, and two apps can share the file.
        for pragma in (
            "journal_mode=WAL",
            "synchronous=NORMAL",
            "foreign_keys=1",
            "secure_delete=1",
        ):
            connection.execute(f"PRAGMA {pragma}")
        connection.executescript(SCHEMA)
    except BaseException:
        connection.close()
        raise
    return connection
