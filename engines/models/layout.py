"""The names of the files in a model folder."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

CONFIG = "config.json"
VOCABULARIES = ("tokenizer.json", "*.model", "*.tiktoken", "vocab.json", "vocab.txt")
TOKENIZER = (
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "merges.txt",
    *VOCABULARIES,
)
TEMPLATES = ("chat_template.jinja", "chat_template.json")
TOOL_TEMPLATE = "additional_chat_templates/tool_use.jinja"
PROCESSOR = ("preprocessor_config.json", "processor_config.json")
"""How a vision model wants its pictures."""
CODE = ("*.py",)
"""It runs only with --trust-remote-code."""
TEXT_FILES = ("generation_config.json", *CODE, *PROCESSOR, *TEMPLATES, *TOKENIZER, CONFIG)
"""In download order. The config comes last, so an interrupted download never looks complete."""
WEIGHTS = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
"""Best first. An index lists the shards."""


def matching(names: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """The top-level names that match, in the order of the patterns."""
    top = sorted(name for name in names if "/" not in name)
    return [name for pattern in patterns for name in top if fnmatchcase(name, pattern)]


def weight_files(names: Iterable[str]) -> list[str]:
    """Those of a model or an adapter, in the one format that would be used."""
    names = list(names)
    formats = ("model*.safetensors", "pytorch_model*.bin", "adapter_model.*")
    return next(filter(None, (matching(names, [pattern]) for pattern in formats)), [])
