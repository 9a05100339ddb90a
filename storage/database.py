"""One SQLite file, shared by all threads and by other apps, and what to do when it fails."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tokendial.core.errors import SettingsError
from tokendial.storage.connections import (
    closed_on_failure,
    connect,
    connect_for_reading,
    transaction,
    use_write_ahead_log,
)
from tokendial.storage.errors import Failure, StorageError, cause_of, is_damage
from tokendial.storage.migrations import Schema, migrate
from tokendial.storage.readers import Readers

log = logging.getLogger(__name__)
SIZE = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
"""The bytes that a database's contents take."""
_REPAIRED = " It has been repaired. Try again."


class Database:
    """With no path, it is in memory.

    Writes take turns. A file is read on other connections, so a long read holds up nobody.

    A file that cannot be written is read in place, in whichever format it has. Each write then
    tries to open it again, so the app recovers once there is room.
    """

    def __init__(self, path: Path | None, schema: Schema, *, lazy: bool = False) -> None:
        """A `lazy` one leaves the file as it is until the first write."""
        self._path, self._schema = path, schema
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._readers = Readers(path) if path else None
        self._closed = self._beyond_repair = False
        self._repairs = 0
        if lazy:
            return
        try:
            self._connection = self._open()
        except (OSError, sqlite3.Error) as failure:
            if is_damage(failure) and not schema.salvage:
                raise SettingsError(
                    f"{path} is damaged. Move that file away, or choose another --data-dir."
                ) from None
            log.warning("Nothing can be saved in %s: %s", path, cause_of(failure))

    @property
    def writable(self) -> bool:
        return self._connection is not None

    @property
    def exists(self) -> bool:
        """False if there was no database, and none could be made."""
        if self.writable:
            return True
        with suppress(StorageError), self.reading() as db:  # a stand-in in memory has no file
            return bool(db.execute("SELECT file FROM pragma_database_list").fetchone()[0])
        return True  # there is one, and each request will say why it cannot be read

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One unchanging view of the database. Raises `StorageError`."""
        if self._connection and self._readers and (reader := self._readers.take()):
            repairs = self._repairs
            try:
                with transaction(reader, writing=False) as db:
                    yield db
            except (OSError, sqlite3.Error) as failure:
                with self._guarded():
                    raise self._explain(failure, repaired=self._repairs > repairs) from failure
            finally:
                self._readers.give_back(reader)
            return
        with self._guarded():
            if self._connection:
                with transaction(self._connection, writing=False) as db:
                    yield db
            else:
                with closing(self._open_in_place()) as db, transaction(db, writing=False):
                    yield db

    @contextmanager
    def writing(self, *, erasing: bool = False) -> Iterator[sqlite3.Connection]:
        """All of its changes, or none. With `erasing`, what it deletes also leaves the disk."""
        with self._guarded():
            self._connection = db = self._connection or self._open()
            with transaction(db, writing=True):
                yield db
            if erasing:
                self._empty_log(db)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._readers:  # first, as only the last to close can fold the log into the file
                self._readers.close()
            if self._connection:
                self._connection.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            if self._closed:
                raise StorageError("The app is shutting down.")
            try:
                yield
            except (OSError, sqlite3.Error) as failure:
                raise self._explain(failure) from failure

    def _explain(self, failure: Failure, *, repaired: bool = False) -> StorageError:
        advice = _REPAIRED if repaired and is_damage(failure) else self._recover(failure)
        reason = cause_of(failure) + advice
        return StorageError(f"The {self._schema.name} failed: {reason}")

    def _empty_log(self, db: sqlite3.Connection) -> None:
        """The write-ahead log holds earlier states of each page until it is emptied."""
        with suppress(sqlite3.OperationalError):  # the change itself is made
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                log.warning("Deleted text stays in %s-wal while another program reads.", self._path)

    def _open(self) -> sqlite3.Connection:
        if self._path is None:
            return self._empty()
        try:
            return self._open_file(self._path)
        except sqlite3.DatabaseError as failure:
            if not (is_damage(failure) and self._schema.salvage) or self._beyond_repair:
                raise
        self._beyond_repair = True  # until it opens, each further try would leave another copy
        try:
            with closing(connect(self._path)) as damaged:
                self._rebuild(damaged, self._path)
        except sqlite3.DatabaseError as failure:
            if not is_damage(failure):
                raise
            aside = self._path.rename(_aside(self._path))
            log.warning("The %s is damaged. It was moved to %s.", self._schema.name, aside)
        db, self._beyond_repair = self._open_file(self._path), False
        return db

    def _open_file(self, path: Path) -> sqlite3.Connection:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
        with closed_on_failure(connect(path)) as db:
            self._schema.format_of(db, path)  # a later version's file is left as it is
            use_write_ahead_log(db)
            migrate(db, self._schema, path)
        return db

    def _open_in_place(self) -> sqlite3.Connection:
        if not (self._path and os.path.isfile(self._path)):  # noqa: PTH113 - it never raises
            return self._empty()
        with closed_on_failure(connect_for_reading(self._path)) as db:
            if found := self._schema.format_of(db, self._path):
                for view in self._schema.views.get(found, ()):
                    db.execute(view)
                return db
        db.close()
        return self._empty()

    def _empty(self, end: int | None = None) -> sqlite3.Connection:
        self._schema.apply(db := connect(":memory:"), end=end)
        return db

    def _recover(self, failure: Failure) -> str:
        """Repair any damage, and return the advice to give with the failure."""
        if not (is_damage(failure) and self._schema.salvage and self._connection and self._path):
            return ""
        if not self._beyond_repair:
            try:
                self._rebuild(self._connection, self._path)
                self._repairs += 1
                return _REPAIRED
            except (OSError, sqlite3.Error) as error:
                self._beyond_repair = True
                log.error("%s is damaged, and could not be repaired: %s.", self._path, error)
        return " Restart the app."

    def _rebuild(self, damaged: sqlite3.Connection, path: Path) -> None:
        """In place and under SQLite's locks, as another app may have the file open."""
        assert self._schema.salvage
        found = self._schema.format_of(damaged, path)
        damaged.execute("SELECT count(*) FROM sqlite_master").fetchone()  # or nothing is readable
        (aside := _aside(path)).touch(mode=0o600)
        with closing(connect(aside)) as copy, closing(self._empty(found)) as fresh:
            damaged.backup(copy)
            with transaction(fresh, writing=True):
                self._schema.salvage(copy, fresh)
            fresh.backup(damaged)
        log.warning(
            "The %s was damaged, and is rebuilt. The old one is %s.", self._schema.name, aside
        )


def _aside(path: Path) -> Path:
    return path.with_name(f"{path.name}.damaged-{time.time_ns()}")
