"""What the database holds, read with plain SQL and none of the app's code."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    id: str
    conversation: str
    parent: str | None
    role: str
    text: str
    reply: dict | None


def _reply(details):
    """What has its default value is not stored."""
    record = json.loads(details).get("reply")
    return record and {"system": "", "finish": None, **record}


class Stored:
    """One moment of it."""

    def __init__(self, path):
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
            db.execute("BEGIN")
            query = "SELECT id, title, head FROM conversations ORDER BY updated DESC, key DESC"
            listed = db.execute(query).fetchall()
            rows = db.execute(
                """SELECT m.id, c.id, parent, role, content, details FROM messages AS m
                JOIN conversations AS c ON c.key = conversation ORDER BY m.key"""
            ).fetchall()
        self.titles = {id: title for id, title, _ in listed}
        self.heads = {id: head for id, _, head in listed}
        self.rows = {id: Row(id, *rest, _reply(more)) for id, *rest, more in rows}

    def path(self, last):
        return [*self.path(self.rows[last].parent), self.rows[last]] if last else []

    def branch(self, conversation):
        return self.path(self.heads.get(conversation))

    def versions(self, row):
        place = row.conversation, row.parent
        return [each.id for each in self.rows.values() if (each.conversation, each.parent) == place]

    def below(self, id):
        """A message and all that follows it."""
        return {each for each in self.rows if any(row.id == id for row in self.path(each))}
