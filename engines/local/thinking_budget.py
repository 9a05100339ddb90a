"""Closing a thought that has gone on for too long."""

from collections import deque
from collections.abc import Sequence

from tokendial.core.events import Notice


class ThinkingBudget:
    """The closing tokens take the place of draws, one a step, so the scheduler notices nothing."""

    def __init__(self, limit: int | None, closing: Sequence[int]) -> None:
        self.spent = 0
        """Tokens of thinking so far, those of a forced start included."""
        self._limit, self._closing = limit, closing
        self._pending: deque[int] = deque()
        self._told = False

    def enforce(self) -> list[Notice]:
        """Call it wherever the thought could be closed. Returns what the user should be told."""
        if self._limit is None or self.spent < self._limit or self._pending:
            return []
        self._pending.extend(self._closing)
        told, self._told = self._told, True
        text = f"The model's thinking was cut off at its budget of {self._limit} tokens."
        return [] if told else [Notice("thinking_budget", text, self._limit)]

    def next_token(self) -> int | None:
        """The token that the reply must go on with, if any."""
        return self._pending.popleft() if self._pending else None
