"""Handing a conversation to a chat template, in the shapes that it reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from tokendial.core.errors import ModelError
from tokendial.core.messages import Message, ToolCall
from tokendial.core.prompt.formats.base import Options, Tools
from tokendial.core.prompt.formats.sandbox import SandboxedTemplate
from tokendial.core.tools.arguments import parse_arguments

FIX = "Choose another format with --prompt-format."
ReasoningPlace = Literal["reasoning_content", "thinking", "reasoning", "part"]


@dataclass(frozen=True, slots=True)
class Renderer:
    source: str
    template: SandboxedTemplate
    tokens: Options
    parts: bool = False
    """Whether a message's content is a list of parts, and not text."""
    iterates_tools: bool = False
    """Whether it needs a list of tools even if there are none."""
    null_content: bool = False
    """Whether it writes a turn's calls only if the turn's content is `None`."""
    text_arguments: bool = False
    """Whether a call's arguments are JSON text, and not an object."""
    reasoning: ReasoningPlace = "reasoning_content"
    """The field of a message in which it looks for past thinking, or else a part of the content."""

    @classmethod
    def of(cls, source: str, bos: str, eos: str) -> Self:
        if not source.strip():
            raise ModelError(f"The chat template is empty. {FIX}")
        try:
            return cls(source, SandboxedTemplate(source), {"bos_token": bos, "eos_token": eos})
        except Exception as error:  # Python's compiler has its say after Jinja's
            raise ModelError(f"The chat template is not valid Jinja: {error}. {FIX}") from None

    def render(
        self, messages: Sequence[Message], tools: Tools, options: Options, *, prompt: bool = True
    ) -> str:
        """With `prompt`, it ends where the assistant's next turn begins. May raise anything."""
        listed = [{"type": "function", "function": dict(tool)} for tool in tools]
        conversation = {
            "messages": [self._as_dict(message) for message in messages],
            "tools": listed if listed or self.iterates_tools else None,
            "add_generation_prompt": prompt,
        }
        return self.template.render({"documents": None, **options, **self.tokens, **conversation})

    def _as_dict(self, message: Message) -> dict[str, Any]:
        text = [{"type": "text", "text": message.content}]
        content: object = text if self.parts else message.content
        if message.images:
            content = [*({"type": "image"} for _ in message.images), *text]
        optional = {
            "reasoning_content": message.reasoning,
            "name": message.name,
            "tool_calls": [self._call_as_dict(call) for call in message.tool_calls],
            "tool_call_id": message.tool_call_id,
        }
        if self.reasoning != "part":
            optional[self.reasoning] = message.reasoning
        elif message.reasoning:
            content = [{"type": "thinking", "thinking": message.reasoning}, *text]
        if self.null_content and message.tool_calls:
            content = None
        present = {key: value for key, value in optional.items() if value}
        return {"role": message.role, "content": content, **present}

    def _call_as_dict(self, call: ToolCall) -> dict[str, Any]:
        text = call.arguments or "{}"
        arguments = text if self.text_arguments else parse_arguments(text)
        function = {"name": call.name, "arguments": arguments}
        return {"id": call.id, "type": "function", "function": function}
