"""The cache that a model makes for itself: what it costs, and saving it to go back later.

Its *history* is the keys and values of the layers that see every token. Those only grow, so a
checkpoint leaves them out and takes them from the later cache.
"""

import contextlib
import copy
import inspect
from collections.abc import Iterator
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer, LinearAttentionAndFullAttentionLayer

from tokendial.engines.local.cache_plan import CacheCost

_NAMES = ("cache", "past_key_values", "cache_params", "state")
_GROWING = (DynamicLayer, LinearAttentionAndFullAttentionLayer)
_TOKENS = 2


def cache_name(model: Any) -> str | None:
    """The argument by which the model takes its cache."""
    accepted = inspect.signature(model.forward).parameters
    return next((name for name in _NAMES if name in accepted), None)


def without_history(cache: Any) -> Any:
    left_out = {id(t): None for layer in _growing(cache) for t in (layer.keys, layer.values)}
    return copy.deepcopy(cache, left_out)


def with_history(saved: Any, later: Any, length: int) -> Any:
    """A cache of its own. It may share history, since growing makes a new tensor."""
    cache = copy.deepcopy(saved)
    for layer, source in zip(_growing(cache), _growing(later), strict=False):
        layer.keys, layer.values = source.keys[..., :length, :], source.values[..., :length, :]
    return cache


def measured_cost(outline: Any) -> CacheCost | None:
    """From a pass of the model on the meta device, with no weights. Not every model can do that."""
    try:
        with contextlib.suppress(ValueError):  # the usual one branches on values
            outline.set_experts_implementation("batched_mm")
        with torch.no_grad(), torch.device("meta"):
            ids = torch.zeros((1, _TOKENS), dtype=torch.long)
            layers = outline(input_ids=ids, use_cache=True)[cache_name(outline)].layers
    except Exception:
        return None
    windows = {id(layer): getattr(layer, "sliding_window", 0) for layer in layers}
    token = window_token = state = 0
    for layer in layers:
        for name, held in vars(layer).items():
            size = sum(tensor.nbytes for tensor in tensors_in(held))
            if name not in ("keys", "values"):
                state += size if "state" in name else 0
            elif windows[id(layer)]:
                window_token += size // _TOKENS
            else:
                token += size // _TOKENS
    window = max(windows.values(), default=0)
    return CacheCost(token=token, window_token=window_token, window=window, state=state)


def _growing(cache: Any) -> list[Any]:
    layers = getattr(cache, "layers", ())
    return [layer for layer in layers if type(layer) in _GROWING and layer.is_initialized]


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)
