"""Where a source's files come from: the disk if it has them, and otherwise the hub."""

from collections.abc import Callable
from typing import TypeVar

from tokendial.core.errors import ModelError
from tokendial.engines.models.hub.repository import (
    REPO_ID,
    MissingFiles,
    Repository,
    local_path,
    on_disk,
)
from tokendial.engines.progress import Progress, Report

Picked = TypeVar("Picked")


def pick_from(source: str, pick: Callable[[Repository], Picked], report: Report) -> Picked:
    """Let `pick` choose and fetch files. The network is used only if the cache will not do."""
    if repository := on_disk(source):
        try:
            return pick(repository)
        except MissingFiles:
            if local_path(source):
                raise
    require_hub_name(source)
    report(Progress("Contacting the hub"))
    from tokendial.engines.models.hub.download import open_on_hub  # slow to import

    return pick(open_on_hub(source, report))


def require_hub_name(source: str) -> None:
    name, _, tag = source.rpartition("#")
    if REPO_ID.fullmatch(name) or local_path(name):
        raise ModelError(f"Only llama.cpp takes #{tag}. Write llama.cpp:{source}, or leave it out.")
    if not REPO_ID.fullmatch(source) or source.lower().endswith(".gguf"):
        raise ModelError(
            f"There is no model at {source}. Check the path, or name a hub model as owner/name."
        )
