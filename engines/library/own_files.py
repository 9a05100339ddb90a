"""A model's files that we converted or downloaded, and so may delete."""

import contextlib
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tokendial.core.errors import ModelError
from tokendial.engines.models.gguf import find_gguf, split_source
from tokendial.engines.models.gguf_names import shards_of
from tokendial.engines.models.hub import ledger
from tokendial.engines.models.hub.repository import REPO_ID, local_path
from tokendial.engines.models.inventory import WouldTakeTime, base_of, offline
from tokendial.engines.models.projectors import projector_beside
from tokendial.engines.models.store import folder_for
from tokendial.engines.options import EngineOptions


@dataclass(frozen=True, slots=True)
class OwnFiles:
    repo: str
    made: frozenset[Path]
    downloaded: frozenset[Path]

    @classmethod
    def of(cls, source: str, others: Iterable[str], options: EngineOptions) -> Self:
        """Those of its repository or folder, in any quantisation, that none of `others` needs."""
        repo = split_source(source)[0]
        made, downloaded = _made(repo, options), _downloaded(repo)
        spare = made | downloaded
        for needing in (one for other in others for one in (other, base_of(other)) if one):
            name = split_source(needing)[0]
            if name == repo:
                spare -= _needed_by(needing, options)
            elif path := local_path(name):  # it may name our file, or the folder that holds it
                files = (*map(path.with_name, shards_of(path.name)), *path.glob("*"))
                projector = path.is_file() and projector_beside(path)
                used = {file.resolve() for file in (*files, projector) if file}
                spare = {file for file in spare if file.resolve() not in used}
        return cls(repo, frozenset(made & spare), frozenset(downloaded & spare))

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
        shards = find_gguf(source, options, offline)
        files = {*shards, *filter(None, [projector_beside(shards[0])])}
    made = _made(repo, options)
    if files and not files & made:
        return files
    inputs = made | _downloaded(repo)
    return files | {path for path in inputs if path.suffix.lower() != ".gguf"}
