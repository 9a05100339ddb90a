"""Everyone's conversations. Each query names the owner, so an id alone opens nothing."""

import json
import sqlite3
import time
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tokendial.core.errors import InvalidRequest
from tokendial.storage.conversations.tree import Conversation, Node
from tokendial.storage.database import Database, StorageError

_ONE = "owner = :owner AND id = :id"
_KEY = f"(SELECT key FROM conversations WHERE {_ONE})"
_MESSAGE = f"conversation = {_KEY} AND id = :message"
_STRAY = "owner LIKE 'browser:%' AND owner != :owner"
_OWNED = """SELECT sum(length(CAST(content || reasoning || details AS BLOB)))
    FROM messages JOIN conversations AS c ON conversation = c.key WHERE owner = ?"""
_SIZE = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


class Summary(NamedTuple):
    id: str
    title: str
    updated: float


class Limits(NamedTuple):
    conversations: int = 10_000
    """For one owner."""
    import_bytes: int | None = None
    """A database this large takes no imports. Chatting alone fills it slowly."""
    owner_bytes: int | None = None
    """No import may take one owner's text past this. It bounds the time that a search takes."""


class Store:
    """Safe from any thread. A conversation untouched for `lifetime` seconds is deleted."""

    def __init__(
        self, path: Path | None, lifetime: float | None = None, limits: Limits | None = None
    ) -> None:
        self.path, self.lifetime = path, lifetime
        self._limits = limits or Limits()
        self._database = Database(path)
        self._expire()

    def close(self) -> None:
        self._database.close()

    def search(self, owner: str, words: str = "", limit: int = -1) -> list[Summary]:
        """Those whose title or text holds `words`, latest first."""
        self._expire()
        with self._database.transaction() as db:
            db.create_function("holds", 1, lambda text: words.casefold() in text.casefold())
            rows = db.execute(
                """SELECT id, title, updated FROM conversations AS c
                WHERE owner = ? AND (holds(title) OR EXISTS (
                    SELECT 1 FROM messages WHERE conversation = c.key AND holds(content)))
                ORDER BY updated DESC, key DESC LIMIT ?""",
                (owner, limit),
            )
            return [Summary(*row) for row in rows.fetchall()]

    def load(self, owner: str, conversation: str) -> Conversation:
        """One that does not exist, or is someone else's, is empty."""
        self._expire()
        where = {"owner": owner, "id": conversation}
        with self._database.transaction() as db:
            about = db.execute(f"SELECT title, system, head FROM conversations WHERE {_ONE}", where)
            found = Conversation(conversation, *(about.fetchone() or ()))
            rows = db.execute(
                f"""SELECT id, parent, role, content, reasoning, details FROM messages
                WHERE conversation = {_KEY} ORDER BY key""",
                where,
            ).fetchall()
        for *columns, details in rows:
            names = ("id", "parent", "role", "content", "reasoning")
            node = Node(**dict(zip(names, columns, strict=True)), **json.loads(details))
            found.nodes[node.id] = node
        return found

    def add(self, owner: str, conversation: Conversation, nodes: Sequence[Node]) -> None:
        """Store a conversation's new messages, starting it if need be."""
        with self._database.transaction() as db:
            self._add(db, owner, conversation, nodes)

    def add_all(self, owner: str, conversations: Iterable[Conversation]) -> None:
        """Store whole conversations: all of them, or none."""
        with self._database.transaction() as db:
            (size,) = db.execute(_SIZE).fetchone()
            if self._limits.import_bytes and size > self._limits.import_bytes:
                raise InvalidRequest("This app has no room for imports now. Chatting still works.")
            for conversation in conversations:
                self._add(db, owner, conversation, list(conversation.nodes.values()))
            most = self._limits.owner_bytes
            if most and (db.execute(_OWNED, [owner]).fetchone()[0] or 0) > most:
                raise InvalidRequest(
                    f"With this file your conversations would pass {most // 10**6} MB, which is "
                    "the limit for imports. Delete some first."
                )

    def strays(self, owner: str) -> int:
        """How many conversations belong to other browsers."""
        with self._database.transaction() as db:
            query = f"SELECT count(*) FROM conversations WHERE {_STRAY}"
            return int(db.execute(query, {"owner": owner}).fetchone()[0])

    def adopt_strays(self, owner: str) -> None:
        with self._database.transaction() as db:
            query = f"UPDATE OR IGNORE conversations SET owner = :owner WHERE {_STRAY}"
            db.execute(query, {"owner": owner})

    def update(
        self, owner: str, conversation: str, node: Node, trace: Mapping[str, Any] | None = None
    ) -> None:
        """Rewrite a message. One that was deleted meanwhile stays deleted."""
        values = {"owner": owner, "id": conversation, **_columns(node)}
        if trace is not None:
            values["trace"] = zlib.compress(json.dumps(trace, separators=(",", ":")).encode())
        with self._database.transaction() as db:
            db.execute(
                f"""UPDATE messages SET content = :content, reasoning = :reasoning,
                details = :details WHERE {_MESSAGE}""",
                values,
            )
            if trace is not None:
                db.execute(
                    f"REPLACE INTO traces SELECT key, :trace FROM messages WHERE {_MESSAGE}", values
                )

    def trace(self, owner: str, conversation: str, message: str) -> Any:
        """A reply's tokens, or `None` if it was imported or the app was killed during it."""
        with self._database.transaction() as db:
            row = db.execute(
                f"SELECT trace FROM traces JOIN messages ON message = key WHERE {_MESSAGE}",
                {"owner": owner, "id": conversation, "message": message},
            ).fetchone()
        return json.loads(zlib.decompress(row[0])) if row else None

    def rename(self, owner: str, conversation: str, title: str) -> None:
        with self._database.transaction() as db:
            values = {"owner": owner, "id": conversation, "title": title}
            db.execute(f"UPDATE conversations SET title = :title WHERE {_ONE}", values)

    def move_head(self, owner: str, conversation: Conversation, drop: Iterable[str] = ()) -> None:
        """Store which branch is on show, and delete the messages in `drop`."""
        where = {"owner": owner, "id": conversation.id}
        with self._database.transaction() as db:
            dropped = [{**where, "message": message} for message in drop]
            db.executemany(f"DELETE FROM messages WHERE {_MESSAGE}", dropped)
            values = {**where, "head": conversation.head}
            db.execute(f"UPDATE conversations SET head = :head WHERE {_ONE}", values)

    def delete(self, owner: str, conversation: str) -> None:
        with self._database.transaction() as db:
            where = {"owner": owner, "id": conversation}
            db.execute(f"DELETE FROM conversations WHERE {_ONE}", where)

    def _add(
        self, db: sqlite3.Connection, owner: str, conversation: Conversation, nodes: Sequence[Node]
    ) -> None:
        where = {"owner": owner, "id": conversation.id}
        about = {"title": conversation.title, "system": conversation.system, "now": time.time()}
        db.execute(
            """INSERT INTO conversations (owner, id, title, system, head, updated)
            VALUES (:owner, :id, :title, :system, :head, :now) ON CONFLICT (owner, id)
            DO UPDATE SET system = :system, head = :head, updated = :now""",
            {**where, **about, "head": conversation.head},
        )
        (count,) = db.execute(
            "SELECT count(*) FROM conversations WHERE owner = ?", [owner]
        ).fetchone()
        if count > (most := self._limits.conversations):
            raise InvalidRequest(f"You can keep {most:,} conversations. Delete some first.")
        if nodes and (parent := nodes[0].parent):  # another tab may have deleted it meanwhile
            found = db.execute(
                f"SELECT 1 FROM messages WHERE {_MESSAGE}", where | {"message": parent}
            )
            if not found.fetchone():
                raise InvalidRequest("That message is no longer in this conversation.")
        db.executemany(
            f"""INSERT INTO messages (conversation, id, parent, role, content, reasoning, details)
            VALUES ({_KEY}, :message, :parent, :role, :content, :reasoning, :details)""",
            [{**where, **_columns(node)} for node in nodes],
        )

    def _expire(self) -> None:
        if self.lifetime is not None:
            # A full or damaged file must not keep the app from starting, or anyone from reading.
            with suppress(StorageError), self._database.transaction() as db:
                oldest = time.time() - self.lifetime
                db.execute("DELETE FROM conversations WHERE updated < ?", [oldest])


def _columns(node: Node) -> dict[str, Any]:
    return {
        "message": node.id,
        **node.model_dump(include={"parent", "role", "content", "reasoning"}),
        "details": node.model_dump_json(include={"attachments", "reply"}, exclude_defaults=True),
    }
