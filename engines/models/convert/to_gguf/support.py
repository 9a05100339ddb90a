"""Which models our own converter knows, and what both converters have in common."""

import json
from collections.abc import Mapping
from typing import Any

from tokendial.core.errors import ModelError
from tokendial.core.model_card import ModelCard

ARCHITECTURES = {"llama": "llama", "mistral": "llama", "qwen2": "qwen2", "qwen3": "qwen3"}
"""transformers' `model_type` to llama.cpp's architecture."""


class Unconvertible(ModelError):
    """The model is sound and transformers can run it, but it has no faithful GGUF."""

    def about(self, source: str) -> "Unconvertible":
        """The whole message, from an error that holds only the reason."""
        return Unconvertible(
            f"{source} cannot be converted for llama.cpp: {self}. "
            f"Run it as transformers:{source}, or name a GGUF build of it."
        )


class ConverterMissing(Unconvertible):
    """No fault of the model's, so the next attempt may succeed."""


def notes_of(card: ModelCard) -> dict[str, str]:
    """What a GGUF header has no key for. All text, as llama.cpp hands its callers no arrays."""
    notes = {"tokendial.end_token_ids": " ".join(map(str, sorted(card.end_ids)))}
    if card.response_template:
        notes["tokendial.response_template"] = json.dumps(card.response_template)
    return notes


def is_ours(config: Mapping[str, Any]) -> bool:
    """Raises `Unconvertible` for a model that llama.cpp's converter would get wrong in silence."""
    if config.get("model_type") not in ARCHITECTURES or config.get("quantization_config"):
        return False
    return bool(architecture_of(config))


def architecture_of(config: Mapping[str, Any]) -> str:
    model_type = str(config.get("model_type", "not named"))
    if model_type not in ARCHITECTURES:
        raise Unconvertible(f"its architecture is {model_type}, not Llama, Mistral, Qwen2 or Qwen3")
    if config.get("quantization_config"):
        raise Unconvertible("it is already quantised")
    if (activation := config.get("hidden_act", "silu")) not in ("silu", "swish"):
        raise Unconvertible(f"its activation is {activation}")
    return ARCHITECTURES[model_type]
