"""Conversations in time slices, where either side may speak at any moment. No I/O and no clock.

At each tick the caller passes what the user typed since the last one. No text is an idle slice.
"""

import unicodedata
from collections import deque
from collections.abc import Collection, Iterable
from typing import Literal

from tokendial.core.events import Token
from tokendial.core.messages import Message

SLICE_TOKENS = 15
IDLE = "<idle>"
"""How silence is written, on the wire and to a duplex-trained model."""

Move = Literal["listen", "answer", "speak", "wait"]
"""What the caller does after a slice.

- `listen`: cancel any reply. `messages` may be prefilled.
- `answer`: start a reply to `messages`, and pass on its first part.
- `speak`: pass on the reply's next part.
- `wait`: nothing.
"""


class TurnTaking:
    """Duplex manners for an ordinary chat model: listen, answer after a pause, give way."""

    def __init__(self, history: Iterable[Message] = ()) -> None:
        self.messages = list(history)
        """The conversation. Of a reply it holds only what `say` was told."""
        self._state: Literal["listening", "speaking", "waiting"] = "waiting"

    def hear(self, text: str) -> Move:
        """Take one slice. Slices of one turn are joined as they are, so keep their spaces."""
        if text.strip() or (text and self._state == "listening"):
            self._extend("user", text)
            self._state = "listening"
            return "listen"
        if self._state == "listening":
            self._state = "speaking"
            return "answer"
        return "speak" if self._state == "speaking" else "wait"

    def say(self, text: str) -> None:
        """Record a part of the reply that has reached the user. Too late, it is ignored."""
        if text and self._state == "speaking":
            self._extend("assistant", text)

    def finish(self) -> None:
        """The reply has been said to its end."""
        if self._state == "speaking":
            self._state = "waiting"

    def retract(self) -> None:
        """Forget the user's unanswered turn, because it cannot be answered."""
        if self.unanswered:
            self.messages.pop()
        self._state = "waiting"

    @property
    def unanswered(self) -> str:
        """What the user has typed since the model last spoke."""
        last = self.messages[-1] if self.messages else None
        return last.content if last and last.role == "user" else ""

    def _extend(self, role: Literal["user", "assistant"], text: str) -> None:
        if self.messages and self.messages[-1].role == role:
            text = self.messages.pop().content + text
        self.messages.append(Message(role, text))


class TrainedTurns:
    """The history of a model that was trained to take its own turns (arXiv 2406.15718)."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._dormant = True

    def hear(self, text: str) -> list[Message] | None:
        """The prompt for this slice, or `None` when both sides have fallen silent."""
        if not text and self._dormant:
            return None
        return [*self.messages, Message("user", text or IDLE)]

    def record(self, heard: str, said: str) -> None:
        """Add a step that the model has answered. One where nobody spoke is dropped."""
        self._dormant = not (heard or said)
        if not self._dormant:
            self.messages += Message("user", heard or IDLE), Message("assistant", said or IDLE)


class Slicer:
    """Cuts a reply into slices of whole characters, none of which reads as a reserved string."""

    def __init__(self, reserved: Collection[str] = ()) -> None:
        self._reserved = reserved
        self._parts: deque[tuple[str, int]] = deque()
        self._unshown = 0  # tokens whose text is still held back
        self._waiting = 0

    def __bool__(self) -> bool:
        return bool(self._parts)

    @property
    def full(self) -> bool:
        """Whether a whole slice is ready."""
        return self._waiting >= SLICE_TOKENS

    def add(self, token: Token) -> None:
        self._unshown = 0 if token.reasoning and not token.text else self._unshown + 1
        if token.text:
            self._parts.append((token.text, self._unshown))
            self._waiting += self._unshown
            self._unshown = 0

    def take(self) -> str:
        """The next slice: as much as is ready, up to `SLICE_TOKENS`."""
        text, size = "", 0
        while self._parts and (not text or size + self._parts[0][1] <= SLICE_TOKENS):
            part, tokens = self._parts.popleft()
            text, size = text + part, size + tokens
        if text.strip() in self._reserved:
            cut = len(text) - len(text.lstrip()) + 1
            self._parts.appendleft((text[cut:], size))
            return text[:cut]
        self._waiting -= size
        return text


def gap_between(before: str, after: str) -> str:
    """The space that a client probably typed between two slices that arrived stripped."""
    if not before or not after or after[0] in ",.;:!?)]}%":
        return ""
    unspaced = any(unicodedata.east_asian_width(c) in "WF" for c in (before[-1], after[0]))
    return "" if unspaced else " "
