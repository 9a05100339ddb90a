"""The SQLite file of feedback. It is apart from conversations, which expire and can be off."""

import hmac
import json
from collections.abc import Iterable
from pathlib import Path

from tokendial.storage.database import SIZE, Database
from tokendial.storage.feedback.entry import Entry, FeedbackError, parse
from tokendial.storage.migrations import Schema

FILE = "feedback.sqlite"
MAX_ENTRY_BYTES, MAX_BYTES = 1_000_000, 500_000_000
FORMAT_1 = (
    """CREATE TABLE IF NOT EXISTS feedback (
        key INTEGER PRIMARY KEY AUTOINCREMENT,  -- never reused, so a change has a new one
        id TEXT NOT NULL UNIQUE,
        synced_to TEXT,
        entry TEXT NOT NULL  -- a line of JSON
    )""",
)
FORMAT_2 = ("CREATE TABLE pseudonym_key AS SELECT randomblob(32) AS key",)
# Format 1 has no pseudonyms yet, so any key finds all that there are.
FORMAT_1_AS_LATEST = ("CREATE TEMP VIEW pseudonym_key AS SELECT randomblob(32) AS key",)
SCHEMA = Schema(
    name="feedback store", migrations=(FORMAT_1, FORMAT_2), views={1: FORMAT_1_AS_LATEST}
)


class FeedbackStore:
    """Safe from any thread. A `lazy` one changes nothing on disk until it is written to."""

    def __init__(self, data_dir: Path, *, lazy: bool = False) -> None:
        self.path = data_dir / FILE
        self._database = Database(self.path, SCHEMA, lazy=lazy)

    def close(self) -> None:
        self._database.close()

    def require_writable(self) -> None:
        """Call it before making an entry: only a file that can be written keeps its key."""
        with self._database.writing():
            pass

    def pseudonym(self, name: str) -> str:
        """Always the same for one name. Its key is in no export, so an export cannot be traced."""
        return self.pseudonyms([name])[0]

    def pseudonyms(self, names: Iterable[str]) -> list[str]:
        with self._database.reading() as db:
            (key,) = db.execute("SELECT key FROM pseudonym_key").fetchone()
        return [hmac.new(key, name.encode(), "sha256").hexdigest()[:32] for name in names]

    def put(self, entry: Entry) -> None:
        line = entry.line()
        if len(line.encode()) > MAX_ENTRY_BYTES:
            raise FeedbackError("This conversation is too long to send as feedback.")
        with self._database.writing(erasing=True) as db:
            if entry.rating and db.execute(SIZE).fetchone()[0] > MAX_BYTES:
                raise FeedbackError("This demo has no room for more feedback.")
            db.execute("REPLACE INTO feedback (id, entry) VALUES (?, ?)", (entry.id, line))

    def get(self, entry_id: str) -> Entry | None:
        with self._database.reading() as db:
            row = db.execute("SELECT entry FROM feedback WHERE id = ?", [entry_id]).fetchone()
        return parse(row[0], FILE) if row else None

    def verdicts(self, entry_ids: Iterable[str]) -> dict[str, Entry]:
        """Those of these entries that exist, by id, without their exchanges."""
        with self._database.reading() as db:
            (lines,) = db.execute(
                """SELECT group_concat(json_remove(entry, '$.exchange'), char(10)) FROM feedback
                WHERE id IN (SELECT value FROM json_each(?))""",
                [json.dumps(list(entry_ids))],
            ).fetchone()
        entries = [parse(line, FILE) for line in lines.split("\n")] if lines else []
        return {entry.id: entry for entry in entries}

    def entries(self) -> list[Entry]:
        with self._database.reading() as db:
            rows = db.execute("SELECT entry FROM feedback ORDER BY key").fetchall()
        return [parse(line, FILE) for (line,) in rows]

    def unsynced(self, dataset: str, size: int) -> dict[int, str]:
        """The oldest lines that `dataset` lacks, by key, up to about `size` bytes."""
        query = "SELECT key, entry FROM feedback WHERE synced_to IS NOT ? ORDER BY key"
        lines = {}
        with self._database.reading() as db:
            for key, line in db.execute(query, [dataset]):
                lines[key] = line
                if (size := size - len(line.encode())) <= 0:
                    break
        return lines

    def mark_synced(self, dataset: str, keys: Iterable[int]) -> None:
        with self._database.writing() as db:
            marks = [(dataset, key) for key in keys]
            db.executemany("UPDATE feedback SET synced_to = ? WHERE key = ?", marks)
