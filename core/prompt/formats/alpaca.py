"""Stanford Alpaca's instructions and responses."""

from collections.abc import Sequence

from tokendial.core.messages import Message
from tokendial.core.prompt.formats.base import Options, PromptFormat, Tools
from tokendial.core.prompt.formats.turns import exchanges, split_system
from tokendial.core.text.cleanup import Strip

PREAMBLE = (
    "Below is an instruction that describes a task. "
    "Write a response that appropriately completes the request."
)


class Alpaca(PromptFormat):
    """A system message alone renders as the start of every later prompt, to be cached."""

    name = "alpaca"
    stops = ("###",)
    cleanup = Strip

    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        system, turns = split_system(messages)
        return "\n\n".join([*system, PREAMBLE]) + "".join(
            f"\n\n### Instruction:\n\n{instruction}\n\n### Response:\n\n{response}"
            for instruction, response in exchanges(turns)
        )
