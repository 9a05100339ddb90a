"""Finding a string in text that arrives in pieces."""

from collections.abc import Iterable


class StopMatcher:
    """Passes text through up to the first stop string, holding back what might begin one.

    The first stop is the one that is completed first, so how the text is cut does not matter.
    """

    def __init__(self, stops: Iterable[str]) -> None:
        self._stops = tuple(stop for stop in stops if stop)
        self._held = ""
        self.matched: str | None = None
        self.rest = ""
        """What came after the matched stop."""

    def feed(self, text: str) -> str:
        if self.matched is not None:
            self.rest += text
            return ""
        if not self._stops:
            return text
        text, self._held = self._held + text, ""
        found = [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]
        if found:
            end, start = min(found)
            self.matched, self.rest = text[start:end], text[end:]
            return text[:start]
        safe = min(start_of_partial(text, stop) for stop in self._stops)
        self._held = text[safe:]
        return text[:safe]

    def flush(self) -> str:
        """The text ended, so what was held back was no stop after all."""
        held, self._held = self._held, ""
        return held


def start_of_partial(text: str, stop: str) -> int:
    """Where the longest end of `text` that might grow into `stop` begins."""
    at = max(len(text) - len(stop) + 1, 0)
    while (at := text.find(stop[0], at)) >= 0:
        if stop.startswith(text[at:]):
            return at
        at += 1
    return len(text)
