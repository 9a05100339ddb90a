"""A source's files, whether they lie in a folder, in the hub's cache or on the hub."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from huggingface_hub import constants

from tokendial.core.errors import ModelError
from tokendial.engines.progress import Progress, Report

Picked = TypeVar("Picked")
REPO_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


class MissingFiles(ModelError):
    """The repository lacks what was asked for. If it is the cache, the hub may still have it."""


@dataclass(frozen=True)
class Repository:
    """A folder on this machine. `names` are relative to it, with forward slashes."""

    source: str
    folder: Path
    names: frozenset[str]

    def fetch(self, names: Sequence[str]) -> None:
        """Make sure that these files are in `folder`."""
        if missing := [name for name in names if name not in self.names]:
            raise MissingFiles(f"{self.source} lacks {missing[0]}. Get the whole model again.")


def pick_from(source: str, pick: Callable[[Repository], Picked], report: Report) -> Picked:
    """Let `pick` choose and fetch files. The network is used only if the cache will not do."""
    if repository := on_disk(source):
        try:
            return pick(repository)
        except MissingFiles:
            if local_path(source):
                raise
    name, _, tag = source.rpartition("#")
    if REPO_ID.fullmatch(name) or local_path(name):
        raise ModelError(f"Only llama.cpp takes #{tag}. Write llama.cpp:{source}, or leave it out.")
    if not REPO_ID.fullmatch(source) or source.lower().endswith(".gguf"):
        raise ModelError(
            f"There is no model at {source}. Check the path, or name a hub model as owner/name."
        )
    report(Progress("Contacting the hub"))
    from tokendial.engines.models.hub.download import open_on_hub

    return pick(open_on_hub(source, report))


def on_disk(source: str) -> Repository | None:
    """A local folder, or as much of a hub repository as has been downloaded."""
    folder = local_path(source) or _snapshot(source)
    if folder is None:
        return None
    if not folder.is_dir():
        raise ModelError(
            f"{source} is a file. Name the model's folder, or a .gguf file for llama.cpp. "
            "A CPM checkpoint needs `tokendial convert` first."
        )
    # Repositories keep each quantisation's GGUF shards in a folder of its own.
    paths = [*folder.glob("*"), *folder.glob("*/*.[gG][gG][uU][fF]")]
    names = frozenset(path.relative_to(folder).as_posix() for path in paths if path.is_file())
    return Repository(source, folder, names)


def local_path(source: str) -> Path | None:
    try:
        path = Path(source).expanduser()
        return path.absolute() if source and path.exists() else None
    except (OSError, RuntimeError):  # a name that is too long, or ~ of no user
        return None


def cache_of(repo_id: str) -> Path:
    """A repository's place in the cache that all Hugging Face libraries share."""
    return Path(constants.HF_HUB_CACHE, "--".join(["models", *repo_id.split("/")]))


def is_snapshot(folder: Path) -> bool:
    return folder.parent.name == "snapshots" and folder.parent.parent.name.startswith("models--")


def _snapshot(source: str) -> Path | None:
    if not REPO_ID.fullmatch(source):
        return None
    try:
        revision = (cache_of(source) / "refs" / "main").read_text("ascii").strip()
    except (OSError, ValueError):
        return None
    folder = cache_of(source) / "snapshots" / revision
    return folder if folder.is_dir() else None
