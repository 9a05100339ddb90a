"""Tiny models with random weights, one for each way that the engine runs a model."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

VOCABULARY = 97
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
ATTENTION = {"num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 48}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 1e4,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0}
TEXT = {"model_type": "mistral", "head_dim": 8}
EYE = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}

# name: (how it must be run, model type, settings)
FAMILIES = {
    "llama": ("fused", "llama", ATTENTION | {"tie_word_embeddings": True}),
    "llama3": ("fused", "llama", ATTENTION | {"rope_parameters": LLAMA3_ROPE}),
    "biased": ("fused", "llama", ATTENTION | {"attention_bias": True, "mlp_bias": True}),
    "mistral": ("fused", "mistral", ATTENTION | {"sliding_window": 4096}),
    "qwen2": ("fused", "qwen2", ATTENTION | {"rope_parameters": YARN}),
    "qwen3": ("fused", "qwen3", ATTENTION | {"head_dim": 16}),
    "gelu": ("hf", "llama", ATTENTION | {"hidden_act": "gelu"}),
    "gpt2": ("hf", "gpt2", {"n_head": 4, "scale_attn_by_inverse_layer_idx": True}),
    "glm": ("hf", "glm", ATTENTION | {"head_dim": 8}),
    "glm4": ("hf", "glm4", ATTENTION | {"head_dim": 8}),
    "vision": (
        "hf",
        "mistral3",
        {"text_config": SIZES | ATTENTION | TEXT, "vision_config": EYE},
    ),
    "experts": ("hf", "mixtral", ATTENTION | {"num_local_experts": 4}),
    "window": ("fallback", "mistral", ATTENTION | {"sliding_window": 8}),
    "softcap": ("fallback", "gemma2", ATTENTION | {"head_dim": 8}),
    "alibi": ("fallback", "bloom", {"n_head": 4}),
    "mamba": ("fallback", "mamba", {"state_size": 4}),
    "hybrid": ("fallback", "lfm2", ATTENTION | {"layer_types": ["conv", "full_attention"]}),
}


def save_tiny(family, folder, **changes):
    """Write the model to `folder`, and return it."""
    _, model_type, settings = FAMILIES[family]
    torch.manual_seed(0)
    loader = AutoModelForImageTextToText if "vision_config" in settings else AutoModelForCausalLM
    model = loader.from_config(AutoConfig.for_model(model_type, **SIZES | settings | changes))
    with torch.no_grad():
        # Fresh norms are all 1, biases 0 and attention flat, which would hide most mistakes.
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) * 0.2)
    model.save_pretrained(folder)
    return model.eval()


@torch.no_grad()
def logits_of(model, tokens):
    return model(torch.tensor([tokens]), use_cache=False).logits[0].float().numpy()
