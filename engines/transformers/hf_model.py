"""transformers' own modules, with attention handed to our packed batch."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from tokendial.engines.transformers.internals import attention_of
from tokendial.engines.transformers.layout import Layout
from tokendial.engines.transformers.linear import prepack
from tokendial.engines.transformers.onednn import prepacks
from tokendial.engines.transformers.store import Batch, StoreShape

IMPLEMENTATION = "tokendial"
UNSUPPORTED = ("softcap", "s_aux", "position_bias", "alibi", "indices")
"""Arguments with which a layer asks for more than plain causal attention."""


class Unpackable(Exception):
    """The model's attention is not of the kind that the store computes."""


@dataclass(slots=True)
class Pass:
    """One forward pass. Layers are counted as they call, since not all know their number."""

    batch: Batch
    layers: Iterator[int] = field(default_factory=itertools.count)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        queries = torch.unflatten(query[0].transpose(0, 1), 1, (key.shape[1], -1))
        entries = torch.cat((key[0], value[0])).transpose(0, 1).to(query.dtype)
        read = self.batch.attend(next(self.layers), queries, entries, scale)
        return read.flatten(1, 2)[None].contiguous()


@dataclass(slots=True)
class Probe:
    """Stands in for a `Pass`, to learn what each layer would store and where."""

    devices: list[torch.device] = field(default_factory=list)
    forms: set[tuple[int, int, int, torch.dtype]] = field(default_factory=set)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
        if key.shape != value.shape:
            raise Unpackable
        heads = key.shape[1]
        self.devices.append(key.device)
        self.forms.add((heads, query.shape[1] // heads, key.shape[3], query.dtype))
        return torch.zeros_like(query).transpose(1, 2).contiguous()


class HfModel:
    """Raises `Unpackable`, and leaves the model as it was, if the model cannot be run this way."""

    def __init__(self, model: Any, layout: Layout) -> None:
        self._model = model
        before = attention_of(model)
        # An image encoder keeps its own attention.
        has_parts = "text_config" in model.config.sub_configs
        ours = {"": IMPLEMENTATION, "text_config": IMPLEMENTATION} if has_parts else IMPLEMENTATION
        model.set_attn_implementation(ours)
        try:
            self.shape = self._probe(layout)
        except Exception as error:  # however a model objects, it may still run its own way
            model.set_attn_implementation(before)
            raise Unpackable from error

    def to(self, device: torch.device) -> None:
        """Move from the CPU, where the model was loaded, or settle in there."""
        if prepacks(self.shape.dtype, device):
            prepack(self._model, lambda: self._rehearse(Probe()))
            # One tensor that is still mapped from the file would keep all of it in memory.
            for parameter in self._model.parameters():
                parameter.data = parameter.data.clone()
        self._model.to(device)
        self.shape = replace(self.shape, devices=[device] * len(self.shape.devices))

    def __call__(self, batch: Batch) -> Tensor:
        positions, extras = batch.positions, {}
        if batch.image:
            at, features = batch.image
            extras = {"mm_encoder_outputs": {"image": features.outputs}}
            if features.grid is not None:
                positions = positions.repeat(3, 1)
                positions[:, at : at + features.grid.shape[1]] = features.grid + positions[0, at]
        return self._forward(Pass(batch), batch.tokens, positions, batch.outputs, **extras)

    def _forward(
        self,
        driver: Pass | Probe,
        tokens: Tensor,
        positions: Tensor,
        outputs: Tensor,
        **extras: Any,
    ) -> Tensor:
        logits: Tensor = self._model(
            input_ids=tokens[None],
            position_ids=positions.unsqueeze(-2),
            logits_to_keep=outputs.cpu(),  # indexes a tensor on whichever GPU has the last layer
            use_cache=False,
            tokendial_driver=driver,
            **extras,
        ).logits
        return logits[0]

    @torch.no_grad()
    def _rehearse(self, probe: Probe) -> Tensor:
        """Two tokens in, and one row of logits asked for."""
        two = torch.arange(2, device=self._model.device)
        return self._forward(probe, two, two, two[1:])

    def _probe(self, layout: Layout) -> StoreShape:
        logits = self._rehearse(probe := Probe())
        if len(logits) != 1 or len(probe.devices) != layout.layers or len(probe.forms) != 1:
            raise Unpackable
        shape = StoreShape(probe.devices, *probe.forms.pop())
        if shape.heads * shape.head_size > layout.width:  # more than was budgeted
            raise Unpackable
        return shape


def _attention(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None = None,
    *,
    scaling: float | None = None,
    tokendial_driver: Pass | Probe | None = None,
    **extras: Any,
) -> tuple[Tensor, None]:
    unusual = attention_mask is not None or any(extras.get(n) is not None for n in UNSUPPORTED)
    if unusual or tokendial_driver is None:
        raise Unpackable
    return tokendial_driver.attend(query, key, value, scaling), None


AttentionInterface.register(IMPLEMENTATION, _attention)
