"""Reading a few messages of a branch, so that a long conversation costs little to open."""

import json
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

from tokendial.storage.conversations.outline import Outline
from tokendial.storage.conversations.rows import NODE, Rows, node_from
from tokendial.storage.conversations.tree import Node, ReplyRecord

USUAL_COUNT, MAX_COUNT = 40, 200
MAX_SHOWN, MAX_DETAILS = 60_000, 2_000_000
"""A page's characters: those that are drawn, and those of its attachments and settings."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    nodes: list[Node]
    earlier: int
    """How many messages lie above these."""
    children: dict[str | None, list[str]]
    """The versions of each of `nodes`, by its parent."""
    traced: frozenset[str]
    """Those of `nodes` whose tokens are stored."""
    updated: float | None
    """`None` if the conversation does not exist."""
    system: str
    """The system prompt that the conversation began with."""
    last_reply: ReplyRecord | None
    """That of the branch on show, wherever the page lies."""


def read_page(
    rows: Rows, outline: Outline, keys: dict[str, int], count: int, before: str | None = None
) -> Page:
    """The end of the branch on show, or what leads to `before`. At least one message of it."""
    branch = outline.path(outline.head)
    path = outline.path(outline.parent(before)) if before else branch
    nodes, traced = _newest(rows, (keys[id] for id in path[-count:]))
    for node in nodes:
        node.parent = outline.parent(node.id)
    header = rows.header()
    return Page(
        nodes=nodes,
        earlier=len(path) - len(nodes),
        children=outline.children([node.parent for node in nodes]),
        traced=traced,
        updated=header.updated,
        system=header.system,
        last_reply=_last_reply(rows, (keys[id] for id in branch[-MAX_COUNT:])),
    )


def _newest(rows: Rows, keys: Iterable[int]) -> tuple[list[Node], frozenset[str]]:
    """As many of the last of these messages as fit a page, and which of them have a trace."""
    query = f"""SELECT {NODE}, key IN (SELECT message FROM traces) FROM messages
        WHERE key IN ({_listed(keys)}) ORDER BY key DESC"""
    nodes: list[Node] = []
    traced, shown, hidden = set(), 0, 0
    with closing(rows.run(query)) as found:
        for *columns, has_trace in found:
            id, _, _, content, reasoning, details = columns
            shown, hidden = shown + len(content) + len(reasoning), hidden + len(details)
            if nodes and (shown > MAX_SHOWN or hidden > MAX_DETAILS):
                break
            nodes.append(node_from(columns))
            if has_trace:
                traced.add(id)
    return nodes[::-1], frozenset(traced)


def _last_reply(rows: Rows, keys: Iterable[int]) -> ReplyRecord | None:
    row = rows.run(
        f"""SELECT details FROM messages WHERE key IN ({_listed(keys)})
        AND role = 'assistant' AND details != '{{}}' ORDER BY key DESC LIMIT 1"""
    ).fetchone()
    record = row and json.loads(row[0]).get("reply")
    return ReplyRecord(**record) if record else None


def _listed(keys: Iterable[int]) -> str:
    return ", ".join(map(str, keys))
