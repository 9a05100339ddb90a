"""Prompt formats for a model whose tokenizer is out of reach."""

from collections.abc import Iterable
from dataclasses import replace

from tokendial.core.events import Event, Started
from tokendial.core.model_card import ModelCard
from tokendial.core.prompt.prompter import Prompter
from tokendial.core.tokenizer import Tokenizer
from tokendial.engines.options import EngineOptions
from tokendial.engines.prompting import make_prompter

MAX_PROMPT_BYTES = 2**22


class _Bytes(Tokenizer):
    """Lets a `Prompter` write text. Its ids mean nothing to the server, and never leave here."""

    def __init__(self) -> None:
        self.pieces = [bytes([byte]) for byte in range(256)]
        self.controls = {}
        self.bos = self.eos = None
        self.adds_bos = False

    def encode(self, text: str, *, controls: bool) -> list[int]:
        return list(text.encode())


def prompter_without_tokenizer(options: EngineOptions) -> Prompter:
    """Writes `--prompt-format`, or a plain transcript. Only the server can tell what fits."""
    return make_prompter(ModelCard(name=""), _Bytes(), options, MAX_PROMPT_BYTES)


def without_ids(opening: Iterable[Event]) -> list[Event]:
    return [replace(e, prompt_ids=()) if isinstance(e, Started) else e for e in opening]
