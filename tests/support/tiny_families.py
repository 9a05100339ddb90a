"""Tiny random models of architectures with recurrent layers or sliding windows."""

import io
from pathlib import Path

import sentencepiece
import transformers

from tests.support.models import SMALL
from tests.support.tiny_models import TEXTS, save, tiny_model, tiny_tokenizer

# As Qwen3.5's does, it opens a reply with tokens that the next turn's prompt leaves out.
TEMPLATE = (
    "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
    "assistant: <think>\n\n</think>\n"
)
_SMOL = {"vocab_size": 49152}
_WINDOW = {"head_dim": 32, "sliding_window": 16}
_LINEAR = {"key_head_dim": 16, "value_head_dim": 16, "num_key_heads": 2, "num_value_heads": 4}
SETTINGS = {
    "lfm2": _SMOL | {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False},
    "qwen3_5_text": _SMOL
    | {f"linear_{name}": size for name, size in _LINEAR.items()}
    | {"num_hidden_layers": 4, "head_dim": 256, "mtp_num_hidden_layers": 0},
    "mamba": _SMOL | {"state_size": 16},
    "gemma3_text": _WINDOW
    | {"num_hidden_layers": 6, "query_pre_attn_scalar": 32, "pad_token_id": 0},
    "gemma4_text": _WINDOW
    | {"num_hidden_layers": 6, "global_head_dim": 64, "pad_token_id": 0}
    | {"attention_k_eq_v": True, "num_global_key_value_heads": 1, "hidden_size_per_layer_input": 0},
    "phi3": {"pad_token_id": 0, "original_max_position_embeddings": 2048},
}


def save_family(architecture, folder: Path) -> Path:
    """llama.cpp's converter takes only a SentencePiece file, or a vocabulary that it has seen."""
    settings = SETTINGS[architecture] | {"max_position_embeddings": 2048}
    if architecture == "gemma4_text":  # whose vocabulary the converter does not pad
        settings["vocab_size"] = len(tiny_tokenizer("sentencepiece"))
    model = tiny_model(architecture, **settings)
    if settings.items() >= _SMOL.items():
        model.save_pretrained(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(SMALL, chat_template=TEMPLATE)
    else:
        save(model, folder, "sentencepiece")
        (folder / "tokenizer.model").write_bytes(_sentencepiece())
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, chat_template=TEMPLATE)
    tokenizer.save_pretrained(folder)
    return folder


def _sentencepiece():
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS),
        model_writer=(written := io.BytesIO()),
        model_type="bpe",
        vocab_size=500,
        byte_fallback=True,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    return written.getvalue()
