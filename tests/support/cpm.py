"""Writes a Llama's weights and a vocabulary the way CPM stores them."""

import json
import struct

import numpy as np

RENAMES = {
    "model.embed_tokens": "input_embedding",
    "model.norm": "output_layernorm",
    "model.layers": "layers",
    "input_layernorm": "ln_attn",
    "post_attention_layernorm": "ln_ff",
    "self_attn.q_proj": "attn.project_q",
    "self_attn.k_proj": "attn.project_k",
    "self_attn.v_proj": "attn.project_v",
    "self_attn.o_proj": "attn.attn_out",
    "mlp.gate_proj": "ff.w_in",
    "mlp.up_proj": "ff.w_gated",
    "mlp.down_proj": "ff.w_out",
}
RESERVED = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]


def cpm_tensors(model):
    tensors = {}
    for name, value in model.state_dict().items():
        for llama, cpm in RENAMES.items():
            name = name.replace(llama, cpm)
        tensors[name] = value.numpy().astype("<f2")
    return tensors


def checkpoint_bytes(tensors):
    parts = [struct.pack("<I", len(tensors))]
    for name, value in tensors.items():
        key = name.encode()
        fields = len(key), key, value.ndim, *value.shape, value.nbytes, value.dtype != np.int8
        parts += [struct.pack(f"<I{len(key)}sB{value.ndim}IIB", *fields), value.tobytes()]
    return b"".join(parts)


def vocabulary_text(words):
    return "".join(json.dumps(token, ensure_ascii=False) + "\n" for token in [*RESERVED, *words])
