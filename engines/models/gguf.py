"""From any `llama.cpp` source to a GGUF file: found, downloaded or converted."""

import re
from pathlib import Path

from tokendial.core.errors import ModelError
from tokendial.engines.models.convert.lora import is_adapter
from tokendial.engines.models.convert.to_gguf.support import Unconvertible, architecture_of
from tokendial.engines.models.fetch import fetch_model, fetch_text_files
from tokendial.engines.models.folder import read_json
from tokendial.engines.models.gguf_check import check_gguf
from tokendial.engines.models.hub.lookup import pick_from
from tokendial.engines.models.hub.repository import MissingFiles, Repository, local_path
from tokendial.engines.models.layout import CONFIG, WEIGHTS, matching
from tokendial.engines.models.store import build_once, place_for
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Report

CONVERSIONS = (
    *("f32", "f16", "bf16", "q8_0", "q6_k", "q5_k_m", "q5_k_s", "q5_1", "q5_0"),
    *("q4_k_m", "q4_k_s", "q4_1", "q4_0"),
)
DEFAULT_CONVERSION = "q8_0"
PREFERRED = ("q4_k_m", "q4_0", "q5_k_m", "q8_0", "f16", "bf16")
"""What to take from several GGUF files when the source names none."""
SHARD = re.compile(r"-(\d{5})-of-(\d{5})(?=\.gguf$)", re.IGNORECASE)
HUB_FILE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/(.+\.gguf)", re.IGNORECASE)


def fetch_gguf(source: str, options: EngineOptions, report: Report) -> Path:
    """The file for llama.cpp to open. Of a sharded model, that is the first shard."""
    shards = find_gguf(source, options, report)
    for shard in shards:
        check_gguf(shard)
    return shards[0]


def find_gguf(source: str, options: EngineOptions, report: Report) -> list[Path]:
    """Every shard of the model, unchecked."""
    source, tag = split_tag(source)
    if (path := local_path(source)) and path.is_file():
        shards = [path.with_name(name) for name in _shards(path.name)]
        if missing := [shard for shard in shards if not shard.is_file()]:
            raise ModelError(f"{missing[0]} is missing. Keep all {len(shards)} shards together.")
        return shards
    if not path and (file := HUB_FILE.fullmatch(source)) and not local_path(source.split("/")[0]):
        source, tag = file[1], file[2].lower()
    shards = pick_from(source, lambda repository: pick_gguf(repository, tag), report)
    try:
        return shards or [_converted(source, tag or DEFAULT_CONVERSION, options, report)]
    except Unconvertible as reason:
        raise reason.about(source) from None


def split_tag(source: str) -> tuple[str, str]:
    """`SOURCE#TAG` as its two parts, with the tag in lower case. A path may hold a # of its own."""
    if "#" not in source or local_path(source):
        return source, ""
    source, _, tag = source.rpartition("#")
    return source, tag.strip().lower()


def pick_gguf(repository: Repository, tag: str) -> list[Path]:
    """The shards that the tag means, or none if the model is to be converted."""
    if is_adapter(repository.names):  # a GGUF beside it would be the adapter alone
        return []
    firsts = {_shards(name)[0] for name in repository.names if _is_model(name)}
    models = sorted(firsts, key=lambda name: (len(name), name))
    wanted = [tag] if tag else PREFERRED
    matches = [name for each in wanted for name in models if _has_tag(name, each)]
    if not tag and len(models) == 1:
        matches = models
    if matches:
        shards = _shards(matches[0])
        repository.fetch(shards)
        return [repository.folder / name for name in shards]
    if matching(repository.names, WEIGHTS):
        return []
    if not models:
        raise MissingFiles(
            f"{repository.source} has no GGUF file and no {WEIGHTS[0]}. "
            "Name the folder that holds the model."
        )
    lacks = f"no GGUF file for #{tag}" if tag else "several GGUF files"
    raise MissingFiles(
        f"{repository.source} has {lacks}. Put # and the end of one's name after it: "
        f"{', '.join(SHARD.sub('', name) for name in sorted(models))}."
    )


def _converted(source: str, kind: str, options: EngineOptions, report: Report) -> Path:
    if kind not in CONVERSIONS:
        raise ModelError(f"Cannot convert to #{kind}. Choose from #{', #'.join(CONVERSIONS)}.")
    architecture_of(read_json(fetch_text_files(source, options, report) / CONFIG))
    folder = fetch_model(source, options, report)
    if not matching((path.name for path in folder.iterdir()), WEIGHTS[:2]):
        raise Unconvertible("its weights are not safetensors")

    def build(draft: Path) -> None:
        from tokendial.engines.models.convert.to_gguf.writer import convert

        convert(source, folder, draft, kind, options.threads, report)

    target = place_for(source, f"{kind}.gguf", [folder], options)
    return build_once(target, build, "Converting", report)


def _is_model(name: str) -> bool:
    """Repositories also keep vision projectors and importance matrices as GGUF."""
    return name.lower().endswith(".gguf") and not re.search(r"mmproj|imatrix\.gguf", name.lower())


def _has_tag(name: str, tag: str) -> bool:
    """`q6_k` is neither in `q6_k_l` nor `f16` in `bf16`."""
    whole = rf"(?<![a-z0-9]){re.escape(tag)}(?![a-z0-9_])"
    return any(re.search(whole, form.lower()) for form in (name, SHARD.sub("", name)))


def _shards(name: str) -> list[str]:
    if not (match := SHARD.search(name)):
        return [name]
    numbers = range(1, max(int(match[2]), 1) + 1)
    return [f"{name[: match.start(1)]}{n:05}{name[match.end(1) :]}" for n in numbers]
