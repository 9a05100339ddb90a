"""Markdown to HTML, one top-level block at a time, so that a change redraws only its block."""

from collections.abc import Sequence
from functools import cache, lru_cache
from html import escape
from typing import Any, NamedTuple

import pygments
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from tokendial.ui.markdown.emphasis import cjk_emphasis_plugin
from tokendial.ui.markdown.maths import maths_plugin

MAX_HIGHLIGHTED = 20_000
MAX_FORMATTED = 200_000
"""Longer text, which only an import can bring, is shown as it is."""
_LINK = {"target": "_blank", "rel": "noopener noreferrer nofollow"}


class Block(NamedTuple):
    line: int
    html: str


def render_blocks(text: str) -> list[str]:
    return [block.html for block in split(text)]


def split(text: str) -> list[Block]:
    """Each block's HTML, and the line it starts on."""
    if len(text) > MAX_FORMATTED:
        return [Block(0, f'<p class="td-plain">{escape(text)}</p>')]
    # Short rows are padded to the header's width, so a table can hold far more than was written.
    lines = text.split("\n")
    cells = max(line.count("|") for line in lines) * len(lines)
    markdown = _parser(tables=cells <= len(text) + 500)
    tokens, blocks, start = markdown.parse(text), [], 0
    for end, token in enumerate(tokens, 1):
        if token.level == 0 and token.nesting <= 0:
            html = markdown.renderer.render(tokens[start:end], markdown.options, {})
            blocks.append(Block((tokens[start].map or [0])[0], html))
            start = end
    return blocks


def _code(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    code = tokens[index].content.removesuffix("\n")
    language = "".join(tokens[index].info.split()[:1])[:30]
    lexer = _lexer(language.lower()) if len(code) <= MAX_HIGHLIGHTED else None
    html = pygments.highlight(code, lexer, _formatter).removesuffix("\n") if lexer else escape(code)
    return (
        f'<div class="td-code" data-language="{escape(language)}">'
        f'<pre tabindex="0"><code>{html}</code></pre></div>'
    )


@lru_cache(maxsize=128)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False, ensurenl=False)
    except ClassNotFound:
        return None


def _link(renderer: RendererHTML, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    tokens[index].attrs.update(_LINK)
    return renderer.renderToken(tokens, index, *rest)


def _image(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """Fetching an image would tell its host who is reading, so it is shown as what was written."""
    return escape(f"![{tokens[index].content}]({tokens[index].attrs['src']})")


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


_formatter = HtmlFormatter(nowrap=True, classprefix="hl-")


@cache
def _parser(*, tables: bool) -> MarkdownIt:
    markdown = _Markdown("js-default", {"html": False, "breaks": True})
    markdown.use(maths_plugin).use(cjk_emphasis_plugin)
    # Each use of a reference link repeats its whole address, so a short text could become huge.
    markdown.disable(["reference"] if tables else ["reference", "table"])
    markdown.add_render_rule("fence", _code)
    markdown.add_render_rule("code_block", _code)
    markdown.add_render_rule("link_open", _link)
    markdown.add_render_rule("image", _image)
    return markdown
