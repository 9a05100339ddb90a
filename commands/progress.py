"""Shows slow work on standard error: a bar in a terminal, and a line now and then in a log."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from tokendial.engines.progress import Progress, Report


@contextmanager
def terminal_progress() -> Iterator[Report]:
    """A `Report` that any thread may call. Nothing is drawn before its first call."""
    console = Console(stderr=True)
    if not console.is_terminal or console.is_dumb_terminal:
        yield _Log(console)
        return
    bar = _Bar(console)
    try:
        yield bar
    finally:
        bar.close()


class _Log:
    """One line for each step, and for each tenth of it."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._last: tuple[str, int | None] | None = None

    def __call__(self, progress: Progress) -> None:
        tenth = None if progress.fraction is None else int(progress.fraction * 10)
        if self._last != (progress.step, tenth):
            self._last = progress.step, tenth
            share = "" if progress.fraction is None else f" {progress.fraction:.0%}"
            self._console.out(progress.step + share, highlight=False)


class _Bar:
    def __init__(self, console: Console) -> None:
        self._display = bars.Progress(
            bars.TextColumn("{task.description}", markup=False),
            bars.BarColumn(),
            bars.TaskProgressColumn(),
            bars.TimeElapsedColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._shown: tuple[str, bool] | None = None
        self._lock = threading.Lock()

    def __call__(self, progress: Progress) -> None:
        measured = progress.fraction is not None
        with self._lock:
            if self._shown != (progress.step, measured):
                self._shown = progress.step, measured
                for task in self._display.task_ids:
                    self._display.remove_task(task)
                self._display.add_task(progress.step, total=1 if measured else None)
                self._display.start()
            self._display.update(self._display.task_ids[0], completed=progress.fraction)

    def close(self) -> None:
        with self._lock:
            self._display.stop()
