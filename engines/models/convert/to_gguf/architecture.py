"""A model's shape and tensor names, as llama.cpp wants them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gguf import GGUFWriter, RopeScalingType

from tokendial.engines.models.convert.to_gguf.support import Unconvertible, architecture_of
from tokendial.engines.models.weights import Floats


@dataclass(frozen=True, slots=True)
class Slot:
    """One tensor that the architecture calls for."""

    name: str
    gguf_name: str
    shape: tuple[int, ...]
    required: bool = True
    rotary_heads: int = 0
    """If set, the rows are this many heads, whose halves llama.cpp wants interleaved."""

    def arrange(self, values: Floats) -> Floats:
        if not self.rotary_heads:
            return values
        halves = values.reshape(self.rotary_heads, 2, -1, *values.shape[1:])
        return halves.swapaxes(1, 2).reshape(values.shape)


class Architecture:
    """The parts of a `config.json` that decide what the model computes."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.name = architecture_of(config)
        self.config = config
        self.layers = int(config["num_hidden_layers"])
        self.width = int(config["hidden_size"])
        self.feed_forward = int(config["intermediate_size"])
        self.vocabulary = int(config["vocab_size"])
        self.heads = int(config["num_attention_heads"])
        self.kv_heads = int(config.get("num_key_value_heads") or self.heads)
        self.head_size = int(config.get("head_dim") or self.width // self.heads)
        # transformers 5 writes `rope_parameters`; earlier versions, the other two.
        self.rope: dict[str, Any] = {
            "rope_theta": config.get("rope_theta", 10_000.0),
            **(config.get("rope_scaling") or config.get("rope_parameters") or {}),
        }
        self.rope_type = self.rope.get("rope_type") or self.rope.get("type") or "default"

    @property
    def context(self) -> int:
        """llama.cpp runs these architectures with no sliding window, so stay inside it."""
        context = int(self.config.get("max_position_embeddings") or 2048)
        if not 0 < context < 2**32:
            raise ValueError("max_position_embeddings is out of range")
        slides = self.config["model_type"] == "mistral" or self.config.get("use_sliding_window")
        return min(context, (slides and self.config.get("sliding_window")) or context)

    def describe(self, writer: GGUFWriter) -> None:
        writer.add_block_count(self.layers)
        writer.add_context_length(self.context)
        writer.add_embedding_length(self.width)
        writer.add_feed_forward_length(self.feed_forward)
        writer.add_vocab_size(self.vocabulary)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_layer_norm_rms_eps(float(self.config.get("rms_norm_eps", 1e-6)))
        writer.add_rope_dimension_count(self.head_size)
        writer.add_rope_freq_base(float(self.rope["rope_theta"]))
        self._describe_scaling(writer)

    def slots(self) -> Iterator[Slot]:
        table = (self.vocabulary, self.width)
        yield Slot("model.embed_tokens.weight", "token_embd.weight", table)
        yield Slot("model.norm.weight", "output_norm.weight", (self.width,))
        if not self.config.get("tie_word_embeddings"):
            yield Slot("lm_head.weight", "output.weight", table)
        for layer in range(self.layers):
            yield from self._layer(f"model.layers.{layer}.", f"blk.{layer}.")

    def rope_divisors(self) -> Floats | None:
        """Llama 3 slows long wavelengths by `factor`, keeps short ones, and blends in between."""
        if self.rope_type != "llama3":
            return None
        rope = self.rope
        frequencies = rope["rope_theta"] ** -(np.arange(0, self.head_size, 2) / self.head_size)
        turns = rope["original_max_position_embeddings"] * frequencies / (2 * math.pi)
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = np.clip((turns - low) / (high - low), 0, 1) if high > low else turns > low
        return np.asarray(1 / (kept + (1 - kept) / rope["factor"]), np.float32)

    def _layer(self, theirs: str, ours: str) -> Iterator[Slot]:
        norms = [
            ("input_layernorm", "attn_norm", self.width),
            ("post_attention_layernorm", "ffn_norm", self.width),
        ]
        if self.name == "qwen3":
            norms += [(f"self_attn.{x}_norm", f"attn_{x}_norm", self.head_size) for x in "qk"]
        for name, gguf_name, size in norms:
            yield Slot(f"{theirs}{name}.weight", f"{ours}{gguf_name}.weight", (size,))

        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        for name, gguf_name, rows, columns, heads in [
            ("self_attn.q_proj", "attn_q", queries, self.width, self.heads),
            ("self_attn.k_proj", "attn_k", keys, self.width, self.kv_heads),
            ("self_attn.v_proj", "attn_v", keys, self.width, 0),
            ("self_attn.o_proj", "attn_output", self.width, queries, 0),
            ("mlp.gate_proj", "ffn_gate", self.feed_forward, self.width, 0),
            ("mlp.up_proj", "ffn_up", self.feed_forward, self.width, 0),
            ("mlp.down_proj", "ffn_down", self.width, self.feed_forward, 0),
        ]:
            rotary = heads if self.name == "llama" else 0
            for part, shape in ("weight", (rows, columns)), ("bias", (rows,)):
                names = f"{theirs}{name}.{part}", f"{ours}{gguf_name}.{part}"
                yield Slot(*names, shape, required=part == "weight", rotary_heads=rotary)

    def _describe_scaling(self, writer: GGUFWriter) -> None:
        rope = self.rope
        if self.rope_type in ("linear", "yarn"):
            writer.add_rope_scaling_type(RopeScalingType(self.rope_type))
            writer.add_rope_scaling_factor(float(rope["factor"]))
        elif self.rope_type not in ("default", "dynamic", "llama3"):
            # "dynamic" changes nothing within the trained context.
            raise Unconvertible(f"its RoPE scaling is {self.rope_type}")
        if self.rope_type == "yarn":
            usual = {"beta_fast": 32, "beta_slow": 1, "truncate": True, "mscale_all_dim": None}
            if odd := [key for key in usual if rope.get(key) not in (None, usual[key])]:
                raise Unconvertible(f"its YaRN scaling sets {odd[0]}")
            original = rope.get("original_max_position_embeddings") or self.context
            writer.add_rope_scaling_orig_ctx_len(int(original))
            if wanted := rope.get("attention_factor"):  # llama.cpp multiplies the usual one by ours
                writer.add_rope_scaling_attn_factors(wanted / (1 + 0.1 * math.log(rope["factor"])))
