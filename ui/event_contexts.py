"""Lends a run the context of a recent Gradio event of its visitor.

ZeroGPU reads whose quota to charge from that context. The token in it expires, and without one the
Space's own quota is spent. So each GPU call takes an event of its own.
"""

import contextlib
import queue
import time
from collections.abc import Callable
from contextvars import Context, copy_context

from tokendial.core.errors import GenerationError

FRESH_SECONDS, WAIT_SECONDS, MOST = 10, 30, 8


class EventContexts:
    def __init__(self, ask: Callable[[], object]) -> None:
        """Starts with the current event. `ask` tells the following tabs to send another."""
        self._ask = ask
        self._given: queue.Queue[tuple[float, Context]] = queue.Queue(MOST)
        self.give()

    def give(self) -> None:
        """Call it in an event."""
        with contextlib.suppress(queue.Full):
            self._given.put_nowait((time.monotonic(), copy_context()))

    def take(self) -> Context:
        """Waits, so call it in a thread."""
        with contextlib.suppress(queue.Empty):
            while True:
                given, context = self._given.get_nowait()
                if time.monotonic() - given < FRESH_SECONDS:
                    return context
        self._ask()
        try:
            return self._given.get(timeout=WAIT_SECONDS)[1]
        except queue.Empty:
            raise GenerationError("No tab was open to ask for more GPU time.") from None
