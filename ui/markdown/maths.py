"""TeX between dollars or backslashed brackets, as MathML, which browsers draw by themselves.

The rules are ours because those of mdit-py-plugins misread what models write. They miss a formula
that starts on the line after a sentence, drop the words that follow `\\]`, and take
"US$5, or 10$" for maths.
"""

import re
from functools import lru_cache
from html import escape, unescape
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

MAX_TEX, MAX_LINES = 2000, 60
_INLINE = re.compile(
    rf"\$\$(?P<dollars>[^$]{{1,{MAX_TEX}}})\$\$(?!\$[^$]|\$$)"
    r"|\\\[(?P<brackets>[^`]{1,400}?)\\\]"
    r"|\\\((?P<parentheses>[^`]{1,400}?)\\\)"
    # Pandoc's rule keeps prices apart: no space inside either dollar, and no digit after.
    r"|(?<![A-Za-z0-9])\$(?=\S)(?P<dollar>[^$`\n]{1,400})(?<=[^\s\\])\$(?!\d)"
)
# In `$HOME/$USER` the second dollar opens a name, and what precedes it is no formula: it ends in
# a separator, or starts with a word and has no TeX. `$n$th` is a formula all the same.
_NAME_START = re.compile(r"[A-Za-z{]|[_(][A-Za-z]{2}")
_VARIABLE = re.compile(
    r".*(?<![\\^])[-+/:;,.=&|<>_\[(\"\u3000-\u9fff\uff00-\uffef]|[{(]?_?[A-Za-z]{2}[^\\^]*|\{\w\}"
)
# Macros that use macros grow exponentially as they are expanded.
_DEFINITION = re.compile(r"\\((re)?new|provide|[gex]?def|let(?![a-z])|Declare)")
_FENCES = {"$$": "$$", "\\[": "\\]"}
_TAGS = re.compile(
    "m(ath|i|n|o|text|space|row|frac|sqrt|root|style|padded|phantom|enclose"
    "|sub|sup|subsup|under|over|underover|table|tr|td)"
)
_ATTRIBUTES = re.compile(
    "display|displaystyle|mathvariant|stretchy|fence|form|accent|largeop|movablelimits"
    "|linethickness|columnalign|notation|width|[lr]space|(min|max)size"
)
_VALUE = re.compile(r"[a-z -]{1,40}|-?\d?(\.\d+)?(em|ex|px|pt)?")


def maths_plugin(markdown: MarkdownIt) -> None:
    markdown.inline.ruler.before("escape", "maths", _inline)
    markdown.block.ruler.before("fence", "maths", _block, {"alt": ["paragraph", "list"]})
    markdown.add_render_rule(
        "maths", lambda _, tokens, i, *__: _mathml(tokens[i].content, tokens[i].info)
    )


def _inline(state: StateInline, silent: bool) -> bool:
    match = _INLINE.match(state.src, state.pos, state.posMax)
    if not match or not match.lastgroup:
        return False
    if match["dollar"] and _is_variable(match):
        return False
    if not silent:
        token = state.push("maths", "", 0)
        token.content = match[match.lastgroup]
        token.info = "block" if match.lastgroup in ("dollars", "brackets") else "inline"
    state.pos = match.end()
    return True


def _is_variable(dollars: re.Match[str]) -> bool:
    name_follows = _NAME_START.match(dollars.string, dollars.end())
    return bool(name_follows and _VARIABLE.fullmatch(dollars["dollar"]))


def _block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A formula on lines of its own, which may look like a list or a heading's underline."""

    def line(number: int) -> str:
        return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]

    closer = _FENCES.get(line(start)[:2])
    if not closer or state.is_code_block(start):
        return False
    lines: list[str] = []
    for number in range(start, min(end, start + MAX_LINES)):
        tex, closed, rest = line(number)[0 if lines else 2 :].partition(closer)
        lines.append(tex)
        if closed:
            break
    if not closed or rest.strip():
        return False
    if not silent:
        token = state.push("maths", "", 0)
        token.content, token.info, token.map = "\n".join(lines), "block", [start, number + 1]
        state.line = number + 1
    return True


@lru_cache(maxsize=512)
def _mathml(tex: str, display: str) -> str:
    try:
        if len(tex) <= MAX_TEX and not _DEFINITION.search(tex):
            return _serialise(convert_to_element(tex, display=display))
    except Exception:  # latex2mathml has no common error class, and bad TeX is an everyday input
        pass
    return f"<code>{escape(tex)}</code>"


def _serialise(element: Element) -> str:
    """latex2mathml's own output is unescaped, and lets `\\href` and `\\style` through."""
    tag = element.tag if _TAGS.fullmatch(element.tag) else "mrow"
    text = unescape(element.text or "")
    if tag == "mi" and text in ("±", "∓"):  # taken for letters, they would get no space around them
        tag = "mo"
    attributes = "".join(
        f' {name}="{value}"'
        for name, value in element.attrib.items()
        if _ATTRIBUTES.fullmatch(name) and _VALUE.fullmatch(value)
    )
    inside = escape(text) + "".join(map(_serialise, element))
    return f"<{tag}{attributes}>{inside}</{tag}>"
