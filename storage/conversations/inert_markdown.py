"""Markdown that stays harmless in someone else's viewer, which may allow HTML and images."""

import re
from collections.abc import Callable

from markdown_it import MarkdownIt

_parser = MarkdownIt("commonmark", {"html": False}).disable("inline")
_ACTIVE = re.compile(r"<(?=[A-Za-z/!?])|!(?=\[)|\](?=[(:](?!https?://))")


def escaped(text: str) -> str:
    """Tags, images and odd links as entities. A backslash could itself be escaped by another."""
    return _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", text)


def inert(text: str) -> str:
    """`escaped`, except for code. An open fence is closed, or it would run on."""
    source = re.sub(r"\r\n?", "\n", text).split("\n")
    code: set[int] = set()
    ending = []
    for token in _parser.parse(text):
        if token.type in ("fence", "code_block") and token.map:
            start, end = token.map
            code.update(range(start + (token.type == "fence"), end))
            written = len(token.content.split("\n")) - (token.content[-1:] in ("\n", ""))
            if token.type == "fence" and token.level == 0 and written == end - start - 1:
                ending = [token.markup]

    def escape_with(escape: Callable[[str], str]) -> str:
        lines = [line if n in code else escape(line) for n, line in enumerate(source)]
        return "\n".join(lines + ending)

    # What looks like a code span may not be one, so the result is read as a viewer would read it.
    gentle, thorough = escape_with(_escaped_outside_spans), escape_with(escaped)
    same = all(_kinds(viewer, gentle) == _kinds(viewer, thorough) for viewer in _viewers)
    return gentle if same else thorough


def _escaped_outside_spans(line: str) -> str:
    parts = re.split(r"(`[^`]+`)", line)
    return "".join(part if n % 2 else escaped(part) for n, part in enumerate(parts))


def _kinds(viewer: MarkdownIt, text: str) -> list[str]:
    return [each.type for token in viewer.parse(text) for each in token.children or [token]]


class _Trusting(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True


_viewers = _Trusting("commonmark"), _Trusting("commonmark").enable("table")
