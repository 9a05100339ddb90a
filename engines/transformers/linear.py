"""Matrix products by the fastest route that the device has."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

Projection = Callable[[Tensor], Tensor]

TYPICAL_ROWS = 8  # oneDNN chooses a layout for one batch size; this one's suits all


def fuse(linears: Sequence[nn.Linear], dtype: torch.dtype, device: torch.device) -> Projection:
    """One product that gives the outputs of several layers, side by side."""
    weight = torch.cat([linear.weight for linear in linears]).to(device, dtype)
    biases = [linear.bias for linear in linears if linear.bias is not None]
    bias = torch.cat(biases).to(device, dtype) if biases else None
    if not prepacks(dtype, device):
        return lambda inputs: nn.functional.linear(inputs, weight, bias)
    # torch's own `linear` lays the weights out afresh on each call, which for a few rows costs
    # about as much as the product. These are the operators that its compiler uses instead.
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
    product = torch.ops.mkldnn._linear_pointwise.default
    return lambda inputs: product(inputs, packed, bias, "none", [], "")


def prepacks(dtype: torch.dtype, device: torch.device) -> bool:
    """Whether weights of this type can be held in oneDNN's own layout."""
    if device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    if dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return dtype == torch.float32 and torch.backends.cpu.get_cpu_capability().startswith("AVX")
