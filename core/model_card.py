"""What a model says about itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tokendial.core.dials import Sampling


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelCard:
    """Read from a GGUF header or from a model folder's JSON files."""

    name: str
    architecture: str = ""
    """transformers' `model_type`, or GGUF's `general.architecture`."""
    context: int | None = None
    """The longest sequence it was trained for."""
    chat_template: str | None = None
    tool_template: str | None = None
    """The template named `tool_use`, where the model has another for conversations with tools."""
    response_template: Mapping[str, Any] | None = None
    """How to read its replies, in the notation of transformers."""
    end_ids: frozenset[int] = frozenset()
    """The end tokens that its tokenizer and its generation config name."""
    recommended: Sampling = field(default_factory=Sampling)
