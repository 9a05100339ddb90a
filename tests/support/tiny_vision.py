"""Tiny random vision models: Qwen's, whose pictures are grids, and Gemma's, which see ahead."""

import json

import torch
import transformers
from safetensors.torch import load_file, save_file

from tests.support.models import SMALL
from tests.support.tiny_families import SETTINGS

_TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {% if m.content is string %}{{ m.content }}{% else %}"
    "{% for part in m.content %}{% if part.type == 'image' %}MARK{% else %}{{ part.text }}"
    "{% endif %}{% endfor %}{% endif %}{{ eos_token }}{% endfor %}assistant:\n"
)
_TEXT = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 2048,
    "initializer_range": 0.1,
}
_QWEN_TOKENS = ["<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "<|video_pad|>"]
_QWEN_EYE = {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "num_heads": 2}
_QWEN_EYE |= {"out_hidden_size": 64, "num_position_embeddings": 64, "initializer_range": 0.1}
_GRID = {"rope_type": "default", "rope_theta": 1e4, "mrope_interleaved": True}
_NORMALISED = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "patch_size": 16}


def save_vision(architecture, folder):
    torch.manual_seed(0)
    config, processor = (_gemma if architecture == "gemma3" else _qwen)(architecture, folder)
    model = transformers.AutoModelForImageTextToText.from_config(config)
    if architecture == "gemma3":  # which begins as zeros, and so would show nothing
        model.model.multi_modal_projector.mm_input_projection_weight.data.normal_(std=0.3)
    model.save_pretrained(folder)
    if architecture == "gemma3":  # the names that it was published with, which the converter knows
        weights = load_file(file := folder / "model.safetensors")
        old = "vision_tower.vision_model."
        save_file({n.replace("vision_tower.", old): w.clone() for n, w in weights.items()}, file)
    (folder / "preprocessor_config.json").write_text(json.dumps(_NORMALISED | processor), "utf-8")
    return folder


def _qwen(architecture, folder):
    template = _TEMPLATE.replace("MARK", "".join(_QWEN_TOKENS[:3]))
    tokenizer = transformers.TokenizersBackend.from_pretrained(SMALL, chat_template=template)
    tokenizer.add_tokens(_QWEN_TOKENS, special_tokens=True)
    tokenizer.save_pretrained(folder)
    text = {"head_dim": 32, "rope_parameters": _GRID | {"mrope_section": [6, 5, 5]}}
    eye = _QWEN_EYE | {"deepstack_visual_indexes": [0]}
    if architecture == "qwen3_5":
        text, eye = SETTINGS["qwen3_5_text"], _QWEN_EYE
    names = ("vision_start", "image", "vision_end", "video")
    ids = zip(names, tokenizer.convert_tokens_to_ids(_QWEN_TOKENS), strict=True)
    config = transformers.AutoConfig.for_model(
        architecture,
        text_config=_TEXT | text | {"vocab_size": len(tokenizer)},
        vision_config=eye,
        **{f"{name}_token_id": token for name, token in ids},
    )
    size = {"shortest_edge": 64**2, "longest_edge": 1024**2}
    return config, {"image_processor_type": "Qwen2VLImageProcessor", "size": size}


def _gemma(architecture, folder):
    names = {"boi": "<start_of_image>", "eoi": "<end_of_image>", "image": "<image_soft_token>"}
    tokenizer = transformers.TokenizersBackend.from_pretrained(
        SMALL,
        chat_template=_TEMPLATE.replace("MARK", names["boi"]),
        extra_special_tokens={f"{role}_token": name for role, name in names.items()},
    )
    tokenizer.save_pretrained(folder)
    (folder / "processor_config.json").write_text('{"image_seq_length": 16}', "utf-8")
    eye = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "image_size": 128}
    config = transformers.Gemma3Config(
        text_config=_TEXT
        | SETTINGS["gemma3_text"]
        | {"vocab_size": len(tokenizer), "sliding_window": 32},
        vision_config=eye | {"num_attention_heads": 2, "patch_size": 16, "vision_use_head": False},
        mm_tokens_per_image=16,
        **{f"{r}_token_index": tokenizer.convert_tokens_to_ids(n) for r, n in names.items()},
    )
    size = {"height": 128, "width": 128}
    return config, {"image_processor_type": "Gemma3ImageProcessor", "size": size}
