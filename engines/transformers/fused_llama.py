"""Llama and its near kin in four matrix products a layer.

For a small batch, much of a step goes on starting operations and not on arithmetic. This is
transformers' computation over the same weights, in far fewer of them.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding, silu

from tokendial.engines.transformers.linear import Projection, fuse
from tokendial.engines.transformers.store import Batch, StoreShape

FAMILIES = frozenset({"llama", "mistral", "qwen2", "qwen3"})


def can_fuse(model: Any) -> bool:
    """Whether `FusedLlama` computes what this transformers model does."""
    return (
        model.config.model_type in FAMILIES
        and type(model).__module__.startswith("transformers.models.")  # not a repository's own code
        and model.config.hidden_act == "silu"
    )


class Layer(NamedTuple):
    attention_norm: Tensor
    qkv: Projection
    head_norm: Tensor | None
    """Qwen3 normalises each query and key head: a row of weights for each."""
    out: Projection
    mlp_norm: Tensor
    gate_up: Projection
    down: Projection


class FusedLlama:
    """Takes a model on the CPU apart layer by layer, so its weights are never held twice."""

    @torch.no_grad()
    def __init__(self, model: Any, context: int, dtype: torch.dtype, device: torch.device) -> None:
        config, body = model.config, model.model
        self._queries: int = config.num_attention_heads
        self._epsilon: float = config.rms_norm_eps
        self.shape = StoreShape(
            devices=[device] * len(body.layers),
            heads=config.num_key_value_heads,
            group=self._queries // config.num_key_value_heads,
            head_size=body.layers[0].self_attn.head_dim,
            dtype=dtype,
        )
        self._embeddings = self._take(body.embed_tokens.weight)
        self._norm = self._take(body.norm.weight)
        self._head = fuse([model.lm_head], dtype, device)
        self._layers = [self._fuse(body.layers.pop(0)) for _ in range(len(body.layers))]

        cos, sin = body.rotary_emb(torch.empty(0, dtype=torch.float32), torch.arange(context)[None])
        sin[..., : self.shape.head_size // 2].neg_()  # the sign of `rotate_half`, applied once
        self._cos, self._sin = self._take(cos[0, :, None]), self._take(sin[0, :, None])

    def __call__(self, batch: Batch) -> Tensor:
        count, size = len(batch.tokens), self.shape.head_size
        heads, group, epsilon = self.shape.heads, self.shape.group, self._epsilon
        cos, sin = self._cos[batch.positions], self._sin[batch.positions]
        hidden = embedding(batch.tokens, self._embeddings)
        width = hidden.shape[1:]

        # Every layer works in this one buffer, so that its views are made once a step.
        qkv = hidden.new_empty(count, self._queries + 2 * heads, size)
        flat, rotated, entries = qkv.view(count, -1), qkv[:, :-heads], qkv[:, self._queries :]
        queries = qkv[:, : self._queries].view(count, heads, group, size)

        for index, layer in enumerate(self._layers):
            flat.copy_(layer.qkv(torch.rms_norm(hidden, width, layer.attention_norm, epsilon)))
            if layer.head_norm is not None:
                rotated.copy_(torch.rms_norm(rotated, (size,), None, epsilon) * layer.head_norm)
            swapped = rotated.roll(size // 2, -1)
            rotated.mul_(cos).addcmul_(swapped, sin)
            hidden += layer.out(batch.attend(index, queries, entries, None).reshape(count, -1))
            gate_up = layer.gate_up(torch.rms_norm(hidden, width, layer.mlp_norm, epsilon))
            gate, up = gate_up.chunk(2, 1)
            hidden += layer.down(silu(gate).mul_(up))

        if not len(batch.outputs):
            return hidden.new_empty(0, len(self._embeddings))
        return self._head(torch.rms_norm(hidden[batch.outputs], width, self._norm, epsilon))

    def _fuse(self, layer: Any) -> Layer:
        attention, mlp = layer.self_attn, layer.mlp
        dtype, device = self.shape.dtype, self.shape.devices[0]
        head_norm = None
        if hasattr(attention, "q_norm"):
            rows = [attention.q_norm.weight] * self._queries
            rows += [attention.k_norm.weight] * self.shape.heads
            head_norm = self._take(torch.stack(rows))
        return Layer(
            attention_norm=self._take(layer.input_layernorm.weight),
            qkv=fuse([attention.q_proj, attention.k_proj, attention.v_proj], dtype, device),
            head_norm=head_norm,
            out=fuse([attention.o_proj], dtype, device),
            mlp_norm=self._take(layer.post_attention_layernorm.weight),
            gate_up=fuse([mlp.gate_proj, mlp.up_proj], dtype, device),
            down=fuse([mlp.down_proj], dtype, device),
        )

    def _take(self, weight: Tensor) -> Tensor:
        """A copy, since one tensor that is mapped from the file keeps all of it in memory."""
        return weight.detach().clone().to(self.shape.devices[0], self.shape.dtype)
