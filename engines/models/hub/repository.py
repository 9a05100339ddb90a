"""A source's files, whether they lie in a folder, in the hub's cache or on the hub."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants

from tokendial.core.errors import ModelError
from tokendial.engines.models.layout import TOOL_TEMPLATE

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

    def size_of(self, name: str) -> int:
        return (self.folder / name).stat().st_size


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
    paths = [*folder.glob("*"), *folder.glob("*/*.[gG][gG][uU][fF]"), folder / TOOL_TEMPLATE]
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
