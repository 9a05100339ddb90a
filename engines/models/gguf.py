"""From any `llama.cpp` source to a GGUF file: found, downloaded or converted."""

import contextlib
import functools
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from tokendial.core.errors import ModelError
from tokendial.engines.models import lm_studio, ollama
from tokendial.engines.models.convert import lora
from tokendial.engines.models.convert.to_gguf.conversion import (
    DEFAULT_CONVERSION,
    convert,
    convert_projector,
    has_projector,
    projector_kind,
    require_convertible,
    require_kind,
)
from tokendial.engines.models.convert.to_gguf.support import ConverterMissing, Unconvertible
from tokendial.engines.models.fetch import fetch_model, fetch_text_files
from tokendial.engines.models.folder import read_json
from tokendial.engines.models.gguf_check import check_gguf
from tokendial.engines.models.gguf_names import SHARD, choose, model_files, shards_of
from tokendial.engines.models.hub.lookup import pick_from
from tokendial.engines.models.hub.repository import (
    REPO_ID,
    MissingFiles,
    Repository,
    local_path,
    on_disk,
)
from tokendial.engines.models.layout import CONFIG, WEIGHTS, matching
from tokendial.engines.models.ollama import OLLAMA
from tokendial.engines.models.projectors import projector_for
from tokendial.engines.models.store import build_once, drafting, place_for
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Report

log = logging.getLogger(__name__)
HUB_FILE = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/(.+\.gguf)", re.IGNORECASE)


def fetch_gguf(source: str, options: EngineOptions, report: Report) -> Path:
    """The file for llama.cpp to open. Of a sharded model, that is the first shard."""
    shards = find_gguf(source, options, report)
    for shard in shards:
        check_gguf(shard)
    return shards[0]


def find_gguf(source: str, options: EngineOptions, report: Report) -> list[Path]:
    """Every shard of the model, unchecked."""
    if source.startswith(OLLAMA):
        return [ollama.require(source.removeprefix(OLLAMA))]
    source, tag = split_source(source)
    if (path := local_path(source)) and path.is_file():
        shards = [path.with_name(name) for name in shards_of(path.name)]
        if missing := [shard for shard in shards if not shard.is_file()]:
            raise ModelError(f"{missing[0]} is missing. Keep all {len(shards)} shards together.")
        return shards
    shards = _held_by_others(source, tag) if not path else []
    shards = shards or pick_from(source, lambda repository: pick_gguf(repository, tag), report)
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


def split_source(source: str) -> tuple[str, str]:
    """As `split_tag`, but the name of a hub repository's file counts as its tag."""
    source, tag = split_tag(source)
    file = HUB_FILE.fullmatch(source)
    if file and not local_path(source.split("/")[0]):
        return file[1], file[2].lower()
    return source, tag


def from_anywhere(source: str) -> str:
    """The source with any path in it made absolute."""
    name, tag = split_tag(source)
    path = local_path(name)
    return str(path) + f"#{tag}" * bool(tag) if path and not Path(name).is_absolute() else source


def pick_gguf(repository: Repository, tag: str) -> list[Path]:
    """The shards that the tag means, or none if the model is to be converted."""
    if lora.is_adapter(repository.names):  # a GGUF beside it would be the adapter alone
        return []
    models = model_files(repository.names)
    if chosen := choose(models, tag):
        shards = shards_of(chosen)
        projector = projector_for(chosen, repository.names, alone=not local_path(repository.source))
        # The projector comes first, so that a download which breaks off is never taken as whole.
        repository.fetch([projector, *shards] if projector else shards)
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


def _held_by_others(repo: str, tag: str) -> list[Path]:
    """A hub repository's file that LM Studio or Ollama has downloaded, to be used where it is."""
    for folder in lm_studio.folders():
        with contextlib.suppress(ModelError):
            held = on_disk(str(folder / repo)) if REPO_ID.fullmatch(repo) else None
            if held and (shards := pick_gguf(held, tag)):
                return shards
    blob = ollama.file_of(f"hf.co/{repo}:{tag or 'latest'}")
    return [blob] if blob else []


def save_gguf(source: str, path: Path, options: EngineOptions, report: Report) -> None:
    """Convert `SOURCE` or `SOURCE#KIND` to a file of the user's own."""
    source, kind = split_tag(source)
    try:
        folder = _convertible(source, kind := kind or DEFAULT_CONVERSION, options, report)
        with drafting(path, path.with_name(f"{path.name}.partial")) as draft:
            convert(source, folder, draft, kind, options, report)
    except Unconvertible as reason:
        raise reason.about(source) from None
    projector = path.with_name(f"mmproj-{path.stem}.gguf")
    if has_projector(folder) and not projector.exists():
        with (
            _or_blind(source),
            drafting(projector, path.with_name(f"{path.name}.partial")) as draft,
        ):
            convert_projector(source, folder, draft, kind, options, report)


def _converted(source: str, kind: str, options: EngineOptions, report: Report) -> Path:
    folder = _convertible(source, kind, options, report)

    def built(variant: str, converter: Callable[..., None]) -> Path:
        target = place_for(source, variant, [folder], options)
        # Finding out can take minutes, so a refusal is kept as a result is.
        refusal = target.with_suffix(
            ".trusted" * (source in options.trust_remote_code) + ".refused"
        )
        if refusal.is_file():
            raise Unconvertible(refusal.read_text("utf-8"))

        def build(draft: Path) -> None:
            try:
                converter(source, folder, draft, kind, options, report)
            except Unconvertible as reason:
                if not isinstance(reason, ConverterMissing):
                    refusal.write_text(str(reason), "utf-8")
                raise

        return build_once(target, build, "Converting", report)

    model = built(f"{kind}.gguf", convert)
    if options.vision and has_projector(folder):
        with _or_blind(source):
            built(f"{projector_kind(kind)}-mmproj.gguf", convert_projector)
    return model


@contextlib.contextmanager
def _or_blind(source: str) -> Iterator[None]:
    """A model without its projector can still chat."""
    try:
        yield
    except Unconvertible as reason:
        _warn_blind(source, str(reason))


@functools.cache  # the selector asks again and again what is on disk
def _warn_blind(source: str, reason: str) -> None:
    log.warning("%s will see pictures only on transformers: %s.", source, reason)


def _convertible(source: str, kind: str, options: EngineOptions, report: Report) -> Path:
    """The model's folder. Its weights are not downloaded for a conversion that is bound to fail."""
    require_kind(kind)
    text_files = fetch_text_files(source, options, report)
    if not ((held := on_disk(source)) and matching(held.names, (*WEIGHTS, lora.CONFIG))):
        require_convertible(read_json(text_files / CONFIG), report)
    return fetch_model(source, options, report)
