"""What an embedding model declares, in sentence-transformers' files, about making its vectors."""

import json
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from tokendial.core.errors import ModelError
from tokendial.engines.models.fetch import fetch_model
from tokendial.engines.models.folder import read_json
from tokendial.engines.models.hub.lookup import pick_from
from tokendial.engines.models.hub.repository import MissingFiles, Repository
from tokendial.engines.models.layout import CONFIG
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Report

MODULES = "modules.json"
INPUT_SETTINGS, PROMPTS = "sentence_bert_config.json", "config_sentence_transformers.json"
DENSE_WEIGHTS = "model.safetensors"
_OLDER_MODES = {
    **{"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"},
    **{"mean_sqrt_len_tokens": "mean_sqrt_len_tokens", "weightedmean_tokens": "weightedmean"},
    "lasttoken": "lasttoken",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Pooling:
    modes: tuple[str, ...]
    """Their vectors are joined, in this order."""
    dense: tuple[Path, ...]
    """The folders of the layers that follow."""
    normalised: bool
    context: int | None
    lower_case: bool
    prompt: str
    """Goes before every text."""
    pools_prompt: bool


def fetch_embedding_model(source: str, options: EngineOptions, report: Report) -> Path:
    pick_from(source, _pick_modules, report)
    return fetch_model(source, options, report)


def read_pooling(folder: Path) -> Pooling:
    modules = _modules(folder)
    kinds = [kind for kind, _ in modules]
    normalised = kinds[-1:] == ["Normalize"]
    dense = modules[2 : len(modules) - normalised]
    if kinds[:2] != ["Transformer", "Pooling"] or any(kind != "Dense" for kind, _ in dense):
        raise ModelError(
            f"This embedding model is made of {', '.join(kinds)}. "
            "Only Transformer, Pooling, Dense and Normalize can run here."
        )
    pooling = read_json(folder / modules[1][1] / CONFIG)
    inputs, prompts = read_json(folder / INPUT_SETTINGS), read_json(folder / PROMPTS)
    return Pooling(
        modes=_modes(pooling),
        dense=tuple(folder / path for _, path in dense),
        normalised=normalised,
        context=inputs.get("max_seq_length"),
        lower_case=bool(inputs.get("do_lower_case")),
        prompt=(prompts.get("prompts") or {}).get(prompts.get("default_prompt_name")) or "",
        pools_prompt=pooling.get("include_prompt", True),
    )


def _modes(pooling: dict[str, Any]) -> tuple[str, ...]:
    older = [mode for key, mode in _OLDER_MODES.items() if pooling.get(f"pooling_mode_{key}")]
    declared = pooling.get("pooling_mode") or older or "mean"
    modes = (declared,) if isinstance(declared, str) else tuple(declared)
    if unknown := set(modes) - set(_OLDER_MODES.values()):
        raise ModelError(f"This embedding model pools by {min(unknown)}, which cannot run here.")
    return modes


def _modules(folder: Path) -> list[tuple[str, PurePosixPath]]:
    """Each one's class and folder."""
    try:
        listed = json.loads((folder / MODULES).read_bytes())
        return [(one["type"].rpartition(".")[2], PurePosixPath(one["path"])) for one in listed]
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ModelError(
            f"{folder / MODULES} is damaged ({error}). Download or copy the model again."
        ) from None


def _pick_modules(repository: Repository) -> None:
    if MODULES not in repository.names:
        raise MissingFiles(
            f"{repository.source} has no {MODULES}, so it does not say how to make a vector. "
            "Name an embedding model, such as sentence-transformers/all-MiniLM-L6-v2."
        )
    repository.fetch([*repository.names & {INPUT_SETTINGS, PROMPTS}, MODULES])
    needed = {"Pooling": [CONFIG], "Dense": [CONFIG, DENSE_WEIGHTS]}
    names = [
        str(path / name)
        for kind, path in _modules(repository.folder)
        for name in needed.get(kind, ())
    ]
    repository.fetch([name for name in names if not (repository.folder / name).is_file()])
