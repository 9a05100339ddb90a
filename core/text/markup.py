"""How a family's markup is declared. Readers, grammars and prompts are all made from it.

White space in a declaration is where the family usually puts some. Any amount is read.
"""

import re
from collections.abc import Iterable

Markup = str | tuple[str, ...]
"""One spelling, or several with the usual one first."""
WORD = "\ufdd1"
"""Stands for a short word that the model chooses and we do not keep, such as a call's id."""
WORD_PATTERN = "[0-9A-Za-z_-]{1,32}"
GAP = r"\s{0,32}"
_MARKER = re.compile(r"｜\w+｜(?!>)|<[^<>\s｜]+>|<｜[^<>]+｜>|\[/?[A-Z_]+\]")


def spellings(markup: Markup) -> tuple[str, ...]:
    return (markup,) if isinstance(markup, str) else markup


def usual(markup: Markup, word: str = "0") -> str:
    return spellings(markup)[0].replace(WORD, word)


def markers_in(markups: Iterable[Markup]) -> frozenset[str]:
    """The parts that a vocabulary may have a token for, such as `<|channel|>` or `[ARGS]`."""
    texts = (text for markup in markups for text in spellings(markup))
    return frozenset(marker for text in texts for marker in _MARKER.findall(text))


def spaced(text: str) -> str:
    """With the space that a SentencePiece model may write after a control token."""
    return re.sub(r"(?<=\|>)(?=\w)", " ", text)


def pattern(markup: Markup) -> str:
    """A regular expression for any of the spellings, less the white space at their ends."""

    def one(text: str) -> str:
        words = (re.escape(word) for word in spaced(text).replace("{", "{ ").split())
        return GAP.join(words).replace(WORD, WORD_PATTERN)

    return f"(?:{'|'.join(map(one, sorted(spellings(markup), key=len, reverse=True)))})"
