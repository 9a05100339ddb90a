"""One conversation's rows, read and written inside a transaction that the caller holds."""

import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import astuple
from itertools import starmap
from typing import Any, NamedTuple

from tokendial.core.images import Image
from tokendial.storage.conversations.outline import Outline
from tokendial.storage.conversations.tree import Conversation, Node

ONE = "owner = :owner AND id = :id"
KEY = f"(SELECT key FROM conversations WHERE {ONE})"
MESSAGE = f"conversation = {KEY} AND id = :message"
NODE = "id, parent, role, content, reasoning, details"
"""The columns that `node_from` takes."""
IMAGE = "data, width, height, digest"
"""The fields of an `Image`, in their order."""
BATCH = 100
"""How many messages are fetched as one value."""
_DETAILS = {"attachments", "pictures", "calls", "reply"}


class Header(NamedTuple):
    """The defaults are those of a conversation that does not exist."""

    title: str = ""
    system: str = ""
    head: str | None = None
    updated: float | None = None


class Rows:
    def __init__(self, db: sqlite3.Connection, owner: str, conversation: str) -> None:
        self.db, self.owner, self.id = db, owner, conversation

    def run(self, query: str, **values: Any) -> sqlite3.Cursor:
        """The query may use `:owner` and `:id`, as `ONE`, `KEY` and `MESSAGE` do."""
        return self.db.execute(query, {"owner": self.owner, "id": self.id, **values})

    def header(self) -> Header:
        query = f"SELECT title, system, head, updated FROM conversations WHERE {ONE}"
        return Header(*(self.run(query).fetchone() or ()))

    def set(self, **columns: Any) -> None:
        changes = ", ".join(f"{name} = :{name}" for name in columns)
        self.run(f"UPDATE conversations SET {changes} WHERE {ONE}", **columns)

    def key_of(self, message: str) -> int | None:
        row = self.run(f"SELECT key FROM messages WHERE {MESSAGE}", message=message).fetchone()
        return row[0] if row else None

    def outline(self) -> tuple[Outline, dict[str, int]]:
        """Its shape, and each message's key."""
        words = self._joined("key || ',' || id || ',' || ifnull(parent, '')")
        keys = dict(zip(words[1::3], map(int, words[::3]), strict=True))
        parents = dict(zip(words[1::3], words[2::3], strict=True))
        in_order = {id: parents[id] for id in sorted(keys, key=keys.__getitem__)}
        return Outline(in_order, self.header().head), keys

    def messages(self) -> list[str]:
        """Every message, as `conversation_from` takes them: in batches of JSON."""
        keys = sorted(map(int, self._joined("key")))
        batches = (", ".join(map(str, keys[at : at + BATCH])) for at in range(0, len(keys), BATCH))
        query = f"SELECT json_group_array(json_array(key, {NODE})) FROM messages WHERE key IN "
        return [self.run(f"{query}({batch})").fetchone()[0] for batch in batches]

    def images(self) -> dict[str, Image]:
        query = f"""SELECT {IMAGE} FROM images JOIN messages ON message = key
            WHERE conversation = {KEY} GROUP BY digest"""
        return {image.digest: image for image in starmap(Image, self.run(query))}

    def add_images(self, message: int, images: Iterable[Image]) -> None:
        self.db.executemany(
            f"INSERT OR IGNORE INTO images (message, {IMAGE}) VALUES (?, ?, ?, ?, ?)",
            [(message, *astuple(image)) for image in images],
        )

    def traced(self) -> list[str]:
        """The replies whose tokens are stored."""
        return self._joined("CASE WHEN key IN (SELECT message FROM traces) THEN id END")

    def _joined(self, expression: str) -> list[str]:
        # As one value: each row that is fetched gives up the GIL, and then waits to get it back.
        query = f"SELECT group_concat({expression}) FROM messages WHERE conversation = {KEY}"
        (listed,) = self.run(query).fetchone()
        return listed.split(",") if listed else []


def next_stamp(updated: float | None) -> float:
    """The time of a change. It differs from the last one however coarse the clock is."""
    return max(time.time(), (updated or 0) + 1e-6)


def conversation_from(id: str, header: Header, batches: list[str]) -> Conversation:
    messages = (columns for batch in batches for _, *columns in sorted(json.loads(batch)))
    nodes = {node.id: node for node in map(node_from, messages)}
    outline = Outline({id: node.parent for id, node in nodes.items()}, header.head)
    for node in nodes.values():
        if node.parent != outline.parents[node.id]:
            node.parent = None
    return Conversation(id, header.title, header.system, outline.head, nodes, header.updated)


def node_from(row: Sequence[Any]) -> Node:
    id, parent, role, content, reasoning, details = row
    fields = {"id": id, "parent": parent, "role": role, "content": content, "reasoning": reasoning}
    return Node(**fields, **json.loads(details))


def columns_of(node: Node) -> dict[str, Any]:
    return {
        "message": node.id,
        **node.model_dump(include={"parent", "role", "content", "reasoning"}),
        "details": node.model_dump_json(include=_DETAILS, exclude_defaults=True),
    }
