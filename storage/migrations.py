"""A database's formats, and the numbered migrations that lead from each to the next."""

import logging
import math
import shutil
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tokendial.core.errors import SettingsError
from tokendial.storage.connections import connect, transaction
from tokendial.storage.errors import Damaged, is_damage

log = logging.getLogger(__name__)
Statements = Sequence[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Schema:
    name: str
    """What messages call the database, such as "conversation store"."""
    migrations: Sequence[Statements]
    """The first makes format 1, the second format 2, and so on. A released one never changes."""
    views: Mapping[int, Statements]
    """For each earlier format, temporary views that make it read like the latest."""
    salvage: Callable[[sqlite3.Connection, sqlite3.Connection], None] | None = None
    """Copies what is readable from a damaged database to an empty one of the same format."""

    @property
    def latest(self) -> int:
        return len(self.migrations)

    def format_of(self, db: sqlite3.Connection, path: Path) -> int:
        """0 for an empty file. One from a later version is refused."""
        found: int = db.execute("PRAGMA user_version").fetchone()[0]
        if found > self.latest:
            raise SettingsError(
                f"{path} is in format {found}, and this Tokendial reads up to format "
                f"{self.latest}. Upgrade it, or choose another --data-dir."
            )
        return found

    def apply(self, db: sqlite3.Connection, start: int = 0, end: int | None = None) -> None:
        """Run the migrations from one format to another, by default all of them."""
        for number, statements in enumerate(self.migrations[start:end], start + 1):
            for statement in statements:
                db.execute(statement)
            db.execute(f"PRAGMA user_version = {number}")


def migrate(db: sqlite3.Connection, schema: Schema, path: Path) -> None:
    """Bring the file at `path` to the latest format in one transaction, or leave it as it was.

    A copy stands beside it until the committed result has been checked. No longer than that,
    since whatever users delete afterwards would live on in the copy.
    """
    backup = path.with_name(f"{path.name}.before-migration")
    with transaction(db, writing=True):  # of two apps that start together, one migrates
        found = schema.format_of(db, path)
        if 0 < found < schema.latest:
            _migrate_with_backup(db, schema, path, found, backup)
        else:
            schema.apply(db, found)
            # SQLite may have opened the file read-only without a word, and only a write tells.
            db.execute(f"PRAGMA user_version = {schema.latest}")
    if backup.exists():  # also after a kill between the commit and this check
        _keep_or_restore(db, backup)


def _migrate_with_backup(
    db: sqlite3.Connection, schema: Schema, path: Path, found: int, backup: Path
) -> None:
    backup.unlink(missing_ok=True)
    if (size := path.stat().st_size) > shutil.disk_usage(path.parent).free:
        raise sqlite3.OperationalError(
            f"its upgrade needs {math.ceil(size / 1e6)} MB for a temporary copy. Free some "
            "space on the app's disk, and try again"
        )
    log.warning("Upgrading %s from format %d to %d.", path, found, schema.latest)
    if not _is_intact(db):
        raise Damaged("database disk image is malformed")
    try:
        backup.touch(mode=0o600)
        with closing(connect(path)) as original, closing(connect(backup)) as copy:
            copy.execute("PRAGMA journal_mode = OFF")
            original.backup(copy)
        before = _row_counts(db)
        schema.apply(db, found)
        after = _row_counts(db)
        if short := [table for table, rows in before.items() if after.get(table, 0) < rows]:
            raise sqlite3.IntegrityError(f"the migration would lose rows of {short[0]}")
        db.commit()
    except BaseException:
        backup.unlink(missing_ok=True)  # the rollback leaves the file itself as it was
        raise


def _keep_or_restore(db: sqlite3.Connection, backup: Path) -> None:
    if not (intact := _is_intact(db)):
        with closing(connect(backup)) as copy:
            copy.backup(db)
    backup.unlink(missing_ok=True)
    if not intact:
        raise sqlite3.IntegrityError("the migration's result was damaged, so it was undone")


def _is_intact(db: sqlite3.Connection) -> bool:
    try:
        return bool(db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",))
    except sqlite3.DatabaseError as failure:
        if is_damage(failure):
            return False
        raise


def _row_counts(db: sqlite3.Connection) -> dict[str, int]:
    tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
    return {name: db.execute(f'SELECT count(*) FROM "{name}"').fetchone()[0] for (name,) in tables}
