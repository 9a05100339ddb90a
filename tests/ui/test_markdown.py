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
    "text",
    [
        "$HOME/$USER",
        "export PATH=$PATH:$HOME/bin",
        "f($a,$b)",
        "$a[$i] and $this->$name",
        "${HOME}/${USER} or ${A}${B}",
        "$(pwd)/$(date)",
        "$dir/file$ext",
        "$HOME$SUFFIX",
        "$_GET.$_POST",
        'cp "$a" "$b"',
        "$HOME\\bin;$PATH",
        "变量$a和$b，$c，$d",
        "priced $$ or $$$",
    ],
)
def test_variables_are_not_maths(text):
    html = html_of(text)
    assert "<math" not in html
    assert html.count("$") == text.count("$")


@pytest.mark.parametrize(
    "text",
    [
        "the $n$th, $(n+1)$st and $x_i$s",
        "$a$/$b$ and $x$,$y$",
        "$AB$, $mc$ and $a,b$",
        "$e^-$s and $f'$s and $ab^2$s",
        "设$x$为$AB$的长，$速度=距离/时间$",
        "_$xy$_ and $xy$(1)",
    ],
)
def test_maths_that_touches_other_text_is_still_maths(text):
    assert html_of(text).count("<math") == text.count("$") // 2


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**注意：**这是重点", "<strong>注意：</strong>这是重点"),
        ("叫做**“瑞利散射”**现象", "叫做<strong>“瑞利散射”</strong>现象"),
        (
            "**注意：**Python，**甲**，**乙**",
            "<strong>注意：</strong>Python，<strong>甲</strong>，<strong>乙</strong>",
        ),
        ("用**`ls`**看*「これ」*は", "用<strong><code>ls</code></strong>看<em>「これ」</em>は"),
        ("**스크립트(script)**는", "<strong>스크립트(script)</strong>는"),
        ("甲 * 乙 * 丙，变_量_名", "甲 * 乙 * 丙，变_量_名"),
    ],
)
def test_emphasis_needs_no_spaces_in_chinese_japanese_and_korean(text, html):
    assert html_of(text) == f"<p>{html}</p>\n"


@given(st.lists(st.sampled_from(["*", "**", "_", "a", " ", ":", "“", "”", "—", "✅"])).map("".join))
def test_emphasis_in_other_languages_is_commonmarks(text):
    assert html_of(f"a{text}") == MarkdownIt("js-default").render(f"a{text}")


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
