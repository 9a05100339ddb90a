"""A chat for a model that was never taught one."""

from collections.abc import Sequence

from tokendial.core.messages import Message
from tokendial.core.prompt.formats.base import Options, PromptFormat, Tools
from tokendial.core.prompt.formats.turns import split_system
from tokendial.core.text.cleanup import Strip

PREAMBLE = "A conversation between a user and a helpful assistant."


class Transcript(PromptFormat):
    """Named speakers, a turn a paragraph: something a base model has seen and can continue."""

    name = "transcript"
    stops = ("\nUser:", "\nAssistant:")
    cleanup = Strip

    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        system, turns = split_system(messages)
        lines = [f"{turn.role.title()}: {turn.content.strip()}" for turn in turns]
        return "\n\n".join([*(system or [PREAMBLE]), *lines, "Assistant:"])
