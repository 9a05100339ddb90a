"""A model's files that we converted or downloaded, and so may delete."""

import contextlib
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tokendial.core.errors import ModelError
from tokendial.engines.models.gguf import find_gguf, split_source
from tokendial.engines.models.hub import ledger
from tokendial.engines.models.hub.repository import REPO_ID, local_path
from tokendial.engines.models.inventory import WouldTakeTime, base_of, offline
from tokendial.engines.models.store import folder_for
from tokendial.engines.options import EngineOptions


@dataclass(frozen=True, slots=True)
class OwnFiles:
    repo: str
    made: frozenset[Path]
    downloaded: frozenset[Path]

    @classmethod
    def of(cls, source: str, others: Iterable[str], options: EngineOptions) -> Self:
        """Those that none of the `others` needs. A source with no tag stands for every tag."""
        repo, tag = split_source(source)
        made, downloaded = _made(repo, options), _downloaded(repo)
        mine = _needed_by(source, options) if tag else made | downloaded
        for other in others:
            for needing in filter(None, (other, base_of(other))):
                if split_source(needing)[0] == repo:
                    mine = mine - _needed_by(needing, options)
        return cls(repo, frozenset(made & mine), frozenset(downloaded & mine))

    @property
    def size(self) -> int:
        inside = (file for path in self.made for file in path.glob("*"))
        files = (*self.made, *inside, *self.downloaded)
        return sum(file.stat().st_size for file in files if file.is_file())

    def delete(self) -> None:
        try:
            for path in self.made:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            if self.downloaded:
                ledger.delete(self.repo, self.downloaded)
        except OSError as error:
            raise ModelError(f"Cannot delete {error.filename}: {error.strerror}.") from None


def _made(repo: str, options: EngineOptions) -> set[Path]:
    entries = folder_for(repo, options).glob("*")
    return {path for path in entries if path.suffix not in (".lock", ".partial")}


def _downloaded(repo: str) -> set[Path]:
    return ledger.downloaded(repo) if REPO_ID.fullmatch(repo) and not local_path(repo) else set()


def _needed_by(source: str, options: EngineOptions) -> set[Path]:
    """A published GGUF needs only itself. A conversion also needs all that it is made from."""
    repo, files = split_source(source)[0], set()
    with contextlib.suppress(WouldTakeTime, ModelError, OSError):
        files = set(find_gguf(source, options, offline))
    made = _made(repo, options)
    if files and not files & made:
        return files
    inputs = made | _downloaded(repo)
    return files | {path for path in inputs if path.suffix.lower() != ".gguf"}
