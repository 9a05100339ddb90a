"""Downloads from the Hugging Face hub, with progress and with errors that name the fix."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from huggingface_hub import HfApi, constants, errors
from tqdm import tqdm

from tokendial.core.errors import ModelError
from tokendial.engines.models.disk import cannot_write, require_room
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

    def fetch(self, names: Sequence[str]) -> None:
        super().fetch(names)
        wanted = [name for name in names if not (self.folder / name).is_file()]
        total = sum(self.sizes[name] or 0 for name in wanted)
        require_room(cache_of(self.source), total, "HF_HOME")
        done = 0
        for name in wanted:
            with _explained(self.source):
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
    with _explained(source):
        info = HfApi().model_info(source, files_metadata=True, timeout=LISTING_TIMEOUT)
    sizes = {file.rfilename: file.size for file in info.siblings or ()}
    folder = cache_of(source) / "snapshots" / str(info.sha)
    return HubRepository(source, folder, frozenset(sizes), sizes, report)


@contextlib.contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _explain(source, error) from error


def _explain(source: str, error: BaseException) -> ModelError:
    if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.GatedRepoError):
        return ModelError(
            f"{source} is gated. Ask for access at {constants.ENDPOINT}/{source}, then {SIGN_IN}."
        )
    if isinstance(error, errors.HFValidationError) or status in (401, 403, 404):
        return ModelError(
            f"{source} is not a folder here, and the hub offers no model of that name. "
            f"Check the spelling. If it is private, {SIGN_IN}."
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        return ModelError(f"{source} is not downloaded, and HF_HUB_OFFLINE is set. Unset it once.")
    if status:
        return ModelError(f"The hub answered {status} for {source}. Try again in a while.")
    if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
        return cannot_write(cache_of(source), error, "HF_HOME")
    cause = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
    return ModelError(
        f"{source} could not be downloaded ({cause}). Check the connection and try again. "
        "For use without a network, run `tokendial pull` beforehand."
    )
