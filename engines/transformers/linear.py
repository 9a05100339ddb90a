"""Matrix products by the fastest route that the device has."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Conv1D

from tokendial.engines.transformers.onednn import PackedLinear, prepacks

Projection = Callable[[Tensor], Tensor]


def fuse(linears: Sequence[nn.Linear], dtype: torch.dtype, device: torch.device) -> Projection:
    """One product that gives the outputs of several layers, side by side."""
    weight = torch.cat(tuple(linear.weight for linear in linears)).to(device, dtype)
    biases = [linear.bias for linear in linears if linear.bias is not None]
    bias = torch.cat([*biases]).to(device, dtype) if biases else None
    if not prepacks(dtype, device):
        return lambda inputs: nn.functional.linear(inputs, weight, bias)
    return PackedLinear(weight, bias).forward


def prepack(model: nn.Module, run: Callable[[], object]) -> None:
    """Replace the linear layers that `run` calls. The model may read the others' weights itself."""
    called: set[str] = set()
    with ExitStack() as hooks:
        for name, layer in model.named_modules():
            if type(layer) in (nn.Linear, Conv1D):
                hooks.enter_context(layer.register_forward_hook(lambda *_, n=name: called.add(n)))
        run()
    for name in called:
        linear: Any = model.get_submodule(name)
        if prepacks(linear.weight.dtype, linear.weight.device):
            weight = linear.weight.T if isinstance(linear, Conv1D) else linear.weight
            model.set_submodule(name, PackedLinear(weight, linear.bias))
