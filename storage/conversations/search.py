"""An owner's list of conversations, and finding words in them."""

import sqlite3
from typing import NamedTuple

# SQLite folds the case of ASCII only, so `holds` is Python. Each call of it waits for the GIL, so
# it is given a conversation's messages as one text. An attachment is large enough by itself.
_HOLDS_WORDS = """holds(title || char(10) || system || char(10) || ifnull(
        (SELECT group_concat(content, char(10)) FROM messages WHERE conversation = c.key), ''))
    OR EXISTS (SELECT 1 FROM (
        SELECT group_concat(json_extract(picture.value, '$.name'), char(10)) AS names
        FROM messages, json_each(details, '$.pictures') AS picture
        WHERE conversation = c.key) WHERE names != '' AND holds(names))
    OR EXISTS (SELECT 1 FROM (
        SELECT group_concat(DISTINCT json_extract(details, '$.reply.system')) AS prompts
        FROM messages WHERE conversation = c.key) WHERE prompts != '' AND holds(prompts))
    OR EXISTS (SELECT 1 FROM messages, json_each(details, '$.attachments') AS file
        WHERE conversation = c.key AND holds(
            json_extract(file.value, '$.name') || char(10) || json_extract(file.value, '$.text')))
"""


class Summary(NamedTuple):
    id: str
    title: str
    updated: float
    expires: float | None


def find(db: sqlite3.Connection, owner: str, words: str, limit: int) -> list[Summary]:
    """Latest first. Titles, messages, system prompts and attachments count, on every branch."""
    folded = words.casefold()
    db.create_function("holds", 1, lambda text: folded in text.casefold())
    rows = db.execute(
        f"""SELECT id, title, updated, expires FROM conversations AS c
        WHERE owner = ? AND ({_HOLDS_WORDS if words else "1"})
        ORDER BY updated DESC, key DESC LIMIT ?""",
        (owner, limit),
    )
    return [Summary(*row) for row in rows.fetchall()]
