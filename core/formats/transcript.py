"""A chat for a model that was never taught one."""

from collections.abc import Mapping, Sequence
from typing import Any

from tokendial.core.formats.base import PromptFormat
from tokendial.core.messages import Message

PREAMBLE = "A conversation between a user and a helpful assistant."


class Transcript(PromptFormat):
    """Named speakers, a turn a paragraph: something a base model has seen and can continue."""

    name = "transcript"
    stops = ("\nUser:", "\nAssistant:")

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, Any]],
        options: Mapping[str, Any],
    ) -> str:
        opening = [m.content for m in messages if m.role == "system"] or [PREAMBLE]
        turns = [f"{m.role.title()}: {m.content.strip()}" for m in messages if m.role != "system"]
        return "\n\n".join([*opening, *turns, "Assistant:"])
