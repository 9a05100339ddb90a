"""Taking messages out of the database, and putting the same rows back."""

import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokendial.core.errors import InvalidRequest
from tokendial.core.images import Image
from tokendial.storage.conversations.rows import (
    IMAGE,
    KEY,
    NODE,
    ONE,
    Header,
    Rows,
    next_stamp,
    node_from,
)
from tokendial.storage.conversations.tree import Node, title_of

CHANGED = "This conversation has changed in another tab, so it was not deleted. Look at it first."
ALREADY_DELETED = "This conversation has already been deleted."
NO_PLACE = "That cannot be put back, because what came before it has been deleted too."


class _Message(NamedTuple):
    key: int
    trace: bytes | None
    columns: Sequence[Any]
    images: list[Image]


@dataclass(frozen=True, slots=True)
class Removed:
    """All that a deletion took."""

    owner: str
    conversation: str
    row: dict[str, Any]
    """The conversation's own row, as it was before."""
    messages: list[_Message]
    """Oldest first."""
    left: Header
    """What the deletion left of that row."""

    @property
    def whole(self) -> bool:
        return self.left.updated is None

    @property
    def first(self) -> Node:
        return node_from(self.messages[0].columns)

    @property
    def last_key(self) -> int:
        return max((message.key for message in self.messages), default=0)

    @property
    def size(self) -> int:
        """The bytes of memory that it holds."""
        values = (value for each in self.messages for value in (each.trace, *each.columns))
        images = (image.data for each in self.messages for image in each.images)
        return sum(map(sys.getsizeof, (*self.row.values(), *values, *images)))


def remove_conversation(rows: Rows, updated: float | None) -> Removed:
    """`updated` is the stamp that the conversation had when the visitor saw it."""
    if (stamp := rows.header().updated) != updated or stamp is None:
        raise InvalidRequest(ALREADY_DELETED if stamp is None else CHANGED)
    row, messages = _own_row(rows), _copy(rows, f"conversation = {KEY}")
    rows.run(f"DELETE FROM conversations WHERE {ONE}")
    return Removed(rows.owner, rows.id, row, messages, Header())


def remove_messages(rows: Rows, message: str, seen: Collection[str]) -> Removed:
    """A message and all that follows it. A title that was taken from it goes too."""
    outline, keys = rows.outline()
    doomed, header = outline.take_back(message, seen), rows.header()
    if not outline.parents:
        return remove_conversation(rows, header.updated)
    which = f"key IN ({', '.join(str(keys[id]) for id in doomed)})"
    row, messages = _own_row(rows), _copy(rows, which)
    rows.run(f"DELETE FROM messages WHERE {which}")
    if header.title == title_of(node_from(messages[0].columns)):
        (oldest,) = _copy(rows, f"key = {keys[next(iter(outline.parents))]}")
        rows.set(title=title_of(node_from(oldest.columns)))
    rows.set(head=outline.head, updated=next_stamp(header.updated))
    return Removed(rows.owner, rows.id, row, messages, rows.header())


def put_back(rows: Rows, removed: Removed, free_key: int) -> None:
    """What was done since stays. No key from `free_key` on is in use or waits to be put back."""
    now, before = rows.header(), removed.row
    parent = None if removed.whole else removed.first.parent
    parent_key = rows.key_of(parent) if parent else 0
    if parent_key is None or (now.updated is None and not removed.whole):
        raise InvalidRequest(NO_PLACE)
    if now.updated is None:
        taken = rows.run("SELECT 1 FROM conversations WHERE key = :key", key=before["key"])
        row = before | {"key": None} if taken.fetchone() else before
        places = ", ".join(f":{name}" for name in row)
        rows.run(f"INSERT INTO conversations ({', '.join(row)}) VALUES ({places})", **row)
    _insert(rows, removed.messages, parent_key, free_key)
    if now.updated is not None:
        untouched = now.updated == removed.left.updated
        rows.set(
            updated=before["updated"] if untouched else next_stamp(now.updated),
            title=before["title"] if now.title == removed.left.title else now.title,
            head=before["head"] if rows.key_of(before["head"]) else now.head,
        )


def _insert(rows: Rows, messages: list[_Message], parent_key: int, free_key: int) -> None:
    """Keys order the versions of a message, so each gets its own again.

    Only a second app on the same file can have used one meanwhile. Then these become the newest.
    """
    keys: Sequence[int] = [message.key for message in messages]
    used = rows.run(f"SELECT 1 FROM messages WHERE key IN ({', '.join(map(str, keys))})")
    if used.fetchone() or any(key < parent_key for key in keys):
        keys = range(free_key, free_key + len(keys))
    (conversation,) = rows.run(f"SELECT {KEY}").fetchone()
    placed = list(zip(keys, messages, strict=True))
    rows.db.executemany(
        f"INSERT INTO messages (key, conversation, {NODE}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [(key, conversation, *message.columns) for key, message in placed],
    )
    traces = [(key, message.trace) for key, message in placed if message.trace is not None]
    rows.db.executemany("INSERT INTO traces VALUES (?, ?)", traces)
    for key, message in placed:
        if message.images:
            rows.add_images(key, message.images)


def _own_row(rows: Rows) -> dict[str, Any]:
    found = rows.run(f"SELECT * FROM conversations WHERE {ONE}")
    return dict(zip((name for name, *_ in found.description), found.fetchone(), strict=True))


def _copy(rows: Rows, which: str) -> list[_Message]:
    found = rows.run(
        f"""SELECT key, trace, {NODE} FROM messages LEFT JOIN traces ON message = key
        WHERE {which} ORDER BY key"""
    )
    messages = {key: _Message(key, trace, columns, []) for key, trace, *columns in found}
    query = f"SELECT key, {IMAGE} FROM images JOIN messages ON message = key WHERE {which}"
    for key, *fields in rows.run(query):
        messages[key].images.append(Image(*fields))
    return list(messages.values())
