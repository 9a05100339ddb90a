"""The responses, as the OpenAPI description shows them. The routes write them as plain dicts."""

from typing import Any, Literal

from tokendial.servers.protocols.common.shapes import Shape, Timings


class Text(Shape):
    type: Literal["text"]
    text: str


class Thought(Shape):
    type: Literal["thinking"]
    thinking: str
    signature: str


class ToolUse(Shape):
    type: Literal["tool_use"]
    id: str
    name: str
    input: dict[str, Any]


class MessageUsage(Shape):
    input_tokens: int
    """Those that were not cached."""
    cache_read_input_tokens: int
    cache_creation_input_tokens: int
    output_tokens: int


class Message(Shape):
    id: str
    type: Literal["message"]
    role: Literal["assistant"]
    model: str
    content: list[Text | Thought | ToolUse]
    stop_reason: Literal[
        "end_turn", "max_tokens", "stop_sequence", "tool_use", "model_context_window_exceeded"
    ]
    stop_sequence: str | None
    usage: MessageUsage
    timings: Timings


class TokenCount(Shape):
    input_tokens: int


class MessageProblem(Shape):
    type: str
    message: str


class MessageFailure(Shape):
    type: Literal["error"]
    error: MessageProblem
