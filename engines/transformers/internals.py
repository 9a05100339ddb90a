"""All that we read of transformers' private API, each with an answer that is safe without it."""

from typing import Any


def attention_of(model: Any) -> str:
    """The name to give `set_attn_implementation` for the present one. Every model has `eager`."""
    return str(getattr(model.config, "_attn_implementation", "eager"))


def has_usual_cache(model: Any) -> bool:
    """A repository's own model class need not say, and is then run as a recurrent one is."""
    return bool(getattr(model, "_supports_default_dynamic_cache", lambda: False)())
