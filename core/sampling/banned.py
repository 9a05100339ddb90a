"""Keeping words out of a reply, however the model would spell them in tokens."""

import re
from collections.abc import Iterable
from functools import cache

from tokendial.core.tokenizer import Tokenizer
from tokendial.core.vocabulary import EDGE


class BannedWords:
    """Bans each token that would complete a word, in any letter case.

    A word in Latin letters must stand alone: banning "cat" leaves " category" and "bobcat".
    """

    def __init__(self, words: Iterable[str], tokenizer: Tokenizer) -> None:
        # `bytes.lower` knows only ASCII, so the other alphabets' cases are listed.
        cases = {c for w in words for c in (w, w.lower(), w.upper(), w.capitalize())}
        self._words = {case.strip().encode().lower() for case in cases} - {b""}
        self._pieces = tokenizer.pieces
        self._matching = cache(lambda pattern: tokenizer.search.matching(pattern, lowered=True))
        self._always = [token for word in self._words for token in self._within_a_token(word)]
        self._begun_by: dict[bytes, list[bytes]] = {}
        for word in self._words:
            for said in range(len(word)):
                self._begun_by.setdefault(word[:said], []).append(word)
            self._completing(word, 0)  # now, since every step may need it
        self._longest = max(map(len, self._words), default=0)
        self._tail = b""

    def accept(self, token: int) -> None:
        self._tail = (self._tail + self._pieces[token].lower())[-self._longest - 1 :]

    def tokens(self) -> list[int]:
        """What may not come next."""
        banned = list(self._always)
        for at in range(len(self._tail) + 1):
            before, said = self._tail[:at], self._tail[at:]
            for word in self._begun_by.get(said, ()):
                if not (before[-1:].isalnum() and word[:1].isalnum()):
                    banned += self._completing(word, len(said))
        return banned

    def _completing(self, word: bytes, said: int) -> list[int]:
        return self._matching(EDGE + re.escape(word[said:]) + _word_end(word))

    def _within_a_token(self, word: bytes) -> list[int]:
        literal = re.escape(word)
        before = b"(?<![a-z0-9" + EDGE + b"]" + literal + b")" if word[:1].isalnum() else b""
        return self._matching(literal + before + _word_end(word))


def _word_end(word: bytes) -> bytes:
    return b"(?![a-z0-9])" if word[-1:].isalnum() else b""
