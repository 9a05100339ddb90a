"""A program that runs for as long as we do, and no longer."""

import contextlib
import logging
import os
import re
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

log = logging.getLogger(__name__)
SUPERVISOR = Path(__file__).with_name("supervisor.py")
LAST_LINES, LONGEST_LINE = 4, 300
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_STATUS = re.compile(r"Exit status (-?\d+)\.$")  # as the supervisor tells it


class Child:
    """Its output goes to the debug log, and the end of it is kept to explain a death."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        secret: str = "",
        environment: Mapping[str, str] | None = None,
        on_line: Callable[[str], object] | None = None,
    ) -> None:
        self.status: int | None = None
        """How it exited, once that is known. A negative status is a signal's number."""
        self._secret, self._on_line = secret, on_line
        self._tail: deque[str] = deque(maxlen=60)
        self._supervisor = subprocess.Popen(
            [sys.executable, "-P", str(SUPERVISOR), *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ
            | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", **(environment or {})},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # Ctrl-C is for the app, which then stops this in good order
        )
        self._reader = threading.Thread(target=self._read, name="tokendial-child", daemon=True)
        self._reader.start()

    def has_ended(self, within: float | None = 0) -> bool:
        if self._supervisor.returncode is None:
            try:
                self._supervisor.wait(within)
            except subprocess.TimeoutExpired:
                return False
            if sys.platform != "win32":  # a supervisor that was killed has left its group behind
                with contextlib.suppress(OSError):
                    os.killpg(self._supervisor.pid, signal.SIGKILL)
        return True

    def last_words(self) -> str:
        """Call once it has ended. The whole of the kept output goes to the log."""
        self._reader.join(1)
        lines = list(self._tail)
        log.error("The child process ended. Its last output:\n%s", "\n".join(lines))
        return "\n".join(line[:LONGEST_LINE] for line in lines[-LAST_LINES:])

    @property
    def last_line(self) -> str:
        """What the program itself said last."""
        said = (_STATUS.sub("", line).strip() for line in reversed(self._tail))
        return next(filter(None, said), "")[:LONGEST_LINE]

    def stop(self) -> None:
        """Returns once it and all that it started have ended."""
        if self._supervisor.stdin and not self._supervisor.stdin.closed:
            self._supervisor.stdin.close()
            if sys.platform != "win32" and not self.has_ended():
                self._supervisor.terminate()  # a fork of ours may hold the pipe open
        self.has_ended(within=None)
        self._reader.join(1)

    def _read(self) -> None:
        assert self._supervisor.stdout
        with self._supervisor.stdout as output:
            for line in output:
                line = line.replace(self._secret, "***") if self._secret else line
                if line := _COLOUR.sub("", line).rstrip():
                    log.debug("%s", line)
                    self._tail.append(line)
                    if status := _STATUS.search(line):
                        self.status = int(status[1])
                    if self._on_line:
                        self._on_line(line)
