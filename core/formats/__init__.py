"""Prompt formats, and choosing the right one for a model."""

from collections.abc import Callable, Mapping

from tokendial.core.errors import InvalidRequest
from tokendial.core.formats.base import PromptFormat
from tokendial.core.formats.jinja import ChatTemplate
from tokendial.core.formats.transcript import Transcript
from tokendial.core.model import ModelCard
from tokendial.core.tokenizer import Tokenizer

BUILT_IN: Mapping[str, Callable[[], PromptFormat]] = {"transcript": Transcript}


def named_format(name: str) -> PromptFormat:
    if name.lower() not in BUILT_IN:
        known = ", ".join(BUILT_IN)
        raise InvalidRequest(f"There is no prompt format {name!r}. Choose from {known}.")
    return BUILT_IN[name.lower()]()


def template_format(source: str, tokenizer: Tokenizer) -> PromptFormat:
    bos, eos = ("" if t is None else tokenizer.decode([t]) for t in (tokenizer.bos, tokenizer.eos))
    return ChatTemplate(source, bos=bos, eos=eos, controls=tokenizer.controls)


def detect_format(card: ModelCard, tokenizer: Tokenizer) -> PromptFormat:
    return template_format(card.chat_template, tokenizer) if card.chat_template else Transcript()
