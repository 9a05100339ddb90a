"""Finding tokens by their bytes."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, groupby
from operator import itemgetter
from os.path import commonprefix

EDGE = b"\xff"  # never part of UTF-8 text


class VocabularySearch:
    """All pieces in one string, so that a search is one pass in C."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        self._text = EDGE + EDGE.join(pieces) + EDGE
        self._lower = self._text.lower()
        self._starts = list(accumulate((len(piece) + 1 for piece in pieces), initial=0))

    def containing(self, text: bytes) -> list[int]:
        return self.matching(re.escape(text))

    def ending_with(self, text: bytes) -> list[int]:
        return self.matching(re.escape(text) + b"(?=" + EDGE + b")")

    def matching(self, pattern: bytes, *, lowered: bool = False) -> list[int]:
        """Tokens in which a match begins. `EDGE` stands before and after each piece."""
        matches = re.finditer(pattern, self._lower if lowered else self._text)
        return [bisect_right(self._starts, match.start()) - 1 for match in matches]


def any_of(names: Iterable[str]) -> str:
    """A pattern for the longest of `names` at a place. It is a trie, so that a thousand names
    that begin alike cost no more to rule out than one."""
    if not (ordered := sorted(set(names) - {""})):
        return "(?!)"
    branches = []
    for _, alike in groupby(ordered, key=itemgetter(0)):
        group = list(alike)
        stem = commonprefix(group)  # noqa: RUF071 - these are not paths
        rest = any_of(name.removeprefix(stem) for name in group) if len(group) > 1 else ""
        branches.append(re.escape(stem) + rest + "?" * (stem in group and len(group) > 1))
    return f"(?:{'|'.join(branches)})"
