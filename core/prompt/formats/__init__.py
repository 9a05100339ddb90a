"""Prompt formats, and choosing the right one for a model."""

from collections.abc import Mapping

from tokendial.core.errors import InvalidRequest
from tokendial.core.model_card import ModelCard
from tokendial.core.prompt.formats import cpm, glm
from tokendial.core.prompt.formats.alpaca import Alpaca
from tokendial.core.prompt.formats.base import PromptFormat
from tokendial.core.prompt.formats.jinja import ChatTemplate
from tokendial.core.prompt.formats.transcript import Transcript
from tokendial.core.tokenizer import Tokenizer

BUILT_IN: Mapping[str, PromptFormat] = {
    format.name: format
    for format in (
        Alpaca(),
        glm.ChatGlm(),
        glm.ChatGlm2(),
        glm.ChatGlm3(),
        glm.Glm4(),
        cpm.Cpm(),
        cpm.MiniCpm(),
        cpm.DuplexMiniCpm(),
        Transcript(),
    )
}


def named_format(name: str) -> PromptFormat:
    """Letter case and punctuation do not matter: `GLM-4` is `glm4`."""
    for known, format in BUILT_IN.items():
        if _plain(known) == _plain(name):
            return format
    message = f"There is no prompt format {name!r:.200}. Choose from {', '.join(BUILT_IN)}."
    raise InvalidRequest(message, "prompt_format")


def template_format(
    source: str, tokenizer: Tokenizer, for_tools: str | None = None
) -> PromptFormat:
    bos, eos = ("" if t is None else tokenizer.decode([t]) for t in (tokenizer.bos, tokenizer.eos))
    return ChatTemplate(source, bos=bos, eos=eos, controls=tokenizer.controls, for_tools=for_tools)


def detect_format(card: ModelCard, tokenizer: Tokenizer) -> PromptFormat:
    """A family that needs more than a template gives, or the template, or a plain transcript."""
    if family := cpm.detect(card, tokenizer) or glm.detect(card, tokenizer):
        return family
    if not card.chat_template:
        return Transcript()
    return template_format(card.chat_template, tokenizer, card.tool_template)


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))
