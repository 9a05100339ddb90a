"""Telling a model's thinking from its answer."""

from tokendial.core.text.stops import StopMatcher

OPEN, CLOSE = "<think>", "</think>"


class ThinkingSplitter:
    """A reply thinks if it begins with `<think>`, or if its prompt ended with one."""

    def __init__(self, *, opened: bool = False) -> None:
        self._thinking = opened
        self._undecided = True
        self._opening = ""
        self._close = StopMatcher([CLOSE])
        self._trim = opened

    def feed(self, text: str) -> tuple[str, str]:
        """The new reasoning and the new answer in `text`."""
        if self._undecided:
            text = self._opening = self._opening + text
            start = text.lstrip()
            if OPEN.startswith(start) and start != OPEN:
                return "", ""
            self._undecided, self._opening = False, ""
            if start.startswith(OPEN):
                text, self._thinking, self._trim = start.removeprefix(OPEN), True, True
        if not self._thinking:
            return "", self._trimmed(text)
        reasoning = self._trimmed(self._close.feed(text))
        if self._close.matched is None:
            return reasoning, ""
        self._thinking, self._trim = False, True
        return reasoning, self._trimmed(self._close.rest)

    def flush(self) -> tuple[str, str]:
        held, self._opening = self._trimmed(self._opening + self._close.flush()), ""
        return (held, "") if self._thinking else ("", held)

    def _trimmed(self, text: str) -> str:
        """Without the blank lines that follow either tag."""
        if self._trim:
            text = text.lstrip()
            self._trim = not text
        return text
