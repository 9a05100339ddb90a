"""Which files in the Hugging Face cache we downloaded. Other programs' are not ours to delete.

The list lies in the repository's own folder there, so it goes when that does.
"""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokendial.engines.models.hub.repository import cache_of

_NAME = "tokendial-downloads.txt"


@contextlib.contextmanager
def recording(repo: str, file: Path) -> Iterator[None]:
    """Around the download of a file that was not there."""
    yield
    with (
        contextlib.suppress(OSError),
        (cache_of(repo) / _NAME).open("a", encoding="utf-8") as ledger,
    ):
        print(file.relative_to(cache_of(repo)).as_posix(), file=ledger)


def downloaded(repo: str) -> set[Path]:
    try:
        lines = (cache_of(repo) / _NAME).read_text("utf-8").splitlines()
    except (OSError, ValueError):
        return set()
    return {file for file in _in_snapshots(repo) if _entry(repo, file) in lines}


def delete(repo: str, files: Iterable[Path]) -> None:
    """A file is a link to a blob, which stays for as long as any other file is the same one."""
    blobs = set()
    for file in files:
        blobs.add(file.resolve())
        file.unlink()
    for blob in blobs - {file.resolve() for file in _in_snapshots(repo)}:
        if blob.is_relative_to(cache_of(repo).resolve()):
            blob.unlink(missing_ok=True)
    left = sorted(_entry(repo, file) for file in downloaded(repo))
    (cache_of(repo) / _NAME).write_text("".join(f"{line}\n" for line in left), "utf-8")


def _in_snapshots(repo: str) -> list[Path]:
    return [file for file in cache_of(repo).glob("snapshots/*/**/*") if file.is_file()]


def _entry(repo: str, file: Path) -> str:
    return file.relative_to(cache_of(repo)).as_posix()
