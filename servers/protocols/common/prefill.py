"""Leaving out of a reply the words that its client wrote for it."""

from dataclasses import replace

from tokendial.core.events import Token


class Prefill:
    """A prefill runs as a forced start, whose last characters may show only with later tokens."""

    def __init__(self, text: str) -> None:
        self._unseen = text
        self._given = bool(text)

    def strip(self, token: Token) -> Token:
        if token.forced and self._given:
            for shown in filter(None, (token.reasoning, token.text)):
                self._unseen = self._unseen.partition(shown)[2]
            return replace(token, text="", reasoning="")
        if not (self._unseen and token.text):
            return token
        if self._unseen.startswith(token.text):
            self._unseen = self._unseen.removeprefix(token.text)
            return replace(token, text="")
        held, self._unseen = self._unseen, ""
        return replace(token, text=token.text.removeprefix(held))
