"""What a model's configuration says about its cache."""

import inspect
from dataclasses import dataclass
from typing import Any, Self

from tokendial.engines.transformers.internals import has_usual_cache

ATTENTION = frozenset({"full_attention", "sliding_attention"})
KEYS_AND_VALUES = ATTENTION | {"chunked_attention"}


@dataclass(frozen=True, slots=True)
class Layout:
    layers: int
    width: int
    """Numbers in one token's key in one layer, over all heads."""
    recurrent: bool
    """Whether some layer carries a state other than keys and values."""
    packable: bool
    """Whether, as far as the configuration tells, sequences can share one pass and one store."""

    @classmethod
    def of(cls, model: Any, context: int) -> Self:
        """`model` needs no weights."""
        config = model.config.get_text_config(decoder=True)
        kinds = set(getattr(config, "layer_types", None) or ())
        recurrent = not (has_usual_cache(model) and kinds <= KEYS_AND_VALUES)
        packable = (
            model.is_backend_compatible()
            and "position_ids" in inspect.signature(model.forward).parameters
            and not recurrent
            and kinds <= ATTENTION
            and not _is_windowed(config, kinds, context)
            and not _rope_switches(config, context)
        )
        layers = getattr(config, "num_hidden_layers", 0)
        return cls(
            layers, max(map(_width, config.per_layer_config), default=0), recurrent, packable
        )


def _width(config: Any) -> int:
    if not (queries := getattr(config, "num_attention_heads", 0)):
        return 0
    heads = getattr(config, "num_key_value_heads", None) or queries
    return int(heads * (getattr(config, "head_dim", None) or config.hidden_size // queries))


def _is_windowed(config: Any, kinds: set[str], context: int) -> bool:
    """A window that spans the whole context hides nothing."""
    if kinds == {"full_attention"}:
        return False
    windows = (getattr(layer, "sliding_window", None) for layer in config.per_layer_config)
    return any(window and window < context for window in windows)


def _rope_switches(config: Any, context: int) -> bool:
    """LongRoPE goes by the longest sequence in a pass, so one stream would alter another."""
    rope = getattr(config, "rope_parameters", None) or {}
    switch: int = rope.get("original_max_position_embeddings") or 0
    return rope.get("rope_type") == "longrope" and context > switch
