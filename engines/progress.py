"""How slow work, such as a download, says how far it has come."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Progress:
    """`step` reads like "Downloading". `fraction` is `None` when it cannot be known."""

    step: str
    fraction: float | None = None


Report = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """The `Report` of a caller who is not watching."""
