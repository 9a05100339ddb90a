"""Tiny random models of real architectures, saved as transformers saves them."""

import json
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers
from tokenizers import (
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

TEXTS = [
    "The quick brown fox doesn't jump; it's 12345 o'clock, and WE'LL see.",
    "你好，世界！今天天气很好。日本語のテキスト、한국어 문장.",
    "Family 👩‍👩‍👧‍👦, flags 🇯🇵🇧🇷 and 👍🏽!",
    'def f(x: int) -> str:\n\tif x >= 10_000:\n        return f"{x!r}"  # ok\r\n\n\n',
    "café naïve Ελληνικά русский العربية ½ ① camelCaseWord a/b/c",
    "two  spaces,   three and a trailing one ",
]
TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}assistant:"
CONTROLS = ["<unk>", "<s>", "</s>", "<|end|>"]
VOCABULARY = 640
_WORDS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
_REST = r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
SPLITS = {"qwen": _WORDS + r"\p{N}" + _REST, "llama3": _WORDS + r"\p{N}{1,3}" + _REST, "odd": "x"}


@cache
def _train(style):
    if style == "sentencepiece":
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        tokenizer.decoder = decoders.Sequence(
            [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
        )
        reserved = CONTROLS + [f"<0x{byte:02X}>" for byte in range(256)]
        trainer = trainers.BpeTrainer(vocab_size=600, special_tokens=reserved, show_progress=False)
        tokenizer.train_from_iterator(TEXTS[::3], trainer)  # the rest falls back to bytes
        spec = json.loads(tokenizer.to_str())
        spec["added_tokens"] = spec["added_tokens"][: len(CONTROLS)]
        spec["pre_tokenizer"]["split"] = False
        tokenizer = Tokenizer.from_str(json.dumps(spec))
    else:
        tokenizer = Tokenizer(models.BPE(ignore_merges=style == "llama3"))
        if style == "qwen":
            tokenizer.normalizer = normalizers.NFC()
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(Regex(SPLITS[style]), "isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
            ]
        )
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(
            vocab_size=600,
            special_tokens=CONTROLS,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        tokenizer.train_from_iterator(TEXTS, trainer)
    if style != "qwen":
        tokenizer.post_processor = processors.TemplateProcessing(
            single="<s> $A", special_tokens=[("<s>", 1)]
        )
    return tokenizer.to_str()


def tiny_tokenizer(style="llama3", template=TEMPLATE):
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_train(style)),
        bos_token="<s>",
        eos_token="</s>",
        chat_template=template,
    )


def tiny_model(architecture="llama", **settings):
    """Its weights are large, so that a mistake in positions, norms or biases moves the logits."""
    shape = {
        "vocab_size": VOCABULARY,
        "hidden_size": 64,
        "intermediate_size": 96,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 256,
        "initializer_range": 0.15,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **shape | settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter.add_(torch.randn_like(parameter) * 0.3)
    return model


def save(model, folder: Path, style="llama3", **options) -> Path:
    model.save_pretrained(folder, **options)
    tiny_tokenizer(style).save_pretrained(folder)
    return folder


def torch_logits(model, ids):
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].float().numpy()


def folder_logits(folder, ids):
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return torch_logits(model, ids)


def gguf_logits(path, ids):
    """From llama-cpp-python's own loop, with an f32 cache."""
    from llama_cpp import Llama, llama_cpp

    from tokendial.engines.libllama import has_amx_kernels

    params = llama_cpp.llama_model_default_params()
    params.use_extra_bufts = not has_amx_kernels()  # which `Llama` has no argument for
    threads = {"n_threads": 1, "n_threads_batch": 1}
    with mock.patch.object(llama_cpp, "llama_model_default_params", return_value=params):
        model = Llama(
            str(path), n_ctx=512, logits_all=True, type_k=0, type_v=0, verbose=False, **threads
        )
    try:
        model.eval(ids)
        return np.array(model.scores[: len(ids)])
    finally:
        model.close()
