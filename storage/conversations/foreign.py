"""Making a conversation of another program's chat. Any value in one may be of any type."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from tokendial.core.errors import InvalidRequest
from tokendial.core.images import Image
from tokendial.core.tools.arguments import dump_arguments
from tokendial.core.tools.offer import MAX_TOOLS
from tokendial.core.validation import validate
from tokendial.storage.conversations.tree import CallRecord, Conversation, Node, Picture, title_from

_DATA_URL = re.compile(r"data:image/(?:png|jpe?g|webp|gif|bmp|tiff|avif);base64,")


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


@dataclass(slots=True)
class _Said:
    """One message, sorted."""

    role: str = ""
    text: str = ""
    thought: str = ""
    images: list[str] = field(default_factory=list)
    """Data URLs."""
    calls: list[dict[str, str]] = field(default_factory=list)
    results: list[tuple[object, str]] = field(default_factory=list)
    """Each with its call's id, if it names one."""
    others: int = 0


def conversation_of(
    chat: Chat, number: int, read_image: Callable[[str], Image]
) -> tuple[Conversation, int]:
    """The conversation, and how many things were left out of it."""
    conversation, left_out = Conversation(), 0
    above: dict[str, _Above] = defaultdict(_Above)
    systems: dict[str, str] = {}
    for position, turn in _parents_first(chat.turns, number):
        said = _read(turn.message, f"Message {position} of conversation {number}")
        key, here = repr(turn.key), above[repr(turn.parent)]
        answered = conversation.nodes[here.node].calls if here.node and said.results else []
        left_out += said.others + turn.left_out + _answer(answered, said.results)
        thought = _joined(here.thought, said.thought) if said.role != "user" else ""
        if said.role == "system" and said.text:
            systems[key] = said.text
        if said.role in ("user", "assistant") and (
            said.text or turn.files or said.images or said.calls
        ):
            images = list(map(read_image, said.images))
            conversation.images |= {image.digest: image for image in images}
            fields = {
                "parent": here.node,
                "role": said.role,
                "content": said.text,
                "reasoning": thought,
                "attachments": [
                    {"name": str(n or "")[:255], "text": text} for n, text in turn.files
                ],
                "pictures": [
                    Picture.of(f"picture {n}", image) for n, image in enumerate(images, 1)
                ],
                "calls": said.calls,
            }
            above[key] = _Above(conversation.add(validate(Node, fields)).id)
        else:
            above[key] = _Above(here.node, thought)

    shown = _branch_on_show(chat)
    in_force = [systems[key] for key in shown if key in systems]
    conversation.system = _joined(_parts(chat.system, f"Conversation {number}").text, *in_force)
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


def _answer(calls: list[CallRecord], results: list[tuple[object, str]]) -> int:
    """Give each result to its call. Returns how many found none."""
    unplaced = 0
    for call_id, text in results:
        waiting = (c for c in calls[:MAX_TOOLS] if c.state == "waiting" and call_id in (None, c.id))
        if call := next(waiting, None):
            call.state, call.result = "done", text
        unplaced += call is None
    return unplaced


def _read(message: Any, place: str) -> _Said:
    if not isinstance(message, dict) or "role" not in message:
        raise InvalidRequest(f"{place} has no role.")
    role = str(message["role"]).strip().lower()
    if role in ("tool", "function"):
        if not isinstance(content := message.get("content"), str | list):
            return _Said("tool", others=1)
        return _Said("tool", results=[(message.get("tool_call_id"), _parts(content, place).text)])
    calls = message.get("tool_calls") or message.get("function_call") or []
    if "content" not in message and not calls:
        raise InvalidRequest(f"{place} has no content.")
    said = _parts(message.get("content"), place)
    if role not in ("system", "developer", "user", "assistant"):
        raise InvalidRequest(f"{place} has the role {role!r:.30}. Use system, user or assistant.")
    said.role = "system" if role == "developer" else role
    said.thought = said.thought or _parts(message.get("reasoning_content") or None, place).text
    for call in calls if isinstance(calls, list) else [calls]:
        match call:
            case {"function": {"name": str(name)} as function} | ({"name": str(name)} as function):
                said.calls.append(_call(call.get("id"), name, function.get("arguments")))
            case _:
                said.others += 1
    if role != "user":
        said.others, said.images = said.others + len(said.images), []
    if role != "assistant":
        said.others, said.calls = said.others + len(said.calls), []
    return said


def _parts(content: object, place: str) -> _Said:
    """OpenAI's parts and Anthropic's blocks."""
    if content is None or isinstance(content, str):
        return _Said(text=content or "")
    if not isinstance(content, list):
        raise InvalidRequest(f"{place} has content that is neither text nor a list of parts.")
    said, texts, thoughts = _Said(), [], []
    for part in content:
        match part:
            case str(text) | {"text": str(text)}:
                texts.append(text)
            case {"thinking": str(thought)}:
                thoughts.append(thought)
            case {"image_url": {"url": str(url)} | str(url)} if _DATA_URL.match(url):
                said.images.append(url)
            case {"type": "image", "source": {"type": "base64", "data": str(data)}}:
                said.images.append(f"data:image;base64,{data}")
            case {"type": "tool_use", "name": str(name)}:
                said.calls.append(_call(part.get("id"), name, part.get("input")))
            case {"type": "tool_result", "content": str() | list() as result}:
                said.results.append((part.get("tool_use_id"), _parts(result, place).text))
            case _:
                said.others += 1
    said.text, said.thought = "\n".join(texts), _joined(*thoughts)
    return said


def _call(call_id: object, name: str, arguments: object) -> dict[str, str]:
    text = arguments if isinstance(arguments, str) else dump_arguments(arguments or {})
    return {"id": str(call_id or "call")[:256], "name": name, "arguments": text, "state": "waiting"}


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
