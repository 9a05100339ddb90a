"""The turns of a conversation."""

import json
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Literal, get_args

from tokendial.core.errors import InvalidRequest
from tokendial.core.images import Image, images_from
from tokendial.core.unicode import clean_fields, well_formed_json

Role = Literal["system", "user", "assistant", "tool"]
MAX_MESSAGES = 10_000
"""In one request to a server."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A function that the model asked for. `arguments` is JSON text, as the model wrote it."""

    id: str
    name: str
    arguments: str

    def __post_init__(self) -> None:
        clean_fields(self, "id", "name")
        if isinstance(self.arguments, str):
            object.__setattr__(self, "arguments", well_formed_json(self.arguments))


@dataclass(frozen=True, slots=True)
class Message:
    """One turn. `reasoning` and `tool_calls` are an assistant's; `tool_call_id` is a tool's."""

    role: Role
    content: str
    _: KW_ONLY
    reasoning: str = ""
    name: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    images: tuple[Image, ...] = ()
    """A user's pictures, which the model sees before the text. Give what `Image.of` takes."""

    def __post_init__(self) -> None:
        if self.role not in get_args(Role):
            roles = ", ".join(get_args(Role))
            raise InvalidRequest(f"A message's role is one of {roles}, not {self.role!r}.", "role")
        if not isinstance(self.content, str):
            kind = type(self.content).__name__
            raise InvalidRequest(f"A message's content is text, not {kind}.", "content")
        clean_fields(self, "content", "reasoning", "name", "tool_call_id")
        if self.images != ():
            object.__setattr__(self, "images", images_from(self.images))
        if self.images and self.role != "user":
            raise InvalidRequest("Only a user's message can have pictures.", "images")

    @property
    def weight(self) -> int:
        """The bytes of text that take about as many tokens as it does, with its markup."""
        return len(self.content.encode()) + 16 + 1000 * len(self.images)


def as_text_fields(message: Message) -> dict[str, str]:
    """For a person to read. Calls are JSON, and pictures are only named by their digests."""
    calls = [asdict(call) for call in message.tool_calls]
    optional = {
        "reasoning_content": message.reasoning,
        "images": " ".join(image.digest for image in message.images),
        "tool_calls": json.dumps(calls, ensure_ascii=False) if calls else "",
        "tool_call_id": message.tool_call_id,
    }
    given = {name: text for name, text in optional.items() if text}
    return {"role": message.role, "content": message.content, **given}
