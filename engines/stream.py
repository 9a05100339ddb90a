"""The queue between an engine and whoever reads its reply."""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections.abc import AsyncGenerator, Callable, Generator
from dataclasses import replace
from typing import Self, TypeVarTuple

from tokendial.core.errors import GenerationTimeout, TokendialError
from tokendial.core.events import Event, Finish, Timings, Token
from tokendial.core.reply import Reply

log = logging.getLogger(__name__)
Outcome = Finish | TokendialError
Arguments = TypeVarTuple("Arguments")
MOST_STRETCH = 2.5
"""How many times longer a reader's interval gets when many are reading."""
_paced: set["Stream"] = set()


class Stream:
    """The events of one request, for one reader. Read it with `for` or `async for`.

    The engine never waits for the reader. Leaving a `for` loop or a `with` block cancels the
    request, and so does `cancel()`, from any thread. Around `async for`, use `with`: Python
    closes an abandoned asynchronous iterator only when it gets round to it.
    """

    def __init__(self, timeout: float | None = None) -> None:
        self._changed = threading.Condition()
        self._events: list[Event] = []
        self._outcome: Outcome | None = None
        self._cancelled = False
        self._on_cancel: list[Callable[[], object]] = []
        self._on_end: list[Callable[[Outcome], object]] = []
        self._wake: Callable[[], object] | None = None
        self._wake_at_end: Callable[[], object] | None = None
        self._submitted = time.perf_counter()
        self._first_token: float | None = None
        self._timer: threading.Timer | None = None
        if timeout is not None:
            error = GenerationTimeout(f"The reply did not finish within {timeout:g} seconds.")
            self._timer = threading.Timer(timeout, self.fail, [error])
            self._timer.daemon = True
            self._timer.start()

    # The reader's side

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()

    def __iter__(self) -> Generator[Event, None, None]:
        with self:
            for batch in self.batches():
                yield from batch

    async def __aiter__(self) -> AsyncGenerator[Event, None]:
        with self:
            async for batch in self.abatches():
                for event in batch:
                    yield event

    def batches(self, interval: float = 0.0) -> Generator[list[Event], None, None]:
        """Whatever has arrived, at most once an `interval`. The first token is never held back."""
        with self:
            while True:
                with self._changed:
                    self._changed.wait_for(self._has_news)
                    batch = self._take()
                if not batch:
                    return
                pause = interval if self._has_token(batch) else 0
                yield batch
                if pause:
                    with self._changed:
                        self._changed.wait_for(lambda: self.ended, pause)

    async def abatches(self, interval: float = 0.0) -> AsyncGenerator[list[Event], None]:
        """`batches`, for an event loop.

        Each wake-up takes a core from the model. So readers with an `interval` share a beat, and
        the more they are, the slower it gets.
        """
        with self, self._among_paced(interval):
            while True:
                await self._news()
                with self._changed:
                    batch = self._take()
                if not batch:
                    return
                pause = interval if self._has_token(batch) else 0
                yield batch
                if pause:
                    await self._rest(pause)

    def reply(self) -> Reply:
        """Wait for the whole reply."""
        reply = Reply()
        for event in self:
            reply.add(event)
        return reply

    async def areply(self) -> Reply:
        reply = Reply()
        with self:
            async for event in self:
                reply.add(event)
        return reply

    def cancel(self) -> None:
        """Stop generating. The reader still gets what was made, then a `cancelled` finish."""
        with self._changed:
            if self.ended:
                return
        self._stop_engine()

    @property
    def ended(self) -> bool:
        """Whether the engine is done with it. Events may still be unread."""
        return self._outcome is not None

    # The engine's side

    @property
    def cancelled(self) -> bool:
        return self._cancelled

    def put(self, event: Event) -> None:
        """Add an event. A `Finish` gets its timings here. After the end, events are dropped."""
        with self._changed:
            if self.ended:
                return
            if isinstance(event, Finish):
                self._events.append(finish := replace(event, timings=self._timings(event)))
                self._end(finish)
                return
            if self._first_token is None and self._has_token([event]):
                self._first_token = time.perf_counter() - self._submitted
            self._events.append(event)
            if len(self._events) == 1:  # otherwise the reader has been told already
                self._notify()

    def fail(self, error: TokendialError) -> None:
        """End the stream: the reader gets the events so far, then this error."""
        with self._changed:
            if self.ended:
                return
            self._end(error)
        self._stop_engine()

    def on_cancel(self, callback: Callable[[], object]) -> None:
        """Call back, once, when the work should stop. The engine then puts a `Finish`."""
        with self._changed:
            if not self._cancelled:
                self._on_cancel.append(callback)
                return
        _call_back(callback)

    def on_end(self, callback: Callable[[Outcome], object]) -> None:
        """Call back, once and before the reader learns of it, with how the stream ended."""
        with self._changed:
            if self._outcome is None:
                self._on_end.append(callback)
            else:
                _call_back(callback, self._outcome)

    def _stop_engine(self) -> None:
        with self._changed:
            self._cancelled = True
            callbacks, self._on_cancel = self._on_cancel, []
        for callback in callbacks:
            _call_back(callback)

    def _end(self, outcome: Outcome) -> None:
        if self._timer:
            self._timer.cancel()
        while self._on_end:
            _call_back(self._on_end.pop(0), outcome)
        self._outcome = outcome
        self._wake = self._wake or self._wake_at_end
        self._notify()

    def _timings(self, finish: Finish) -> Timings:
        total = time.perf_counter() - self._submitted
        later_tokens = finish.usage.completion_tokens - 1
        speed = None
        if self._first_token is not None and later_tokens > 0 and total > self._first_token:
            speed = later_tokens / (total - self._first_token)
        return Timings(first_token=self._first_token, total=total, tokens_per_second=speed)

    def _notify(self) -> None:
        self._changed.notify_all()
        if wake := self._wake:
            self._wake = None
            with contextlib.suppress(RuntimeError):  # the reader's event loop has closed
                wake()

    async def _news(self) -> None:
        with self._changed:
            if self._has_news():
                return
            loop, arrived = asyncio.get_running_loop(), asyncio.Event()
            self._wake = lambda: loop.call_soon_threadsafe(arrived.set)
        await arrived.wait()

    @contextlib.contextmanager
    def _among_paced(self, interval: float) -> Generator[None, None, None]:
        if interval:
            _paced.add(self)
        try:
            yield
        finally:
            _paced.discard(self)

    async def _rest(self, interval: float) -> None:
        """Sleep until a beat, unless the stream ends first: its last tokens are not held back."""
        loop, rested = asyncio.get_running_loop(), asyncio.Event()
        with self._changed:
            if self.ended:
                return
            self._wake_at_end = lambda: loop.call_soon_threadsafe(rested.set)
        beat = interval * min(math.sqrt(len(_paced) or 1), MOST_STRETCH)
        alarm = loop.call_at(round(loop.time() / beat + 1) * beat, rested.set)
        try:
            await rested.wait()
        finally:
            alarm.cancel()

    def _has_news(self) -> bool:
        return bool(self._events) or self.ended

    def _take(self) -> list[Event]:
        batch, self._events = self._events, []
        if not batch and isinstance(self._outcome, TokendialError):
            raise self._outcome
        return batch

    @staticmethod
    def _has_token(batch: list[Event]) -> bool:
        return isinstance(batch[-1], Token) and not batch[-1].forced


def deliver(output: Event | TokendialError, stream: Stream) -> None:
    if isinstance(output, TokendialError):
        stream.fail(output)
    else:
        stream.put(output)


async def submit(start: Callable[[*Arguments], Stream], *arguments: *Arguments) -> Stream:
    """Run a blocking `start` in a thread. If the caller gives up meanwhile, so does the stream."""
    pending = asyncio.ensure_future(asyncio.to_thread(start, *arguments))
    try:
        return await asyncio.shield(pending)
    except asyncio.CancelledError:
        pending.add_done_callback(_abandon)
        raise


def _call_back(callback: Callable[[*Arguments], object], *arguments: *Arguments) -> None:
    """A callback may run on the engine's thread, where its error would end other replies."""
    try:
        callback(*arguments)
    except Exception:
        log.exception("A stream's callback failed")


def _abandon(submitted: asyncio.Future[Stream]) -> None:
    if not submitted.cancelled() and submitted.exception() is None:
        submitted.result().cancel()
