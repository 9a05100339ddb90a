"""A model's raw text, read as a reply."""

from collections.abc import Iterable

from tokendial.core.events import FinishReason, Token, ToolCallDelta
from tokendial.core.text.cleanup import Strip
from tokendial.core.text.stops import StopMatcher
from tokendial.core.text.thinking import ThinkingSplitter
from tokendial.core.tools.calls import CallReader


class ReplyReader:
    """Cuts text at a stop string and sorts it into reasoning, tool calls and answer.

    Every engine uses one. The `Token`s that it returns hold only text: the engine adds the id and
    the probabilities.
    """

    def __init__(
        self,
        stops: Iterable[str],
        splitter: ThinkingSplitter | None = None,
        calls: CallReader | None = None,
        cleanup: Strip | None = None,
    ) -> None:
        self._stops = StopMatcher(stops)
        self._splitter = splitter
        self._calls = calls
        self._cleanup = cleanup

    @property
    def stop(self) -> str | None:
        """The stop string that ended the reply, once one has."""
        return self._stops.matched

    @property
    def reason(self) -> FinishReason:
        """The finish reason of a reply that ended by itself, within a call or not."""
        calls = self._calls
        return "tool_calls" if calls and calls.count and calls.whole == calls.count else "stop"

    @property
    def in_thought(self) -> bool:
        """Whether the model is thinking, at a place where its thought could be closed."""
        return bool(self._splitter and self._splitter.in_thought)

    def leave_thought(self) -> None:
        """A server turns out to sort its replies itself, so its text begins with the answer."""
        if self.in_thought:
            self._splitter = ThinkingSplitter()

    def feed(self, text: str, *, forced: bool = False) -> Token:
        """Stop strings do not apply to a forced start."""
        return self._sort(text if forced else self._stops.feed(text), last=False)

    def flush(self, *, cut_off: bool = False) -> Token | None:
        """Whatever was still held back when the reply ended."""
        whole = not cut_off and self.stop is None
        token = self._sort(self._stops.flush(), last=True, whole=whole)
        return token if token.text or token.reasoning or token.calls else None

    def _sort(self, text: str, *, last: bool, whole: bool = True) -> Token:
        reasoning = ""
        calls: tuple[ToolCallDelta, ...] = ()
        if self._splitter:
            reasoning, text = self._splitter.feed(text)
            if last:
                more_reasoning, more_text = self._splitter.flush()
                reasoning, text = reasoning + more_reasoning, text + more_text
        if self._calls:
            text, calls = self._calls.feed(text)
            text += self._calls.flush() if last else ""
        if self._cleanup:
            text = self._cleanup.feed(text) + (self._cleanup.flush() if last else "")
        return Token(text, reasoning=reasoning, calls=calls)
