"""Telling a model's thinking from its answer."""

from dataclasses import dataclass
from typing import Literal

from tokendial.core.text.cursor import Cursor, Reading
from tokendial.core.text.markup import GAP, Markup, markers_in, pattern, spellings, usual

Stage = Literal["start", "thinking", "thought", "answering"]
"""Where a prompt leaves the reply: free to think, within a thought, past it, or in its answer."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ThinkingStyle:
    """A reply is a thought from `open` to `close`, if it has one, and then its answer."""

    open: str
    close: str
    answer_open: Markup = ""
    """Where the answer has marks of its own. With "" first, it usually has none."""
    answer_close: str = ""
    filler: Markup = ""
    """Markup outside those parts that says nothing."""

    @property
    def markers(self) -> frozenset[str]:
        parts = self.open, self.close, self.answer_open, self.answer_close, self.filler
        return markers_in(parts)

    def stage_after(self, prompt: str) -> Stage:
        ending = prompt[-128:].rstrip()
        marks: dict[Stage, Markup] = {
            "thinking": self.open,
            "answering": self.answer_open,
            # Where answers are marked, the close of a thought is that of any message.
            "thought": "" if usual(self.answer_open) else self.close,
        }
        for stage, markup in marks.items():
            if any(text and ending.endswith(text.strip()) for text in spellings(markup)):
                return stage
        return "start"

    def way_to_answer(self, stage: Stage) -> str:
        """What a reply writes at this stage so that its next words are the answer."""
        if stage == "answering":
            return ""
        return self.close * (stage == "thinking") + usual(self.answer_open)


THINK = ThinkingStyle(open="<think>", close="\n</think>\n\n")
"""What most families write, and what is looked for in a reply of an unknown one."""


class ThinkingSplitter:
    """Markup counts only between the parts of a reply, so an answer may speak of `<think>`."""

    def __init__(
        self, style: ThinkingStyle = THINK, stage: Stage = "start", call: str = ""
    ) -> None:
        """`call` is a pattern for the start of a tool call, if that may end a thought too."""
        self._style, self._call = style, call
        self._text = Cursor()
        self._thinking = False
        self._reasoning: list[str] = []
        self._answer: list[str] = []
        self._reading = self._read(stage)
        next(self._reading)

    @property
    def in_thought(self) -> bool:
        """Whether the model is thinking, and has not begun to write the mark that ends it."""
        return self._thinking and not self._text.unread.strip()

    def feed(self, text: str) -> tuple[str, str]:
        """The new reasoning and the new answer in `text`."""
        self._reading.send(text)
        new = "".join(self._reasoning), "".join(self._answer)
        self._reasoning.clear()
        self._answer.clear()
        return new

    def flush(self) -> tuple[str, str]:
        held, self._text.unread = self._text.unread, ""
        if any(marker in held for marker in self._style.markers):  # cut off within longer markup
            return "", ""
        return (held, "") if self._thinking else ("", held)

    def _read(self, stage: Stage) -> Reading[None]:
        style, text = self._style, self._text
        opening = GAP + pattern(style.open)
        wrappers = tuple(filter(None, spellings(style.answer_open)))
        if stage == "thinking":
            self._thinking = True
            yield from text.take(opening)  # some models repeat it
            yield from self._thought()
        elif stage == "answering":
            yield from self._wrapped_answer()
        while True:
            if (yield from text.take(opening)):
                yield from self._thought()
            elif wrappers and (yield from text.take(GAP + pattern(wrappers))):
                yield from self._wrapped_answer()
            elif not (style.filler and (yield from text.take(GAP + pattern(style.filler)))):
                break
        while style.filler:
            yield from text.take_until(pattern(style.filler), self._answer.append)
        yield from text.take_rest(self._answer.append)

    def _thought(self) -> Reading[None]:
        self._thinking = True
        yield from self._text.skip_spaces()
        ending = f"{GAP}(?:(?P<close>{pattern(self._style.close)})|{self._call or '(?!)'})"
        found = yield from self._text.seek(ending, self._reasoning.append)
        self._text.skip(found.end() if found["close"] else 0)
        self._thinking = False
        yield from self._text.skip_spaces()

    def _wrapped_answer(self) -> Reading[None]:
        yield from self._text.skip_spaces()
        closing = GAP + pattern(self._style.answer_close)
        yield from self._text.take_until(closing, self._answer.append)
