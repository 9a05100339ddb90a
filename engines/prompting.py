"""Setting up a model's prompts from its card and the settings."""

from pathlib import Path
from typing import Any

from tokendial.core.errors import InvalidRequest, ModelError
from tokendial.core.families import UNKNOWN
from tokendial.core.files import read_saved_text
from tokendial.core.model_card import ModelCard
from tokendial.core.prompt import formats
from tokendial.core.prompt.formats.base import PromptFormat
from tokendial.core.prompt.prompter import Prompter
from tokendial.core.tokenizer import Tokenizer
from tokendial.engines.options import EngineOptions


def make_prompter(
    card: ModelCard, tokenizer: Tokenizer, options: EngineOptions, context: int
) -> Prompter:
    """For every engine that applies the prompt format on our side."""
    setting = options.prompt_format
    format = (
        _from_setting(setting, tokenizer) if setting else formats.detect_format(card, tokenizer)
    )
    if card.response_template and not setting and format.family == UNKNOWN:
        # It imports transformers, which takes a second.
        from tokendial.engines.response_template import described_prompter

        if described := described_prompter(card, tokenizer, format, context):
            return described
    return Prompter(tokenizer, format, card.end_ids, context)


def format_info(format: PromptFormat) -> dict[str, Any]:
    """The fields of `EngineInfo` that a prompt format decides."""
    thinking = format.thinking_options
    return {
        "prompt_format": format.name,
        "thinks": format.thinks,
        "thinking_switch": thinking.switch is not None,
        "thinks_by_default": thinking.on_by_default,
        "efforts": thinking.levels,
    }


def _from_setting(setting: str, tokenizer: Tokenizer) -> PromptFormat:
    path = Path(setting).expanduser()
    try:
        if not path.is_file():
            return formats.named_format(setting)
        return formats.template_format(read_saved_text(path.read_bytes(), setting), tokenizer)
    except (InvalidRequest, OSError) as error:
        raise ModelError(f"--prompt-format takes a format or a Jinja file. {error}") from None
