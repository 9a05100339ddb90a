"""Bold and italics in Chinese, Japanese and Korean.

CommonMark lets `**` stand between punctuation and a letter only if a space is on its outer side.
These languages write no such space, so `**注意：**这是重点` would keep its asterisks.
"""

import unicodedata

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis


def cjk_emphasis_plugin(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.at("emphasis", _emphasis)


def is_cjk(character: str) -> bool:
    """Emoji are wide too, but belong to every language."""
    wide = unicodedata.east_asian_width(character) in ("W", "F", "H")
    return wide and unicodedata.category(character) not in ("So", "Sk", "Cn")


def _emphasis(state: StateInline, silent: bool) -> bool:
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before = state.src[start - 1] if start else " "
    after = state.src[state.pos] if state.pos < state.posMax else " "
    if state.src[start] == "*" and (is_cjk(before) or is_cjk(after)):
        for delimiter in state.delimiters[known:]:
            delimiter.open |= not after.isspace()
            delimiter.close |= not before.isspace()
    return True
