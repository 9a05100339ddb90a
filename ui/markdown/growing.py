"""Renders a reply while it is being written, at a cost that does not grow with its length."""

import re
from typing import TypedDict

from tokendial.ui.markdown.blocks import split

LONG_BLOCK = 2000
"""Past this many characters, a block is redrawn only each time it has grown by a tenth."""
_LINE_END = re.compile(r"\r\n?")


class Patch(TypedDict, total=False):
    """Either `blocks` to put after the first `keep`, or plain text to `append` to the last."""

    keep: int
    blocks: list[str]
    append: str


class GrowingText:
    """Remembers only the block that is still open."""

    def __init__(self, opening: str = "") -> None:
        self._closed = 0
        self._open = opening
        self._drawn = 0

    def add(self, text: str) -> Patch:
        self._open += (text := _LINE_END.sub("\n", text))
        if self._drawn > LONG_BLOCK and len(self._open) < self._drawn * 1.1:
            # A line break at the very end of what was drawn does not show.
            undrawn = self._open[self._drawn :]
            broken = undrawn == text and self._open[self._drawn - 1] == "\n"
            return {"append": "\n" * broken + text}
        blocks, lines = split(self._open), self._open.split("\n")
        patch: Patch = {"keep": self._closed, "blocks": [block.html for block in blocks]}
        # Until its first line is whole, a block may yet join the one before: "2" becomes "2.".
        begun = [block for block in blocks if block.line < len(lines) - 1]
        if len(begun) > 1:
            self._closed += len(begun) - 1
            self._open = "\n".join(lines[begun[-1].line :])
        self._drawn = len(self._open)
        return patch
