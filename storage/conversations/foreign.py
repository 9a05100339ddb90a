"""Making a conversation of another program's chat. Any value in one may be of any type."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from tokendial.core.errors import InvalidRequest
from tokendial.core.validation import validate
from tokendial.storage.conversations.tree import Conversation, Node, title_from


@dataclass(slots=True)
class Turn:
    message: Any
    """In OpenAI's shape."""
    key: object
    parent: object
    files: Sequence[tuple[object, object]] = ()
    """Names and texts."""
    left_out: int = 0


@dataclass(frozen=True, slots=True)
class Chat:
    turns: list[Turn]
    system: object = None
    title: object = None
    head: object = None
    """The key of the last turn on show. Without one, that is the last of `turns`."""
    updated: object = None
    """Seconds since 1970."""

    @classmethod
    def linear(cls, messages: Iterable[object], system: object = None) -> Self:
        return cls([Turn(message, at, at - 1) for at, message in enumerate(messages)], system)


class _Above(NamedTuple):
    """What a turn finds above it."""

    node: str | None = None
    thought: str = ""
    """One that was saved as a turn of its own, and waits for its answer."""


def conversation_of(chat: Chat, number: int) -> tuple[Conversation, int]:
    """The conversation, and how many things were left out of it."""
    conversation, left_out = Conversation(), 0
    above: dict[str, _Above] = defaultdict(_Above)
    systems: dict[str, str] = {}
    for position, turn in _parents_first(chat.turns, number):
        place = f"Message {position} of conversation {number}"
        role, text, thought, others = _read(turn.message, place)
        left_out += others + turn.left_out
        key, here = repr(turn.key), above[repr(turn.parent)]
        thought = _joined(here.thought, thought) if role != "user" else ""
        if role == "system" and text:
            systems[key] = text
        if role in ("user", "assistant") and (text or turn.files):
            files = [{"name": str(name or "")[:255], "text": text} for name, text in turn.files]
            fields = {"role": role, "content": text, "reasoning": thought, "attachments": files}
            above[key] = _Above(
                conversation.add(validate(Node, {"parent": here.node, **fields})).id
            )
        else:
            above[key] = _Above(here.node, thought)

    shown = _branch_on_show(chat)
    in_force = [systems[key] for key in shown if key in systems]
    conversation.system = _joined(_parts(chat.system, f"Conversation {number}")[0], *in_force)
    conversation.head = (above[shown[-1]].node if shown else None) or conversation.head
    if isinstance(chat.title, str):
        conversation.title = title_from(chat.title) or conversation.title
    if isinstance(chat.updated, int | float) and 0 < chat.updated < time.time():
        conversation.updated = chat.updated
    return conversation, left_out + len(systems) - len(in_force)


def _parents_first(turns: list[Turn], number: int) -> Iterator[tuple[int, Turn]]:
    """With each one's place in the file. One whose parent is not there begins a branch."""
    keys = {repr(turn.key) for turn in turns}
    children: dict[str | None, list[tuple[int, Turn]]] = defaultdict(list)
    for position, turn in enumerate(turns, 1):
        parent = repr(turn.parent)
        children[parent if parent in keys else None].append((position, turn))
    ordered = children.pop(None, [])
    for _, turn in ordered:  # which grows meanwhile
        ordered += children.pop(repr(turn.key), [])
    if children or len(keys) < len(turns):
        raise InvalidRequest(f"In conversation {number}, a message is repeated or follows itself.")
    return iter(ordered)


def _branch_on_show(chat: Chat) -> list[str]:
    parents = {repr(turn.key): repr(turn.parent) for turn in chat.turns}
    key = repr(chat.head) if repr(chat.head) in parents else next(reversed(parents), "")
    branch = []
    while key in parents:
        branch.append(key)
        key = parents[key]
    return branch[::-1]


def _read(message: Any, place: str) -> tuple[str, str, str, int]:
    """A message's role, text and thought, and how many other things it holds."""
    if not isinstance(message, dict) or "role" not in message:
        raise InvalidRequest(f"{place} has no role.")
    role = str(message["role"]).strip().lower()
    if role in ("tool", "function"):
        return "tool", "", "", 1
    calls = bool(message.get("tool_calls") or message.get("function_call"))
    if "content" not in message and not calls:
        raise InvalidRequest(f"{place} has no content.")
    text, thought, others = _parts(message.get("content"), place)
    if role not in ("system", "developer", "user", "assistant"):
        raise InvalidRequest(f"{place} has the role {role!r:.30}. Use system, user or assistant.")
    thought = thought or _parts(message.get("reasoning_content") or None, place)[0]
    return "system" if role == "developer" else role, text, thought, others + calls


def _parts(content: object, place: str) -> tuple[str, str, int]:
    """The text and the thought in some content, and how many of its parts are something else."""
    if content is None or isinstance(content, str):
        return content or "", "", 0
    if not isinstance(content, list):
        raise InvalidRequest(f"{place} has content that is neither text nor a list of parts.")
    texts, thoughts = [], []
    for part in content:
        match part:
            case str(text) | {"text": str(text)}:
                texts.append(text)
            case {"thinking": str(thought)}:
                thoughts.append(thought)
    return "\n".join(texts), _joined(*thoughts), len(content) - len(texts) - len(thoughts)


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
