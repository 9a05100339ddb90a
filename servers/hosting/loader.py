"""Loads the default model while the servers already answer."""

import logging
import threading
from collections.abc import Callable

from tokendial.core.errors import TokendialError
from tokendial.engines.catalog import Catalog
from tokendial.engines.progress import Progress, Report, silent

log = logging.getLogger(__name__)


class Loader:
    """If the model fails to load, it says so once, and the app carries on."""

    def __init__(
        self,
        catalog: Catalog,
        report: Report = silent,
        warm_up: Callable[[Report], None] | None = None,
    ) -> None:
        self._catalog = catalog
        self._report = report
        self._warm_up = warm_up
        self._error: TokendialError | None = None
        self._begun, self._abandoned = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="tokendial-load", daemon=True)

    def start(self) -> None:
        """Return once the catalog shows that it has begun, so /health is never right too early."""
        self._thread.start()
        self._begun.wait()

    def wait(self) -> None:
        """Wait for the end, and raise its error if there was one."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # on Windows, Ctrl-C does not interrupt a join
        if self._error:
            raise self._error

    def abandon(self) -> None:
        """The app is closing, so a failure from here on is no news."""
        self._abandoned.set()

    def _note(self, progress: Progress) -> None:
        self._begun.set()
        if not self._abandoned.is_set():
            self._report(progress)

    def _run(self) -> None:
        try:
            while (listing := self._catalog.listing()).state == "building":
                self._note(Progress(listing.detail))
                if self._abandoned.wait(1):
                    return
            self._catalog.load(None, self._note)
            if self._warm_up:
                self._warm_up(self._note)
        except TokendialError as error:
            self._error = error
            if not self._abandoned.is_set():
                log.error("%s is not ready. %s", self._catalog.default, error)
        finally:
            self._begun.set()
        if self._catalog.embeddings and not self._abandoned.is_set():
            self._catalog.embeddings.preload()
