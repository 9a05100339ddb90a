"""All that we use of torch's private API: oneDNN's linear layer, and what the CPU can do.

Each use is tried first. If torch has moved it, the model runs on plain torch, only slower.
"""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

log = logging.getLogger(__name__)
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


@cache
def prepacks(dtype: torch.dtype, device: torch.device) -> bool:
    """Whether weights of this type can be held in oneDNN's own layout."""
    if device.type != "cpu" or not _is_built_in():
        return False
    try:
        if dtype == torch.bfloat16:
            suits = torch.ops.mkldnn._is_mkldnn_bf16_supported()
        else:
            suits = dtype == torch.float32 and _has_avx()
        if suits:
            _check_product(dtype)
    except Exception as error:  # a private operator may change in any way
        _warn(error)
        return False
    return bool(suits)


def has_native_bfloat16() -> bool:
    if not _is_built_in():
        return False
    try:
        # On x86 oneDNN also says yes where it only emulates bfloat16, which is slower than float32.
        if _has_avx():
            return bool(torch.cpu._is_avx512_bf16_supported())
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    except Exception as error:
        _warn(error)
        return False


def _check_product(dtype: torch.dtype) -> None:
    """The numbers are small and whole, so every type gives the exact result."""
    weight = torch.tensor([[1, -2], [3, 4], [-5, 6]], dtype=dtype)
    inputs, bias = weight[:2], weight[:, 0]
    if not PackedLinear(weight, bias)(inputs).equal(nn.functional.linear(inputs, weight, bias)):
        raise ValueError("its product is wrong")


def _is_built_in() -> bool:
    return bool(torch.backends.mkldnn.is_available())  # type: ignore[no-untyped-call]


def _has_avx() -> bool:
    return torch.backends.cpu.get_cpu_capability().startswith("AVX")


def _warn(error: Exception) -> None:
    reason = str(error).partition("\n")[0]
    log.warning("torch %s has changed (%s), so a slower path is used.", torch.__version__, reason)
