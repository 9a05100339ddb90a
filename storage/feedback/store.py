"""The SQLite file of feedback. It is apart from conversations, which expire and can be off."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tokendial.storage.feedback.entry import FORMAT, Entry, FeedbackError, parse

FILE = "feedback.sqlite"
MAX_ENTRY_BYTES, MAX_BYTES = 1_000_000, 500_000_000
SCHEMA = f"""
PRAGMA secure_delete = 1;
CREATE TABLE IF NOT EXISTS feedback (
    key INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so a change has a new one
    id TEXT NOT NULL UNIQUE,
    synced_to TEXT,
    entry TEXT NOT NULL  -- a line of JSON
);
PRAGMA user_version = {FORMAT};
"""


class FeedbackStore:
    """Safe from any thread."""

    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / FILE
        self._lock = threading.Lock()
        try:
            self._connection = _open(self.path)
        except (OSError, sqlite3.Error) as error:
            raise FeedbackError(
                f"Feedback cannot be kept in {self.path}: {error}. Move that file away, or choose "
                "another --data-dir."
            ) from None

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def put(self, entry: Entry) -> None:
        line = entry.line()
        if len(line.encode()) > MAX_ENTRY_BYTES:
            raise FeedbackError("This conversation is too long to send as feedback.")
        with self._transaction() as db:
            if entry.rating and self.path.stat().st_size > MAX_BYTES:
                raise FeedbackError("This demo has no room for more feedback.")
            db.execute("REPLACE INTO feedback (id, entry) VALUES (?, ?)", (entry.id, line))

    def get(self, entry_id: str) -> Entry | None:
        with self._transaction() as db:
            row = db.execute("SELECT entry FROM feedback WHERE id = ?", [entry_id]).fetchone()
        return parse(row[0], FILE) if row else None

    def entries(self) -> list[Entry]:
        with self._transaction() as db:
            rows = db.execute("SELECT entry FROM feedback ORDER BY key").fetchall()
        return [parse(line, FILE) for (line,) in rows]

    def unsynced(self, dataset: str, size: int) -> dict[int, str]:
        """The oldest lines that `dataset` lacks, by key, up to about `size` bytes."""
        query = "SELECT key, entry FROM feedback WHERE synced_to IS NOT ? ORDER BY key"
        lines = {}
        with self._transaction() as db:
            for key, line in db.execute(query, [dataset]):
                lines[key] = line
                if (size := size - len(line.encode())) <= 0:
                    break
        return lines

    def mark_synced(self, dataset: str, keys: Iterable[int]) -> None:
        with self._transaction() as db:
            marks = [(dataset, key) for key in keys]
            db.executemany("UPDATE feedback SET synced_to = ? WHERE key = ?", marks)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.Error as error:
            raise FeedbackError(f"The feedback store failed: {error}.") from error


def _open(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    with ExitStack() as on_failure:
        connection = sqlite3.connect(path, timeout=10, check_same_thread=False)
        on_failure.callback(connection.close)
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise FeedbackError(
                f"{path} is in format {version}, and this Tokendial reads format {FORMAT}. "
                "Upgrade it, or choose another --data-dir."
            )
        connection.executescript(SCHEMA)
        on_failure.pop_all()
    return connection
