"""Tidying an answer as it streams, so that the pieces join to the tidied whole."""

import re

from tokendial.core.text.stops import start_of_partial

_HAN = "[\u4e00-\u9fff]"
_FULL_WIDTH = {",": "，", "!": "！", ":": "：", ";": "；", "?": "？"}
_BESIDE_HAN = re.compile(f"(?<={_HAN})[,!:;?]|[,!:;?](?={_HAN})")
_PLACEHOLDER, _TRAINING_TIME = "[[训练时间]]", "2023年"


class Strip:
    """`str.strip`: white space is held back until something follows it."""

    def __init__(self) -> None:
        self._begun = False
        self._space = ""

    def feed(self, text: str) -> str:
        text = text if self._begun else text.lstrip()
        if not (shown := text.rstrip()):
            self._space += text
            return ""
        before, self._space, self._begun = self._space, text[len(shown) :], True
        return before + shown

    def flush(self) -> str:
        return ""


class ChatGlmCleanup(Strip):
    """Also fills in the training date, and widens punctuation that touches a Chinese character."""

    def __init__(self) -> None:
        super().__init__()
        self._held = ""
        self._last = " "

    def feed(self, text: str) -> str:
        text = (self._held + super().feed(text)).replace(_PLACEHOLDER, _TRAINING_TIME)
        safe = start_of_partial(text, _PLACEHOLDER)
        if text[-1:] in _FULL_WIDTH:  # its width depends on the next character
            safe = len(text) - 1
        return self._release(text, safe)

    def flush(self) -> str:
        return self._release(self._held, len(self._held))

    def _release(self, text: str, count: int) -> str:
        widened = _BESIDE_HAN.sub(lambda mark: _FULL_WIDTH[mark[0]], self._last + text)
        self._last, self._held = widened[count], text[count:]
        return widened[1 : count + 1]
