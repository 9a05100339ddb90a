"""The forms in which a model can be had, how large each is, and whether it fits this machine."""

import importlib.util
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from huggingface_hub import constants

from tokendial.core.errors import ModelError
from tokendial.engines.machine import free_memory
from tokendial.engines.models.convert import lora
from tokendial.engines.models.convert.to_gguf.conversion import DEFAULT_CONVERSION, require_kind
from tokendial.engines.models.gguf import split_source
from tokendial.engines.models.gguf_names import choose, model_files, shards_of, tag_of
from tokendial.engines.models.hub.download import HubRepository, open_on_hub
from tokendial.engines.models.hub.lookup import require_hub_name
from tokendial.engines.models.hub.repository import Repository, local_path, on_disk
from tokendial.engines.models.inventory import is_on_disk
from tokendial.engines.models.layout import CONFIG, weight_files
from tokendial.engines.models.ollama import OLLAMA
from tokendial.engines.models.projectors import projector_for
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import silent

BITS = {"q4_k_m": 4.9, "q5_k_m": 5.7, "q6_k": 6.6, "q8_0": 8.5, "f16": 16.0}
"""For each weight, in the conversions that are worth offering."""
CACHE_SHARE, OVERHEAD = 0.15, 300_000_000
"""A guess at what runs beside the weights. The true size is known only once the file is here."""
Fit = Literal["gpu", "partly", "memory", "no", "disk"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Quantisation:
    source: str
    tag: str
    size: int
    download: int
    """The bytes that are not on this machine yet."""
    converted: bool
    """Whether we make it from the repository's weights, so that `size` is an estimate."""
    fit: Fit
    """On the GPU, `partly` on it, in memory, `no`, or not on the `disk`."""
    suggested: bool


@dataclass(frozen=True, slots=True)
class Room:
    memory: int
    gpu: int
    disk: int

    @classmethod
    def here(cls, options: EngineOptions, reclaimable: int = 0) -> Self:
        """`reclaimable` is what loaded models take, which would be unloaded to make room."""
        gpus: list[int] = []
        if options.device != "cpu" and importlib.util.find_spec("llama_cpp"):
            from tokendial.engines import libllama

            gpus = libllama.free_gpu_memory()[: options.gpus]
        memory, gpu = free_memory() + reclaimable * (not gpus), sum(gpus) + reclaimable * bool(gpus)
        if limit := options.memory_limit:
            gpu = min(gpu, limit)
            memory = min(memory, limit - gpu)
        cache = Path(constants.HF_HUB_CACHE).absolute()
        existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
        return cls(memory, gpu, shutil.disk_usage(existing).free)

    def fit(self, size: int, new_on_disk: int) -> Fit:
        needed = size * (1 + CACHE_SHARE) + OVERHEAD
        if needed > self.memory + self.gpu:
            return "no"
        if new_on_disk > self.disk:
            return "disk"
        return "gpu" if needed <= self.gpu else "partly" if self.gpu else "memory"


def is_one_file(source: str) -> bool:
    path = local_path(split_source(source)[0])
    return source.startswith(OLLAMA) or bool(path and path.is_file())


def quantisations(source: str, options: EngineOptions, room: Room) -> list[Quantisation]:
    """The smallest first, or none for an adapter. The hub is asked, but nothing is downloaded."""
    repo, tag = split_source(source)
    if not (repository := on_disk(repo) if local_path(repo) else None):
        require_hub_name(repo)
        repository = open_on_hub(repo, silent)
    if lora.is_adapter(repository.names):
        return []
    if models := model_files(repository.names):
        chosen = choose(models, tag)
        if tag and not chosen and not weight_files(repository.names):
            tags = ", ".join(tag_of(name, models) for name in models)
            raise ModelError(f"{repo} has no {tag}. Choose from {tags}.")
        if chosen or not weight_files(repository.names):
            return _published(repository, models, chosen, options, room)
    return _convertible(repository, tag or DEFAULT_CONVERSION, options, room)


def _published(
    repository: Repository,
    models: list[str],
    chosen: str | None,
    options: EngineOptions,
    room: Room,
) -> list[Quantisation]:
    def describe(name: str) -> Quantisation:
        tag = tag_of(name, models)
        source = f"{repository.source}#{tag}"
        files = (*shards_of(name), projector_for(name, repository.names))
        size = sum(repository.size_of(file) for file in files if file and file in repository.names)
        download = 0 if is_on_disk("llama.cpp", source, options) else size
        return Quantisation(
            source=source,
            tag=tag,
            size=size,
            download=download,
            converted=False,
            fit=room.fit(size, download),
            suggested=name == chosen,
        )

    with ThreadPoolExecutor(8) as threads:
        return sorted(threads.map(describe, models), key=lambda one: one.size)


def _convertible(
    repository: Repository, chosen: str, options: EngineOptions, room: Room
) -> list[Quantisation]:
    if not (CONFIG in repository.names and (files := weight_files(repository.names))):
        raise ModelError(f"{repository.source} holds no GGUF file, and no model to convert.")
    sizes = {name: repository.size_of(name) for name in files}
    download = sum(size for name, size in sizes.items() if not (repository.folder / name).is_file())
    counted = repository.parameters if isinstance(repository, HubRepository) else None
    weights = counted or sum(sizes.values()) // 2  # most are published in 16 bits
    offers = []
    for tag, bits in (BITS | {chosen: BITS.get(chosen) or _bits(chosen)}).items():
        size = round(weights * bits / 8)
        source = repository.source + f"#{tag}" * (tag != DEFAULT_CONVERSION)
        made = is_on_disk("llama.cpp", source, options)
        offers.append(
            Quantisation(
                source=source,
                tag=tag,
                size=size,
                download=download,
                converted=True,
                fit=room.fit(size, 0 if made else download + size),
                suggested=tag == chosen,
            )
        )
    return sorted(offers, key=lambda one: one.size)


def _bits(tag: str) -> float:
    require_kind(tag)
    return {"f32": 32.0, "bf16": 16.0}.get(tag) or int(tag[1]) + 0.6
