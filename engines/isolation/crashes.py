"""Why a model's process died, and how long to wait before it is started again."""

import math
import signal
import time

from tokendial.core.errors import EngineUnavailable
from tokendial.engines.process.child import Child

HEALTHY_RUN = 30
"""Seconds that a process must last for earlier crashes to be forgotten."""
LONGEST_WAIT = 30
_CAUSES = {
    "SIGKILL": "The model's process was killed, as happens when memory runs out.",
    "SIGBUS": "The model's process crashed, as happens when its file is overwritten while in use.",
    "SIGILL": "The model's process crashed, as happens with a build for another CPU.",
    "SIGSEGV": "The model's process crashed with a segmentation fault.",
}


class Crashed(EngineUnavailable):
    """The model's process has died. It is started again in `retry_after` seconds at the soonest."""

    def __init__(self, message: str, retry_after: int = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def cause_of(child: Child) -> str:
    """Call it once the child has ended. Only one that gave up by itself has said why."""
    child.last_words()  # for the log
    if (status := child.status) is None:  # its supervisor was killed too
        return _CAUSES["SIGKILL"]
    name = signal.Signals(-status).name if -status in set(signal.Signals) else ""
    if name in ("", "SIGABRT") and (said := child.last_line.rstrip(".")):
        return f"The model's process aborted: {said}."
    return _CAUSES.get(name, f"The model's process ended ({name or status}).")


class Backoff:
    """The first crash costs no wait. Each that follows soon doubles it, from two seconds."""

    def __init__(self) -> None:
        self.clock = time.monotonic
        self.has_run = False
        self._crashes = 0
        self._cause = ""
        self._up_since = math.inf
        self._until = -math.inf

    def started(self) -> None:
        self.has_run, self._up_since = True, self.clock()

    def crashed(self, cause: str) -> None:
        now = self.clock()
        earlier = self._crashes if now - self._up_since < HEALTHY_RUN else 0
        self._until = now + (min(2**earlier, LONGEST_WAIT) if earlier else 0)
        self._crashes, self._cause, self._up_since = earlier + 1, cause, math.inf

    def refusal(self) -> Crashed | None:
        """Why the model is not to be started yet."""
        if (now := self.clock()) >= self._until:
            return None
        left = math.ceil(self._until - now)
        wait = f"It has ended {self._crashes} times in a row. Try again in {left} s."
        return Crashed(f"{self._cause} {wait}", left)
