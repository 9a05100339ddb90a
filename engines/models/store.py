"""Where converted and merged models are kept. Each is built once, and never seen half done."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from tokendial.core.errors import ModelError
from tokendial.engines.models.disk import cannot_write
from tokendial.engines.models.hub.repository import is_snapshot, local_path
from tokendial.engines.options import EngineOptions
from tokendial.engines.progress import Progress, Report

RECIPE = 3
"""Raise this when conversion or merging would write different files, so that they are rebuilt."""
MODEL_FILES = {".json", ".jinja", ".model", ".safetensors", ".bin"}


def place_for(source: str, variant: str, inputs: list[Path], options: EngineOptions) -> Path:
    """The path of a `variant`, such as `q8_0.gguf`, built from the `inputs` as they now are."""
    version = _digest([RECIPE, *map(_version_of, inputs)])
    return folder_for(source, options) / f"{version}-{variant}"


def folder_for(source: str, options: EngineOptions) -> Path:
    """It holds all that was made from one source, and nothing else."""
    origin = local_path(source)
    identity = str(origin.resolve()) if origin else source
    name = re.sub(r"[^\w.-]", "_", Path(identity).name)[:48]
    return options.data_dir.expanduser() / "models" / f"{name}-{_digest(identity)}"


def build_once(target: Path, build: Callable[[Path], object], step: str, report: Report) -> Path:
    """Unless `target` exists, have `build` write it, while other processes that want it wait."""
    if target.exists():
        return target
    report(Progress(step))
    from filelock import FileLock

    variant = target.name.partition("-")[2]
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f"{variant}.lock")):
            if not target.exists():
                with drafting(target, target.with_name(f"{variant}.partial")) as draft:
                    build(draft)
                for outdated in set(target.parent.glob(f"*-{variant}")) - {target}:
                    _remove(outdated)
    except OSError as error:
        if isinstance(error, PermissionError) and Path(str(error.filename)).suffix in MODEL_FILES:
            raise ModelError(f"Cannot read {error.filename}. Check its permissions.") from error
        raise cannot_write(target.parent, error, "--data-dir") from error
    return target


@contextlib.contextmanager
def drafting(target: Path, workshop: Path) -> Iterator[Path]:
    """A path in `workshop` that becomes `target` if the block succeeds. Nothing else is left."""
    _remove(workshop)  # what a killed process left behind
    workshop.mkdir()
    try:
        draft = workshop / "draft"
        yield draft
        _flush(draft)
        draft.replace(target)
    finally:
        _remove(workshop)


def _version_of(folder: Path) -> object:
    if is_snapshot(folder):  # named for its commit, which survives copying the cache
        return folder.name
    files = [path for path in folder.iterdir() if path.suffix in MODEL_FILES and path.is_file()]
    return sorted((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:10]


def _flush(path: Path) -> None:
    """Without this, a power cut can leave the new name on a file with no content."""
    for file in path.iterdir() if path.is_dir() else [path]:
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):  # Windows keeps a file that another app has open
            path.unlink()
