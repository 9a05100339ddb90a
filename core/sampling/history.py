"""The text so far, and where it repeats itself."""

from array import array
from collections.abc import Sequence

import numpy as np

from tokendial.core.sampling.candidates import Ids


class History:
    """The prompt and the reply, as token ids."""

    def __init__(self, prompt: Sequence[int]) -> None:
        self._tokens = array("q", prompt)
        self.reply_at = len(prompt)
        self._echoes: Ids | None = None

    def append(self, token: int) -> None:
        if self._echoes is not None:
            extended = np.where(self.tokens == token, self._echoes + 1, 0)
            self._echoes = np.concatenate([[0], extended])
        self._tokens.append(token)

    def __len__(self) -> int:
        return len(self._tokens)

    @property
    def tokens(self) -> Ids:
        return np.array(self._tokens, dtype=np.intp)

    def window_start(self, last_n: int) -> int:
        return 0 if last_n < 0 else max(len(self) - last_n, 0)

    def repeats(self, start: int) -> tuple[Ids, Ids]:
        """Each distinct token from `start` on, and the length of the repeat that it would extend:
        the longest ending of the text that once stood right before it."""
        if self._echoes is None:
            self._echoes = _echoes(self.tokens.tolist())
        lengths = np.minimum(self._echoes[start:], np.arange(len(self) - start))
        tokens, which = np.unique(self.tokens[start:], return_inverse=True)
        longest = np.zeros(len(tokens), dtype=np.intp)
        np.maximum.at(longest, which, lengths)
        return tokens, longest


def _echoes(tokens: list[int]) -> Ids:
    """For each position, how far the text before it ends like the whole text.

    This is the Z-algorithm, on the text read backwards.
    """
    text, size = tokens[::-1], len(tokens)
    z = [0] * (size + 1)
    left = right = 0
    for at in range(1, size):
        length = min(right - at, z[at - left]) if at < right else 0
        while at + length < size and text[length] == text[at + length]:
            length += 1
        z[at] = length
        if at + length > right:
            left, right = at, at + length
    return np.array(z[:0:-1], dtype=np.intp)
