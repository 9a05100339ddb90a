"""What a prompt format is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from tokendial.core.messages import Message


class PromptFormat(ABC):
    """How a model expects a conversation to be written, and how its replies end."""

    name: str
    stops: tuple[str, ...] = ()
    """Text that ends a reply. One that is a control token's name ends it as that token."""
    thinking_switch: bool = False

    @abstractmethod
    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, Any]],
        options: Mapping[str, Any],
    ) -> str:
        """The prompt, up to where the assistant's next reply begins."""
