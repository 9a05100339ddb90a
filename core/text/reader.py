"""A model's raw text, read as a reply."""

from collections.abc import Iterable

from tokendial.core.events import FinishReason, Token
from tokendial.core.text.stops import StopMatcher
from tokendial.core.text.thinking import ThinkingSplitter


class ReplyReader:
    """Cuts text at a stop string and sorts it into reasoning and answer. Every engine uses one.

    The `Token`s that it returns hold only text: the engine adds the id and the probabilities.
    """

    def __init__(self, stops: Iterable[str], splitter: ThinkingSplitter | None = None) -> None:
        self._stops = StopMatcher(stops)
        self._splitter = splitter

    @property
    def stop(self) -> str | None:
        """The stop string that ended the reply, once one has."""
        return self._stops.matched

    @property
    def thinking(self) -> bool:
        return self._splitter is not None and self._splitter.thinking

    @property
    def reason(self) -> FinishReason:
        """The finish reason of a reply that ended by itself."""
        return "stop"

    def feed(self, text: str, *, forced: bool = False) -> Token:
        """Stop strings do not apply to a forced start."""
        return self._sort(text if forced else self._stops.feed(text))

    def flush(self) -> Token | None:
        """Whatever was still held back when the reply ended."""
        last = self._sort(self._stops.flush())
        reasoning, text = self._splitter.flush() if self._splitter else ("", "")
        token = Token(last.text + text, reasoning=last.reasoning + reasoning)
        return token if token.text or token.reasoning else None

    def _sort(self, text: str) -> Token:
        reasoning, text = self._splitter.feed(text) if self._splitter else ("", text)
        return Token(text, reasoning=reasoning)
