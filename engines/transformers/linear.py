"""Matrix products by the fastest route that the device has."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from tokendial.engines.transformers.device import has_onednn

Projection = Callable[[Tensor], Tensor]

TYPICAL_ROWS = 8  # oneDNN chooses a layout for one batch size; this one's suits all


class PackedLinear(nn.Module):
    """A linear layer whose weights are held in oneDNN's own layout.

    torch's `linear` lays them out afresh on each call, which for a few rows costs about as much
    as the product. These are the operators that torch's compiler uses instead.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(
            weight.detach().contiguous(), TYPICAL_ROWS
        )
        self.bias = None if bias is None else bias.detach().clone()
        self._product: Callable[..., Tensor] = torch.ops.mkldnn._linear_pointwise.default

    def forward(self, inputs: Tensor) -> Tensor:
        return self._product(inputs, self.weight, self.bias, "none", [], "")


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


def prepacks(dtype: torch.dtype, device: torch.device) -> bool:
    """Whether weights of this type can be held in oneDNN's own layout."""
    if device.type != "cpu" or not has_onednn():
        return False
    if dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32 and torch.backends.cpu.get_cpu_capability().startswith("AVX")
