"""The CPM family: CPM-9G, MiniCPM, and MiniCPM trained for duplex conversation."""

from collections.abc import Sequence

from tokendial.core.messages import Message
from tokendial.core.model_card import ModelCard
from tokendial.core.prompt.escaping import escaped
from tokendial.core.prompt.formats.base import Options, PromptFormat, Tools, with_one_bos
from tokendial.core.prompt.formats.turns import exchanges, split_system
from tokendial.core.tokenizer import Tokenizer

CONVERTED = "{# tokendial format: cpm #}"
"""How the template of a converted checkpoint begins."""
IDLE, IDLE_ID = "<idle>", 122753
_SPEAKERS = {"system": "", "user": "用户：", "assistant": "AI："}


class Cpm(PromptFormat):
    name = "cpm"
    stops = ("<sep>",)

    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        return "<sep>".join([*(_SPEAKERS[m.role] + m.content for m in messages), "AI："])


class MiniCpm(PromptFormat):
    name = "minicpm"
    stops = ("<用户>",)

    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        system, turns = split_system(messages)
        steps = (f"<用户>{said.strip()}<AI>{reply.strip()}" for said, reply in exchanges(turns))
        return "\n\n".join(system).strip() + "".join(steps)


class DuplexMiniCpm(PromptFormat):
    """Each turn is a slice of time, in which either side may be idle (arXiv 2406.15718)."""

    name = "minicpm-duplex"
    stops = ("</s>", IDLE, "<用户>")
    sliced = True

    def render(self, messages: Sequence[Message], tools: Tools, options: Options) -> str:
        system, turns = split_system(messages)
        steps = (f"<用户>{heard}<AI>{said}" for heard, said in exchanges(turns))
        return "\n\n".join(system) + "</s>".join(steps).replace(escaped(IDLE), IDLE)

    def frame(self, ids: list[int], tokenizer: Tokenizer) -> list[int]:
        return with_one_bos(ids, tokenizer)


def detect(card: ModelCard, tokenizer: Tokenizer) -> PromptFormat | None:
    template = card.chat_template or ""
    if len(tokenizer.pieces) > IDLE_ID and tokenizer.pieces[IDLE_ID] == IDLE.encode():
        return DuplexMiniCpm()
    if template.startswith(CONVERTED):
        return Cpm()
    # Later MiniCPM models have another template, which is then the one to use.
    if card.architecture == "minicpm" and (not template or "<用户>" in template):
        return MiniCpm()
    return None
