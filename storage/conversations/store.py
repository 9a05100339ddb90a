"""Everyone's conversations. Each query names the owner, so an id alone opens nothing."""

import json
import logging
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from tokendial.core.errors import InvalidRequest
from tokendial.storage.conversations.schema import SCHEMA
from tokendial.storage.conversations.tree import Conversation, Node
from tokendial.storage.database import SIZE, Database
from tokendial.storage.errors import StorageError

log = logging.getLogger(__name__)
FILE = "conversations.sqlite"
_ONE = "owner = :owner AND id = :id"
_KEY = f"(SELECT key FROM conversations WHERE {_ONE})"
_MESSAGE = f"conversation = {_KEY} AND id = :message"
_STRAY = "owner LIKE 'browser:%' AND owner != :owner AND NOT by_visitor"
_OWNED_BYTES = """SELECT total(length(CAST(owner || c.id || title || system AS BLOB)) + (
    SELECT total(ifnull(length(trace), 0) + length(CAST(
        m.id || ifnull(parent, '') || role || content || reasoning || details AS BLOB)))
    FROM messages AS m LEFT JOIN traces ON message = m.key WHERE conversation = c.key))
    FROM conversations AS c WHERE owner = ?"""


class Summary(NamedTuple):
    id: str
    title: str
    updated: float
    expires: float | None


class Limits(NamedTuple):
    conversations: int = 10_000
    """For one owner."""
    import_bytes: int | None = None
    """A database this large takes no imports. Chatting alone fills it slowly."""
    owner_bytes: int | None = None
    """No import may take what one owner has stored past this. It bounds a search's time."""


class Retention(NamedTuple):
    """Each conversation carries its own expiry, which outlasts the app that set it."""

    lifetime: float | None = None
    """Seconds for which one that this app begins is kept after its last message."""
    overrides: bool = False
    """Whether that holds for every conversation, whatever its own expiry."""


class Store:
    """Safe from any thread. Where a method takes `by_visitor`, it says who is writing."""

    def __init__(
        self, path: Path | None, retention: Retention | None = None, limits: Limits | None = None
    ) -> None:
        self.path, self.retention = path, retention or Retention()
        self._limits = limits or Limits()
        self._database = Database(path, SCHEMA)
        self._expire()

    @property
    def exists(self) -> bool:
        return self._database.exists

    def close(self) -> None:
        self._database.close()

    def count_lasting(self) -> int:
        """How many conversations have no expiry, or 0 if the file cannot say."""
        with suppress(StorageError), self._database.reading() as db:
            query = "SELECT count(*) FROM conversations WHERE expires IS NULL"
            return int(db.execute(query).fetchone()[0])
        return 0

    def search(self, owner: str, words: str = "", limit: int = -1) -> list[Summary]:
        """Those whose title or text holds `words`, latest first."""
        self._expire()
        with self._database.reading() as db:
            db.create_function("holds", 1, lambda text: words.casefold() in text.casefold())
            rows = db.execute(
                """SELECT id, title, updated, expires FROM conversations AS c
                WHERE owner = ? AND (holds(title) OR EXISTS (
                    SELECT 1 FROM messages WHERE conversation = c.key AND holds(content)))
                ORDER BY updated DESC, key DESC LIMIT ?""",
                (owner, limit),
            )
            return [Summary(*row) for row in rows.fetchall()]

    def load(self, owner: str, conversation: str) -> Conversation:
        """One that does not exist, or is someone else's, is empty."""
        self._expire()
        with self._database.reading() as db:
            return _load(db, owner, conversation)

    @contextmanager
    def editing(
        self, owner: str, conversation: str, *, erasing: bool = False
    ) -> Iterator[Conversation]:
        """Move a conversation's head or remove messages, with no other change in between."""
        where = {"owner": owner, "id": conversation}
        with self._database.writing(erasing=erasing) as db:
            found = _load(db, owner, conversation)
            before = set(found.nodes)
            yield found
            removed = [{**where, "message": message} for message in before - found.nodes.keys()]
            db.executemany(f"DELETE FROM messages WHERE {_MESSAGE}", removed)
            if found.nodes:
                query = f"UPDATE conversations SET head = :head, title = :title WHERE {_ONE}"
                db.execute(query, {**where, "head": found.head, "title": found.title})
            else:
                db.execute(f"DELETE FROM conversations WHERE {_ONE}", where)

    def add(
        self,
        owner: str,
        conversation: Conversation,
        nodes: Sequence[Node],
        *,
        by_visitor: bool = False,
    ) -> None:
        """Store a conversation's new messages, starting it if need be."""
        with self._database.writing() as db:
            self._add(db, owner, conversation, nodes, by_visitor)

    def add_all(
        self, owner: str, conversations: Iterable[Conversation], *, by_visitor: bool = False
    ) -> None:
        """Store whole conversations: all of them, or none."""
        with self._database.writing() as db:
            for conversation in conversations:
                self._add(db, owner, conversation, list(conversation.nodes.values()), by_visitor)
            most = self._limits.owner_bytes
            if most and db.execute(_OWNED_BYTES, [owner]).fetchone()[0] > most:
                raise InvalidRequest(
                    f"With this file your conversations would pass {most // 10**6} MB, which is "
                    "the limit for imports. Delete some first."
                )
            most = self._limits.import_bytes
            if most and db.execute(SIZE).fetchone()[0] > most:
                raise InvalidRequest("This app has no room for imports now. Chatting still works.")

    def format1_owner(self, owner: str, conversation: str) -> str | None:
        """Who had a conversation when the store left format 1, if it is that old."""
        with self._database.reading() as db:
            query = f"SELECT format1_owner FROM conversations WHERE {_ONE}"
            row = db.execute(query, {"owner": owner, "id": conversation}).fetchone()
        return row[0] if row else None

    def strays(self, owner: str) -> int:
        """How many conversations other browsers on the app's own machine have left."""
        with self._database.reading() as db:
            query = f"SELECT count(*) FROM conversations WHERE {_STRAY}"
            return int(db.execute(query, {"owner": owner}).fetchone()[0])

    def adopt_strays(self, owner: str) -> None:
        with self._database.writing() as db:
            query = f"UPDATE OR IGNORE conversations SET owner = :owner WHERE {_STRAY}"
            db.execute(query, {"owner": owner})

    def update(
        self, owner: str, conversation: str, node: Node, trace: Mapping[str, Any] | None = None
    ) -> None:
        """Rewrite a message. One that was deleted meanwhile stays deleted."""
        values = {"owner": owner, "id": conversation, **_columns(node)}
        if trace is not None:
            values["trace"] = zlib.compress(json.dumps(trace, separators=(",", ":")).encode())
        with self._database.writing() as db:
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
        with self._database.reading() as db:
            row = db.execute(
                f"SELECT trace FROM traces JOIN messages ON message = key WHERE {_MESSAGE}",
                {"owner": owner, "id": conversation, "message": message},
            ).fetchone()
        return json.loads(zlib.decompress(row[0])) if row else None

    def rename(self, owner: str, conversation: str, title: str) -> None:
        with self._database.writing() as db:
            values = {"owner": owner, "id": conversation, "title": title}
            db.execute(f"UPDATE conversations SET title = :title WHERE {_ONE}", values)

    def delete(self, owner: str, conversation: str) -> None:
        with self._database.writing(erasing=True) as db:
            where = {"owner": owner, "id": conversation}
            db.execute(f"DELETE FROM conversations WHERE {_ONE}", where)

    def _add(
        self,
        db: sqlite3.Connection,
        owner: str,
        conversation: Conversation,
        nodes: Sequence[Node],
        by_visitor: bool,
    ) -> None:
        where, now = {"owner": owner, "id": conversation.id}, time.time()
        lifetime, overrides = self.retention
        values = {
            **where,
            "title": conversation.title,
            "system": conversation.system,
            "head": conversation.head,
            "now": now,
            "expires": lifetime and now + lifetime,
            "overrides": overrides,
            "by_visitor": by_visitor,
        }
        # One that was begun to be kept stays so, even if it goes on while the app is shared.
        continued = db.execute(
            f"""UPDATE conversations SET system = :system, head = :head, updated = :now,
            expires = CASE WHEN expires IS NOT NULL OR :overrides THEN :expires END WHERE {_ONE}""",
            values,
        )
        if not continued.rowcount:
            self._begin(db, values)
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

    def _begin(self, db: sqlite3.Connection, values: Mapping[str, Any]) -> None:
        held = db.execute("SELECT count(*) FROM conversations WHERE owner = :owner", values)
        if held.fetchone()[0] >= (most := self._limits.conversations):
            raise InvalidRequest(f"You can keep {most:,} conversations. Delete some first.")
        db.execute(
            """INSERT INTO conversations
            (owner, id, title, system, head, updated, expires, by_visitor)
            VALUES (:owner, :id, :title, :system, :head, :now, :expires, :by_visitor)""",
            values,
        )

    def _expire(self) -> None:
        lifetime, overrides = self.retention
        column, age = ("updated", lifetime) if lifetime and overrides else ("expires", 0)
        expired, deadline = f"FROM conversations WHERE {column} < ?", [time.time() - age]
        # A full or damaged file must not keep the app from starting, or anyone from reading.
        with suppress(StorageError):
            with self._database.reading() as db:
                due = db.execute(f"SELECT 1 {expired}", deadline).fetchone()
            if due:
                with self._database.writing(erasing=True) as db:
                    lasting = db.execute(f"DELETE {expired} AND expires IS NULL", deadline).rowcount
                    db.execute(f"DELETE {expired}", deadline)
                if lasting:
                    log.warning(
                        "--keep-days has deleted conversations with no expiry: %d.", lasting
                    )


def _load(db: sqlite3.Connection, owner: str, conversation: str) -> Conversation:
    where = {"owner": owner, "id": conversation}
    about = db.execute(f"SELECT title, system, head FROM conversations WHERE {_ONE}", where)
    found = Conversation(conversation, *(about.fetchone() or ()))
    names = ("id", "parent", "role", "content", "reasoning")
    query = f"SELECT {', '.join(names)}, details FROM messages WHERE conversation = {_KEY}"
    for *columns, details in db.execute(f"{query} ORDER BY key", where).fetchall():
        node = Node(**dict(zip(names, columns, strict=True)), **json.loads(details))
        found.nodes[node.id] = node
    found.mend()
    return found


def _columns(node: Node) -> dict[str, Any]:
    return {
        "message": node.id,
        **node.model_dump(include={"parent", "role", "content", "reasoning"}),
        "details": node.model_dump_json(include={"attachments", "reply"}, exclude_defaults=True),
    }
