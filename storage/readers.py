"""Connections that only read. With a write-ahead log they wait for nobody, and stop nobody."""

import sqlite3
import threading
from pathlib import Path

from tokendial.storage.connections import connect

MAX_IDLE = 4


class Readers:
    """Safe from any thread. Use it only while the file is also open for writing."""

    def __init__(self, path: Path) -> None:
        self._address = f"{path.resolve().as_uri()}?mode=ro"
        self._idle: list[sqlite3.Connection] = []
        self._lock = threading.Lock()
        self._closed = False

    def take(self) -> sqlite3.Connection | None:
        """`None` if there is none to be had, as when the file has been moved."""
        with self._lock:
            if self._closed:
                return None
            if self._idle:
                return self._idle.pop()
        try:
            return connect(self._address, uri=True)
        except sqlite3.Error:
            return None

    def give_back(self, db: sqlite3.Connection) -> None:
        with self._lock:
            if not self._closed and len(self._idle) < MAX_IDLE:
                self._idle.append(db)
                return
        db.close()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().close()
