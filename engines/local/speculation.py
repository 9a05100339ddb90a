"""Guessing the next tokens from earlier in the text, for replies that copy their prompt."""

from itertools import cycle, islice, takewhile

SHORT, LONG = 7, 15
"""A draft's lengths. With the token before it, each fills whole tiles of four."""
COST = {SHORT: 4, LONG: 6}
"""About how many single steps the check of a draft takes on a CPU."""
MIN_STREAK = 3
"""Right guesses in a row that earn the first draft."""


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
        self._streak_needed = MIN_STREAK
        self._break_even: int | None = None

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
        if self._break_even is not None:
            paid_off = len(tokens) >= self._break_even
            self._streak_needed = MIN_STREAK if paid_off else 2 * self._streak_needed
            self._break_even = None
        if self._cursor is None or self._streak < self._streak_needed or most < COST[SHORT]:
            return []
        length = LONG if self._streak > LONG else SHORT
        self._break_even = len(tokens) + COST[length]
        # Past the end of the text, the guess is that it goes round again.
        guess = islice(cycle(tokens[self._cursor :]), min(length, most))
        return list(takewhile(lambda token: token >= 0, guess))  # up to a picture
