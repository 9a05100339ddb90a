"""Guessing the next tokens from earlier in the text, for replies that copy their prompt."""

from itertools import cycle, islice

SHORT, LONG = 7, 15
"""With the token before it, a draft fills whole tiles of four. A long one needs as long a run."""
PAYS_OFF = 4
"""About how many single steps the check of a short draft costs on a CPU."""
PATIENCE = 3


class PromptLookup:
    """Follows the place where the text last said the same two tokens.

    Every token tests that guess for free. Only a run of right guesses earns a draft, and each
    draft that does not pay off doubles the run that the next one needs.
    """

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        self._after = {(tokens[at - 2], tokens[at - 1]): at for at in range(2, len(tokens))}
        self._cursor: int | None = None
        self._streak = 0
        self._patience = PATIENCE
        self._drafted_at: int | None = None

    def advance(self) -> None:
        """The list of tokens has grown by one."""
        tokens, end = self._tokens, len(self._tokens)
        if end > 2:
            self._after[tokens[-3], tokens[-2]] = end - 1
        if self._cursor is not None and tokens[self._cursor] == tokens[-1]:
            self._cursor += 1
            self._streak += 1
        else:
            self._cursor = self._after.get((tokens[-2], tokens[-1]))
            self._streak = 0

    def draft(self, most: int) -> list[int]:
        """Call it once a step."""
        tokens = self._tokens
        if self._drafted_at is not None:
            paid_off = len(tokens) - self._drafted_at >= PAYS_OFF
            self._patience = PATIENCE if paid_off else 2 * self._patience
            self._drafted_at = None
        if self._cursor is None or self._streak < self._patience or most < PAYS_OFF:
            return []
        self._drafted_at = len(tokens)
        length = LONG if self._streak > LONG else SHORT
        # Past the end of the text, the guess is that it goes round again.
        return list(islice(cycle(tokens[self._cursor :]), min(length, most)))
