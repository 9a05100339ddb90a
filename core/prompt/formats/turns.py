"""Bending a conversation to fit a format that allows fewer kinds of turn."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, groupby

from tokendial.core.messages import Message, ToolCall
from tokendial.core.tools.styles import CallStyle


def split_system(messages: Sequence[Message]) -> tuple[list[str], list[Message]]:
    """What the system messages say, and the other turns."""
    system = [m.content for m in messages if m.role == "system" and m.content]
    return system, [m for m in messages if m.role != "system"]


def system_as_user(messages: Sequence[Message]) -> list[Message]:
    return [replace(m, role="user") if m.role == "system" else m for m in messages]


def alternating(messages: Sequence[Message]) -> list[Message]:
    """Turns of one speaker joined, and the user first."""
    turns: list[Message] = []
    for role, group in groupby(messages, lambda message: message.role):
        run = list(group)
        if role == "assistant" and (not turns or turns[-1].role == "system"):
            turns.append(Message("user", ""))
        if role == "tool" or any(message.tool_calls for message in run[:-1]):
            turns += run
        else:
            text = "\n\n".join(message.content for message in run)
            images = tuple(image for message in run for image in message.images)
            turns.append(replace(run[-1], content=text, images=images))
    return turns


def exchanges(turns: Sequence[Message]) -> list[tuple[str, str]]:
    """Questions with their answers. The last answer is empty: it is the one to be written."""
    texts = [message.content for message in alternating(turns)]
    texts += [""] if len(texts) % 2 else ["", ""] if texts else []
    return list(zip(texts[::2], texts[1::2], strict=True))


def one_call_a_turn(messages: Sequence[Message]) -> list[Message]:
    """Parallel tool calls as a turn each, each followed by its result."""
    turns: list[Message] = []
    waiting: list[Message] = []
    for message in messages:
        if message.role == "tool":
            asked = next((m for m in waiting if m.tool_calls[0].id == message.tool_call_id), None)
            turns += [waiting.pop(waiting.index(asked)), message] if asked else [message]
            continue
        turns += waiting if message.tool_calls else [*waiting, message]
        waiting = [
            replace(message, content="" if later else message.content, tool_calls=(call,))
            for later, call in enumerate(message.tool_calls)
        ]
    return turns + waiting


def with_ids_for(style: CallStyle, messages: Sequence[Message]) -> Sequence[Message]:
    """The conversation, with the kind of call id that the family's templates need."""
    if style.ids == "any":
        return messages
    ids: dict[str | None, str] = {}
    numbers = count()

    def renamed(call: ToolCall) -> ToolCall:
        named = f"functions.{call.name}:{next(numbers)}"
        ids[call.id] = named if style.ids == "named" else _short(call.id)
        return replace(call, id=ids[call.id])

    def with_ids(message: Message) -> Message:
        if message.role == "tool":
            answered = message.tool_call_id
            return replace(message, tool_call_id=ids.get(answered) or _short(answered or ""))
        return replace(message, tool_calls=tuple(map(renamed, message.tool_calls)))

    return list(map(with_ids, messages))


def calls_as_text(style: CallStyle, message: Message) -> Message:
    """For a template that has no place for calls, and expects them in the assistant's words."""
    if not message.tool_calls:
        return message
    text = "\n".join(filter(None, [message.content, style.write(message.tool_calls)]))
    return replace(message, content=text, tool_calls=())


def _short(id: str) -> str:
    return hashlib.sha256(id.encode()).hexdigest()[:9]
