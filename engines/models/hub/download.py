"""Downloads from the Hugging Face hub, with progress and with errors that name the fix.

Files come one at a time on the caller's thread, and not through `snapshot_download`. Its thread
pool makes Ctrl-C and the interpreter's exit wait for the weights to finish. It also records the
revision first and keeps no order, so a download that broke off can look like a whole model.
"""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, constants, get_hf_file_metadata, hf_hub_url
from tqdm import tqdm

from tokendial.core.errors import ModelError
from tokendial.engines.models.disk import require_room
from tokendial.engines.models.hub import ledger
from tokendial.engines.models.hub.errors import Advice, explained
from tokendial.engines.models.hub.repository import Repository, cache_of
from tokendial.engines.progress import Progress, Report

LISTING_TIMEOUT = 20.0
LARGE_FILE = 20_000_000
SIGN_IN = "run `hf auth login` or set HF_TOKEN"


@dataclass(frozen=True)
class HubRepository(Repository):
    """A repository on the hub. `folder` is where its files arrive."""

    sizes: Mapping[str, int | None]
    report: Report
    parameters: int | None = None
    """How many weights its safetensors files hold, if the hub says."""

    def size_of(self, name: str) -> int:
        """A mirror may list no sizes, and then each is asked for."""
        if (size := self.sizes[name]) is None:
            with _downloading(self.source):
                url = hf_hub_url(self.source, name, revision=self.folder.name)
                size = get_hf_file_metadata(url, timeout=LISTING_TIMEOUT).size
        return size or 0

    def fetch(self, names: Sequence[str]) -> None:
        super().fetch(names)
        wanted = [name for name in names if not (self.folder / name).is_file()]
        total = sum(self.sizes[name] or 0 for name in wanted)
        require_room(cache_of(self.source), total, "HF_HOME")
        done = 0
        for name in wanted:
            with _downloading(self.source), ledger.recording(self.source, self.folder / name):
                HfApi().hf_hub_download(
                    self.source,
                    name,
                    revision=self.folder.name,
                    tqdm_class=self._progress_bar(name, done, total),
                )
            done += self.sizes[name] or 0
        with contextlib.suppress(OSError):  # a cache that was filled beforehand may be read-only
            self._mark_as_current()

    def _progress_bar(self, name: str, before: int, total: int) -> type[Any]:
        """Progress over all files, or file by file from a mirror that lists no sizes."""
        report = self.report

        class Bar(tqdm):  # type: ignore[type-arg]
            def __init__(self, **settings: Any) -> None:
                settings["disable"] = True
                super().__init__(**settings)

            def update(self, n: float | None = 1) -> None:
                self.n += n or 0
                if total:
                    report(Progress("Downloading", min((before + self.n) / total, 1.0)))
                elif self.total and self.total > LARGE_FILE:
                    report(Progress(f"Downloading {name}", min(self.n / self.total, 1.0)))

        report(Progress("Downloading", before / total if total else None))
        return Bar

    def _mark_as_current(self) -> None:
        """Files come from one pinned commit, and for those the hub's client records no branch."""
        branch = cache_of(self.source) / "refs" / "main"
        if not branch.is_file() or branch.read_bytes() != self.folder.name.encode():
            branch.parent.mkdir(parents=True, exist_ok=True)
            branch.write_text(self.folder.name, "ascii")


def open_on_hub(source: str, report: Report) -> HubRepository:
    with _downloading(source):
        info = HfApi().model_info(source, files_metadata=True, timeout=LISTING_TIMEOUT)
    sizes = {file.rfilename: file.size for file in info.siblings or ()}
    folder = cache_of(source) / "snapshots" / str(info.sha)
    parameters = info.safetensors.total if info.safetensors else None
    return HubRepository(source, folder, frozenset(sizes), sizes, report, parameters)


def fetch_into(source: str, snapshot: Path, names: Sequence[str], report: Report) -> None:
    """Add those of these files that the repository has to an earlier download of it."""
    repository = open_on_hub(source, report)
    replace(repository, folder=snapshot).fetch([name for name in names if name in repository.names])


def _downloading(source: str) -> contextlib.AbstractContextManager[None]:
    advice = Advice(
        refused=f"{source} is not a folder here either. Check the spelling. "
        f"If it is private, {SIGN_IN}.",
        gated=f"Ask for access at {constants.ENDPOINT}/{source}, then {SIGN_IN}.",
        unreachable="Check the connection and try again. "
        "For use without a network, run `tokendial pull` beforehand.",
        disk=f"Make {constants.HF_HUB_CACHE} writable and make room there, "
        "or point HF_HOME elsewhere.",
    )
    return explained(f"download {source}", ModelError, advice)
