"""Guessing the next tokens from earlier in the text, for replies that copy their prompt."""

LONGEST_DRAFT = 15


class PromptLookup:
    """Follows the place where the text last said the same two tokens.

    Every token tests that guess for free. Only a run of right guesses earns a draft, so a reply
    that copies nothing costs the model nothing.
    """

    def __init__(self, tokens: list[int]) -> None:
        self._tokens = tokens
        self._after = {(tokens[at - 2], tokens[at - 1]): at for at in range(2, len(tokens))}
        self._cursor: int | None = None
        self._streak = 0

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
        if self._cursor is None or self._streak < 3:
            return []
        return self._tokens[self._cursor : self._cursor + min(self._streak, LONGEST_DRAFT, most)]
