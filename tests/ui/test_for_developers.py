"""`TokenView` in someone's own Blocks, a reply in a notebook, and an owner's tab and logo."""

import math

import gradio as gr
import pytest
from playwright.sync_api import expect

from tests.support.browser import type_into
from tests.support.pictures import RED_CIRCLE
from tokendial.core import Alternative, Reply, SettingsError, Token
from tokendial.ui import TokenView

HOSTILE = "<img src=x onerror=boom()> ${boom()} {{value}} `@children"


def reply_of(*pieces):
    other = Alternative(0, b"<i>", math.log(0.2))
    return Reply(
        tokens=[Token(piece=p, logprob=math.log(c), alternatives=(other,)) for p, c in pieces]
    )


def test_a_notebook_gets_whole_characters_shaded_by_their_least_likely_part():
    wave = "🌊".encode()
    html = reply_of((b"<b>", 0.95), (wave[:2], 0.05), (wave[2:], 0.99))._repr_html_()
    assert 'shade-0" tabindex="0">&lt;b&gt;<' in html
    assert 'shade-4" tabindex="0">🌊<' in html
    assert "&lt;i&gt; 20%" in html
    assert "logprobs=5" in Reply(tokens=[Token("Hi")])._repr_html_()


def test_a_token_view_works_in_a_plain_gradio_app_and_shows_text_as_text(new_page):
    with gr.Blocks(analytics_enabled=False) as demo:
        TokenView(reply_of((HOSTILE.encode(), 0.5)))
    page = new_page()
    page.context.route(lambda url: "127.0.0.1" not in url, lambda route: route.abort())
    _, url, _ = demo.launch(server_name="127.0.0.1", prevent_thread_lock=True, quiet=True)
    try:
        page.goto(url)
        expect(page.locator(".token")).to_contain_text(HOSTILE)
    finally:
        demo.close(verbose=False)


def one_word(catalog):
    """One word."""
    question, view = gr.Textbox(label="Question"), TokenView()
    question.submit(
        lambda text: catalog.load().chat(text, max_tokens=4, temperature=0, logprobs=3),
        question,
        view,
    )


def test_an_owners_tab_uses_the_loaded_engine_under_their_logo(start_app, visit, tmp_path):
    (logo := tmp_path / "logo.png").write_bytes(RED_CIRCLE)
    chat = visit(start_app(own_tab=[one_word], logo=logo).url)
    expect(chat.view.locator(".td-masthead img")).to_have_js_property("naturalWidth", 640)
    chat.tab("One word")
    type_into(box := chat.view.get_by_label("Question"), "Name the capital of France.")
    box.press("Enter")
    token = chat.view.locator(".tokendial-reply .token").nth(3)
    expect(token.locator(".chosen")).to_be_hidden()
    token.hover()
    expect(token.locator(".chosen")).to_be_visible()
    expect(token.locator(".chosen")).to_contain_text("␣France")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"logo": "gone.png"}, "gone.png cannot be read"),
        ({"own_tab": ["gone.py:build"]}, "there is no file"),
        ({"examples": [{"images": [__file__]}]}, "not a picture"),
    ],
)
def test_a_wrong_setting_stops_the_start_with_its_cause(start_app, settings, cause):
    with pytest.raises(SettingsError, match=cause):
        start_app(**settings)
