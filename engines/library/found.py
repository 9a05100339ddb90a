"""The models that the Hugging Face cache, Ollama and LM Studio already hold."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants

from tokendial.core.errors import ModelError
from tokendial.engines.models import lm_studio, ollama
from tokendial.engines.models.convert import lora
from tokendial.engines.models.folder import read_json
from tokendial.engines.models.gguf_names import model_files, shards_of, tag_of
from tokendial.engines.models.hub.repository import REPO_ID, Repository, on_disk
from tokendial.engines.models.layout import CONFIG, WEIGHTS, matching, weight_files
from tokendial.engines.models.names import canonical

_WRITES_TEXT = re.compile(r"CausalLM|LMHead|ConditionalGeneration|ChatGLM")


@dataclass(frozen=True, slots=True)
class Found:
    source: str
    """Loading this uses the files where they are."""
    holder: str
    size: int


def found() -> list[Found]:
    models: dict[str, Found] = {}
    for model in (*_in_hub_cache(), *_in_lm_studio(), *_in_ollama()):
        models.setdefault(model.source, model)
    return sorted(models.values(), key=lambda model: model.source.lower())


def _in_hub_cache() -> Iterator[Found]:
    for folder in Path(constants.HF_HUB_CACHE).glob("models--*"):
        repo = folder.name.removeprefix("models--").replace("--", "/", 1)
        with contextlib.suppress(ModelError, OSError):
            if repository := on_disk(repo):
                yield from _ggufs(repository, repo, "Hugging Face")
                if _writes_text(repository):
                    size = sum(map(repository.size_of, weight_files(repository.names)))
                    yield Found(repo, "Hugging Face", size)


def _in_lm_studio() -> Iterator[Found]:
    for root in lm_studio.folders():
        for folder in root.glob("*/*/"):
            with contextlib.suppress(ModelError, OSError):
                if repository := on_disk(str(folder)):
                    repo = folder.relative_to(root).as_posix()
                    name = repo if REPO_ID.fullmatch(repo) else str(folder)
                    yield from _ggufs(repository, name, "LM Studio")


def _in_ollama() -> Iterator[Found]:
    for name, file in ollama.held().items():
        yield Found(canonical(name), "Ollama", file.stat().st_size)


def _ggufs(repository: Repository, repo: str, holder: str) -> Iterator[Found]:
    models = model_files(repository.names)
    for name in models:
        if repository.names.issuperset(shards := shards_of(name)):
            size = sum(map(repository.size_of, shards))
            yield Found(f"{repo}#{tag_of(name, models)}", holder, size)


def _writes_text(repository: Repository) -> bool:
    if lora.is_adapter(repository.names):
        return read_json(repository.folder / lora.CONFIG).get("task_type") == "CAUSAL_LM"
    config = read_json(repository.folder / CONFIG)
    causal = _WRITES_TEXT.search(str(config.get("architectures")))
    has_weights = matching(repository.names, WEIGHTS) and weight_files(repository.names)
    return bool(causal and has_weights and not config.get("is_encoder_decoder"))
