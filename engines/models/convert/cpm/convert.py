"""Writes a CPM model as the Llama that it is."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tokendial.core.errors import ModelError
from tokendial.engines.models.convert.cpm.checkpoint import read_checkpoint
from tokendial.engines.models.convert.cpm.vocabulary import (
    BOS,
    EOS,
    UNKNOWN,
    build_tokenizer,
    read_vocabulary,
)
from tokendial.engines.models.disk import cannot_write, require_room
from tokendial.engines.models.store import drafting
from tokendial.engines.models.weights import Planned, Tensor, write_tensors
from tokendial.engines.progress import Progress, Report, silent

OUTER = {
    "input_embedding": ("model.embed_tokens", ("vocabulary", "width")),
    "output_layernorm": ("model.norm", ("width",)),
    "lm_head": ("lm_head", ("vocabulary", "width")),
}
LAYER = {
    "ln_attn": ("input_layernorm", ("width",)),
    "attn.project_q": ("self_attn.q_proj", ("queries", "width")),
    "attn.project_k": ("self_attn.k_proj", ("keys", "width")),
    "attn.project_v": ("self_attn.v_proj", ("keys", "width")),
    "attn.attn_out": ("self_attn.o_proj", ("width", "queries")),
    "ln_ff": ("post_attention_layernorm", ("width",)),
    "ff.w_in": ("mlp.gate_proj", ("inner", "width")),
    "ff.w_gated": ("mlp.up_proj", ("inner", "width")),
    "ff.w_out": ("mlp.down_proj", ("width", "inner")),
}
"""CPM's names to Llama's, with each axis named. Despite its name, `w_gated` is not the gate."""
TEMPLATE = """\
{# tokendial format: cpm #}
{%- for message in messages -%}
  {{- "" if loop.first else "<sep>" -}}
  {{- {"user": "用户：", "assistant": "AI："}.get(message.role, "") + message.content -}}
{%- endfor -%}
{%- if add_generation_prompt %}<sep>AI：{% endif -%}
"""


def convert_cpm(
    checkpoint: Path,
    vocabulary: Path,
    output: Path,
    *,
    head_size: int,
    context: int,
    add_bos: bool,
    report: Report = silent,
) -> None:
    """Make the folder `output`, whole or not at all."""
    try:
        if output.exists() and (output.is_file() or any(output.iterdir())):
            raise ModelError(f"{output} already exists. Name a new or empty folder.")
        tensors, sizes = _as_llama(checkpoint, read_checkpoint(checkpoint))
        tokens = read_vocabulary(vocabulary)
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}.") from None
    if len(tokens) != sizes["vocabulary"]:
        raise ModelError(
            f"{vocabulary} does not match {checkpoint}: it has {len(tokens):,} tokens, and the "
            f"model has {sizes['vocabulary']:,}. Use the whole vocabs.txt that came with the model."
        )
    files = {
        "config.json": _config(sizes, head_size, context),
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": BOS,
            "eos_token": EOS,
            "unk_token": UNKNOWN,
        },
    }
    texts = {name: json.dumps(content, indent=2) for name, content in files.items()} | {
        "tokenizer.json": build_tokenizer(tokens, add_bos=add_bos).to_str(),
        "chat_template.jinja": TEMPLATE,
    }
    plan = {name: Planned.copy_of(tensor) for name, tensor in tensors.items()}
    output = output.resolve()
    require_room(output, checkpoint.stat().st_size, "the output")
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with drafting(output, output.with_name(f"{output.name}.{os.getpid()}.partial")) as draft:
            draft.mkdir()
            for name, text in texts.items():
                (draft / name).write_bytes(text.encode())
            weights = draft / "model.safetensors"
            write_tensors(weights, plan, lambda done: report(Progress("Converting", done)))
            if output.exists():
                output.rmdir()  # Windows renames onto no folder, even an empty one
    except OSError as error:
        raise cannot_write(output, error, "the output") from None


def _as_llama(path: Path, found: Mapping[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, int]]:
    """The tensors under Llama's names, and the sizes on which they all agree."""

    def mismatch(fault: str) -> ModelError:
        return ModelError(
            f"{path} does not match the CPM layout: {fault}. Check the file's origin."
        )

    layers = len({match[0] for name in found if (match := re.match(r"layers\.\d+\.", name))}) or 1
    expected = OUTER | {
        f"layers.{layer}.{name}": (f"model.layers.{layer}.{llama}", axes)
        for layer in range(layers)
        for name, (llama, axes) in LAYER.items()
    }
    tensors, sizes = {}, {"layers": layers}
    for name, (llama, axes) in expected.items():
        if (tensor := found.get(f"{name}.weight")) is None:
            raise mismatch(f"{name}.weight is missing")
        if tensor.dtype != "F16":
            raise ModelError(f"{path} is quantised to int8. Convert the fp16 checkpoint instead.")
        agreed = tuple(map(sizes.setdefault, axes, tensor.shape))
        if len(tensor.shape) != len(axes) or tensor.shape != agreed or not tensor.size:
            raise mismatch(f"the shape of {name}.weight, {list(tensor.shape)}, fits no other")
        tensors[f"{llama}.weight"] = tensor
    if extra := found.keys() - {f"{name}.weight" for name in expected}:
        raise mismatch(f"it also holds {min(extra)!r}")
    return tensors, sizes


def _config(sizes: Mapping[str, int], head_size: int, context: int) -> dict[str, Any]:
    queries, keys = sizes["queries"], sizes["keys"]
    if head_size < 2 or head_size % 2 or keys % head_size or queries % keys:
        raise ModelError(
            f"Heads of size {head_size} do not fit {queries:,} query and {keys:,} key rows. "
            "The checkpoint does not record its head size: give it with --head-size."
        )
    return {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "dtype": "float16",
        "vocab_size": sizes["vocabulary"],
        "hidden_size": sizes["width"],
        "intermediate_size": sizes["inner"],
        "num_hidden_layers": sizes["layers"],
        "num_attention_heads": queries // head_size,
        "num_key_value_heads": keys // head_size,
        "head_dim": head_size,
        "max_position_embeddings": context,
        "hidden_act": "silu",
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000.0,
        "tie_word_embeddings": False,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
