"""Running each request as a task on an event loop, where it can be cancelled while it waits."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from tokendial.core.errors import EngineUnavailable, GenerationError, TokendialError
from tokendial.engines.base import UNLOADED
from tokendial.engines.remote.writer import TextWriter

log = logging.getLogger(__name__)
T = TypeVar("T")
Work = Callable[[], Coroutine[Any, Any, None]]


class Relay:
    """Sees to it that every stream ends, however its task does. Safe from any thread."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._running: dict[asyncio.Task[None], TextWriter] = {}
        self._lock = threading.Lock()
        self.closed = False

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Run something on the loop, and wait for it."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def start(self, writer: TextWriter, work: Work) -> None:
        with self._lock:
            if self.closed:
                raise EngineUnavailable(UNLOADED)
            self._loop.call_soon_threadsafe(self._begin, writer, work)

    def close(self) -> bool:
        """Fail the streams that are running. Returns whether this call was the first."""
        with self._lock:
            first, self.closed = not self.closed, True
        if first:
            self.call(self._fail_all())
        return first

    def _begin(self, writer: TextWriter, work: Work) -> None:
        task = self._loop.create_task(work())
        self._running[task] = writer
        task.add_done_callback(self._end)

        def cancel() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(task.cancel)

        writer.stream.on_cancel(cancel)

    def _end(self, task: asyncio.Task[None]) -> None:
        writer = self._running.pop(task)
        error = None if task.cancelled() else task.exception()
        if writer.stream.ended:
            return
        if writer.stream.cancelled:
            writer.finish("cancelled")
        elif isinstance(error, TokendialError):
            writer.stream.fail(error)
        elif error is None:
            writer.stream.fail(GenerationError("The engine broke the reply off before its end."))
        else:
            log.error("A request failed", exc_info=error)
            writer.stream.fail(GenerationError(f"The engine failed: {error}"))

    async def _fail_all(self) -> None:
        for writer in self._running.values():
            writer.stream.fail(EngineUnavailable(UNLOADED))
        await asyncio.gather(*self._running, return_exceptions=True)
