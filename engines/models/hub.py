"""From a source, be it a folder or a hub repository, to a model folder on this machine."""

from fnmatch import fnmatch
from pathlib import Path

from tokendial.engines.models.repository import MissingFiles, Repository, pick_from
from tokendial.engines.models.weights import read_tensors, shards_in
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Report

CONFIG = "config.json"
VOCABULARIES = ("tokenizer.json", "*.model", "*.tiktoken", "vocab.json", "vocab.txt")
COMPANIONS = (
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.*",
    "merges.txt",
    "*.py",  # runs only with --trust-remote-code
)
WEIGHTS = ("model.safetensors", "pytorch_model.bin")


def fetch_model(source: str, options: EngineOptions, report: Report) -> Path:
    """A folder with the model's config, tokenizer and weights."""
    return pick_from(source, pick_model, report)


def fetch_text_files(source: str, options: EngineOptions, report: Report) -> Path:
    """A folder with the model's config, tokenizer and chat template. It may lack the weights."""
    return pick_from(source, _pick_text_files, report)


def pick_model(repository: Repository) -> Path:
    _require_model(repository)
    for name in WEIGHTS:
        if name in repository.names:
            repository.fetch([*_text_files(repository), name])
            break
        if (index := f"{name}.index.json") in repository.names:
            repository.fetch([*_text_files(repository), index])
            repository.fetch(shards_in(repository.folder / index))
            break
    else:
        raise MissingFiles(f"{repository.source} has no weights: {WEIGHTS[0]} is missing.")
    if name.endswith(".safetensors"):
        read_tensors(repository.folder)  # names a damaged file before an engine stumbles on it
    return repository.folder


def _pick_text_files(repository: Repository) -> Path:
    _require_model(repository)
    repository.fetch(_text_files(repository))
    return repository.folder


def _require_model(repository: Repository) -> None:
    source = repository.source
    if CONFIG not in repository.names:
        if any(name.lower().endswith(".gguf") for name in repository.names):
            raise MissingFiles(f"{source} holds GGUF files. Run it as llama.cpp:{source}.")
        raise MissingFiles(f"{source} has no {CONFIG}. Name the folder that holds the model.")
    if not _matching(repository, VOCABULARIES):
        raise MissingFiles(f"{source} has no tokenizer. Save the model's tokenizer beside it.")


def _text_files(repository: Repository) -> list[str]:
    # The config comes last, so that an interrupted download never looks complete.
    return _matching(repository, (*COMPANIONS, *VOCABULARIES, CONFIG))


def _matching(repository: Repository, patterns: tuple[str, ...]) -> list[str]:
    top = sorted(name for name in repository.names if "/" not in name)
    return [name for pattern in patterns for name in top if fnmatch(name, pattern)]
