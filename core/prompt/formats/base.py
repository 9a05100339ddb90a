"""What a prompt format is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from tokendial.core.families import UNKNOWN, Family
from tokendial.core.messages import Message
from tokendial.core.prompt.formats.thinking_options import ThinkingOptions
from tokendial.core.text.cleanup import Strip
from tokendial.core.tokenizer import Tokenizer

Tools = Sequence[Mapping[str, Any]]
Options = Mapping[str, Any]


class PromptFormat(ABC):
    """How a model expects a conversation to be written, and how it writes its replies."""

    name: str
    stops: tuple[str, ...] = ()
    """Text that ends a reply. One that is a control token's name ends it as that token."""
    family: Family = UNKNOWN
    """Where it has no calls, `render` is given tools, calls and results as ordinary messages."""
    thinks: bool = False
    thinking_options: ThinkingOptions = ThinkingOptions()
    parallel_calls: bool = True
    source: str = ""
    """A template's text, in which its markers can be found."""
    spaced: bool = False
    """A space stands between the prompt and the answer, and the model writes it."""
    image_mark: str = ""
    """What it writes for a picture, if it knows of them."""
    cleanup: type[Strip] | None = None
    sliced: bool = False
    """A reply may carry on a sentence, so a space at its start matters."""

    @abstractmethod
    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        """The prompt, up to where the assistant's next reply begins."""

    def for_tools(self) -> "PromptFormat":
        """The format of a conversation in which tools are offered."""
        return self

    def frame(self, ids: list[int], tokenizer: Tokenizer) -> list[int]:
        """A rendered prompt's ids, with the tokens that the model expects around any text."""
        return with_one_bos(ids, tokenizer) if tokenizer.adds_bos else ids


def with_one_bos(ids: list[int], tokenizer: Tokenizer) -> list[int]:
    return ids if tokenizer.bos is None or ids[:1] == [tokenizer.bos] else [tokenizer.bos, *ids]
