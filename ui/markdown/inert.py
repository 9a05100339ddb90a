"""Markdown that stays harmless in someone else's viewer, which may allow HTML and images."""

import re

from markdown_it import MarkdownIt

_parser = MarkdownIt("commonmark", {"html": False}).disable("inline")
_ACTIVE = re.compile(r"<(?=[A-Za-z/!?])|!(?=\[)|\](?=[(:](?!https?://))")


def escaped(text: str) -> str:
    """Tags, images and odd links as entities. A backslash could itself be escaped by another."""
    return _ACTIVE.sub(lambda match: f"&#{ord(match[0])};", text)


def inert(text: str) -> str:
    """`escaped`, except for fenced code. An open fence is closed, or it would run on."""
    source = re.sub(r"\r\n?", "\n", text).split("\n")
    lines = [escaped(line) for line in source]
    for token in _parser.parse(text):
        if token.type == "fence" and token.level == 0 and token.map:
            start, end = token.map
            lines[start + 1 : end] = source[start + 1 : end]
            if (
                len(token.content.split("\n")) - (token.content[-1:] in ("\n", ""))
                == end - start - 1
            ):
                lines.append(token.markup)
    return "\n".join(lines)
