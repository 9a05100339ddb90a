import re
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tokendial.storage.conversations.inert_markdown import inert
from tokendial.ui.markdown import GrowingText, render_blocks

HOSTILE = [
    "<script>alert(1)</script>",
    '<img src="http://example.com/a" onerror="alert(1)">',
    "![a](http://example.com/a)",
    "\\\\![a][b]\n\n[b]: http://example.com/a",
    "[a](javascript:alert(1))",
    "[a](data:text/html,b)",
    '[a](http://example.com "b\\" onclick=\\"c")',
    "$\\text{<script>alert(1)</script>}$",
    "$\\text{&lt;img src=a&gt;}$",
    "$\\href{javascript:alert(1)}{a}$",
    "$\\style{background:url(http://example.com)}{a}$",
    '```"><img src=a>\n<img src=b>\n```',
    "```\nunclosed <img src=a>",
    "- ```\n<img src=a>",
    "\\`<img src=a>`",
    "`a\n`<img src=a>`",
]
PIECES = ["a", "word ", "\n", "\n\n", "1. ", "2", ". ", "- ", "# ", "```", "> ", "*", "  ", "中"]
hostile_texts = st.lists(st.sampled_from(HOSTILE + PIECES), max_size=6).map("".join)


def html_of(text):
    return "".join(render_blocks(text))


def active_parts(html):
    """Whatever a browser would run or fetch."""
    found = []

    class Finder(HTMLParser):
        def handle_starttag(self, tag, attributes):
            found.extend([tag] if tag in ("script", "img", "iframe", "style") else [])
            for name, value in attributes:
                odd_link = name == "href" and not value.startswith("http")
                if odd_link or name.startswith("on") or name in ("src", "style"):
                    found.append(name)

    Finder().feed(html)
    return found


@given(hostile_texts)
def test_nobodys_text_runs_or_fetches_anything(text):
    assert not active_parts(html_of(text))


@given(hostile_texts, hostile_texts)
def test_exported_markdown_is_harmless_in_a_viewer_that_allows_html(first, second):
    viewer = MarkdownIt("commonmark", {"html": True})
    viewer.validateLink = lambda url: True
    html = viewer.render(f"{inert(first)}\n\n## Next\n\n{inert(second)}")
    assert not active_parts(html)
    assert "<h2>Next</h2>" in html


@pytest.mark.parametrize(
    "text",
    [
        "$$\\newcommand{\\a}{" + "x" * 300 + "}" + "\\a" * 300 + "$$",
        "[a]: http://example.com/" + "b" * 2000 + "\n\n" + "[a] " * 500,
        "|a" * 200 + "\n" + "|-" * 200 + "\n" + "a\n" * 300,
    ],
    ids=["macros", "references", "table"],
)
def test_a_short_text_cannot_become_a_huge_page(text):
    assert len(html_of(text)) < 10 * len(text)


def test_exported_code_is_left_as_it_is():
    code = "```html\n<div>![a](b)</div>\n```\n1. A `List<int>`:\n   ```\n   List<int> a;\n   ```"
    assert inert(code) == code


@pytest.mark.parametrize(
    "text", ["$5 and $10", "from $5-$10", "US$5, or 10$ each", "`$a$`", "\\$a\\$", "$\\frac{$"]
)
def test_prices_and_code_are_not_maths(text):
    assert "<math" not in html_of(text)


@pytest.mark.parametrize(
    ("text", "display"),
    [
        ("so $a^2$.", "inline"),
        ("so \\(a^2\\).", "inline"),
        ("so $$a^2$$.", "block"),
        ("so \\[a^2\\].", "block"),
        ("so:\n\\[\na^2\n\\]", "block"),
        ("so\n$$\na^2\n=\n- b\n$$", "block"),
        ("1. so\n   \\[\n   a^2\n   \\]", "block"),
    ],
)
def test_each_way_of_writing_maths_is_drawn(text, display):
    assert re.search(f'<math display="{display}">.*<msup><mi>a</mi><mn>2', html_of(text))


def test_words_after_a_formula_are_kept():
    assert "</math> is the answer" in html_of("\\[ a \\] is the answer")


@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_patches_add_up_to_the_whole_text(pieces):
    growing, blocks = GrowingText(), []
    for piece in pieces:
        patch = growing.add(piece)
        blocks[patch["keep"] :] = patch["blocks"]
    assert blocks == render_blocks("".join(pieces))


@pytest.mark.parametrize(
    ("opening", "piece"),
    [("", "Some words.\n\n"), ("", "more words "), ("", "- an item\n"), ("```c\n", "f(1);\n")],
)
@pytest.mark.slow
def test_patches_do_not_grow_with_the_reply(opening, piece):
    def sent(pieces):
        growing = GrowingText(opening)
        return sum(len(str(growing.add(piece * 3))) for _ in range(pieces))

    assert sent(1000) < 4 * sent(250) * 1.1
