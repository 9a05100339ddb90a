"""Ends the process promptly when it is asked to, whatever its threads are doing."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
"""Each system has only some of these."""
DEADLINE = 5.0
"""Seconds for a clean exit. A thread in a download or a model's C code cannot be interrupted."""


@contextmanager
def until_signalled() -> Iterator[None]:
    """Ctrl-C or SIGTERM unwinds the block and returns. A second one, or the deadline, exits."""
    numbers = [getattr(signal, name) for name in NAMES if hasattr(signal, name)]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
        numbers.remove(signal.SIGHUP)  # under nohup
    first: float | None = None

    def on_signal(*_: object) -> None:
        nonlocal first
        if first is None:
            first = time.monotonic()
            deadline = threading.Timer(DEADLINE, _exit_now)
            deadline.daemon = True
            deadline.start()
            raise KeyboardInterrupt
        if time.monotonic() - first > 0.5:  # sooner, it is the same one, passed on by a launcher
            _exit_now()

    for number in numbers:
        signal.signal(number, on_signal)
    with suppress(KeyboardInterrupt):
        yield


def sleep_forever() -> None:
    while True:
        time.sleep(3600)  # on Windows, Ctrl-C ends a sleep but not a wait on a lock


def _exit_now() -> None:
    with suppress(OSError, ValueError, RuntimeError):
        sys.stdout.flush()
    os._exit(0)
