"""From a source, be it a folder or a hub repository, to a model folder on this machine."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from tokendial.core.errors import ModelError
from tokendial.engines.models.convert import lora
from tokendial.engines.models.folder import read_json
from tokendial.engines.models.hub.lookup import pick_from
from tokendial.engines.models.hub.repository import MissingFiles, Repository, is_snapshot
from tokendial.engines.models.layout import (
    CONFIG,
    PROCESSOR,
    TEXT_FILES,
    TOOL_TEMPLATE,
    VOCABULARIES,
    WEIGHTS,
    matching,
)
from tokendial.engines.models.store import build_once, place_for
from tokendial.engines.models.weights import read_tensors, shards_in
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report

_completed: set[str] = set()
Pick = Callable[[Repository], Path]


def fetch_model(source: str, options: EngineOptions, report: Report) -> Path:
    """A folder with the model's config, tokenizer and weights. A LoRA is merged into its base."""
    folder, base = _fetch(source, _pick_model, report)
    _complete_for_vision(source, folder, report)
    if base is None:
        return folder
    target = place_for(source, "merged", [base, folder], options)
    return build_once(target, lambda to: lora.merge(base, folder, to, report), "Merging", report)


def fetch_text_files(source: str, options: EngineOptions, report: Report) -> Path:
    """A folder with the model's config, tokenizer and chat template. It may lack the weights."""
    folder, base = _fetch(source, _pick_text_files, report)
    if base is None:
        return folder
    target = place_for(source, "text", [base, folder], options)
    return build_once(target, lambda to: lora.merge_text(base, folder, to), "Merging", report)


def _fetch(source: str, pick: Pick, report: Report) -> tuple[Path, Path | None]:
    """The source's own folder and, if it is an adapter, that of its base."""

    def pick_either(repository: Repository) -> tuple[Path, bool]:
        if lora.is_adapter(repository.names):
            return lora.pick_adapter(repository), True
        return pick(repository), False

    folder, is_adapter = pick_from(source, pick_either, report)
    if not is_adapter:
        return folder, None
    base = lora.read_base(folder)
    try:
        return folder, pick_from(base, pick, report)
    except ModelError as error:
        raise ModelError(
            f"{source} is a LoRA adapter, and its {lora.CONFIG} names the base {base}. {error}"
        ) from error


def _complete_for_vision(source: str, folder: Path, report: Report) -> None:
    """An earlier Tokendial downloaded a vision model without its processor's settings."""
    if (
        not is_snapshot(folder)
        or source in _completed
        or any((folder / n).exists() for n in PROCESSOR)
    ):
        return
    if read_json(folder / CONFIG).get("vision_config"):
        report(Progress("Contacting the hub"))
        _completed.add(source)
        from tokendial.engines.models.hub.download import fetch_into  # slow to import

        with contextlib.suppress(ModelError):  # without a network it still chats
            fetch_into(source, folder, PROCESSOR, report)


def _pick_model(repository: Repository) -> Path:
    text_files = _text_files(repository)
    name = next(iter(matching(repository.names, WEIGHTS)), None)
    if name is None:
        raise MissingFiles(f"{repository.source} has no {WEIGHTS[0]}. Get the whole model again.")
    repository.fetch([*text_files, name])
    if name.endswith(".index.json"):
        repository.fetch(shards_in(repository.folder / name))
    if ".safetensors" in name:
        read_tensors(repository.folder)  # names a damaged file before an engine stumbles on it
    return repository.folder


def _pick_text_files(repository: Repository) -> Path:
    repository.fetch(_text_files(repository))
    return repository.folder


def _text_files(repository: Repository) -> list[str]:
    source = repository.source
    has_gguf = any(name.lower().endswith(".gguf") for name in repository.names)
    if CONFIG in repository.names and matching(repository.names, VOCABULARIES):
        return [*{TOOL_TEMPLATE} & repository.names, *matching(repository.names, TEXT_FILES)]
    if has_gguf:
        raise MissingFiles(f"{source} holds GGUF files. Run it as llama.cpp:{source}.")
    if CONFIG in repository.names:
        raise MissingFiles(f"{source} has no tokenizer. Save the model's tokenizer beside it.")
    raise MissingFiles(f"{source} has no {CONFIG}. Name the folder that holds the model.")
