"""Why a database failed, in SQLite's terms and in a visitor's."""

import errno
import sqlite3

from tokendial.core.errors import TokendialError

Failure = OSError | sqlite3.Error


class StorageError(TokendialError):
    """Something could not be read or written. Visitors see the message, so it holds no path."""

    code = "storage_error"


class Damaged(sqlite3.DatabaseError):
    """Damage that a check found, where SQLite itself raised nothing."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def code_of(failure: Failure) -> int:
    """SQLite's primary result code, or 0 for an error that Python or the system raised."""
    return getattr(failure, "sqlite_errorcode", 0) & 0xFF


def is_damage(failure: Failure) -> bool:
    return code_of(failure) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def cause_of(failure: Failure) -> str:
    """What went wrong and what helps, to end a sentence with."""
    said = failure.strerror if isinstance(failure, OSError) else failure
    if _is_full(failure):
        return "the disk is full. Free some space on the app's disk, and try again."
    if isinstance(failure, OSError) or code_of(failure) in _NOT_WRITABLE:
        return (
            f"the data folder cannot be written ({said}). Make it writable, or start the app "
            "with another --data-dir."
        )
    return f"{said}."


_NOT_WRITABLE = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)


def _is_full(failure: Failure) -> bool:
    if isinstance(failure, OSError):
        return failure.errno in (errno.ENOSPC, errno.EDQUOT)
    no_room_for_index = getattr(failure, "sqlite_errorcode", 0) == sqlite3.SQLITE_IOERR_SHMSIZE
    return no_room_for_index or code_of(failure) == sqlite3.SQLITE_FULL
