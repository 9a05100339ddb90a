"""The token view and the lens in the chat, in Chromium, with the real model."""

import math
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, type_into
from tests.ui.lab.bench import assert_accessible, open_lens, texts
from tests.ui.lab.conftest import QUANTISED

POEM = "Write a short poem about the sea."
DIALS = {"temperature": 0.7, "top_p": 0.9, "max_tokens": 12, "seed": 5}


@contextmanager
def runs_of(app):
    """How each request to the model ended, meanwhile."""
    runs = []
    app.catalog.admission.observers.append(lambda _, outcome: runs.append(outcome))
    yield runs
    app.catalog.admission.observers.pop()


def forecast(lens):
    """The place of the first token that would change, and what it would become."""
    index = int(lens.page.locator(".lab-token.changes").get_attribute("data-index"))
    return index, lens.locator(".lab-forecast .lab-chip").last.inner_text().replace("·", " ")


@pytest.fixture
def chat(lab, visit):
    chat = visit(lab.url)
    chat.set_dials(**DIALS)
    chat.say(POEM)
    chat.button("Tokens").click()
    chat.tokens = chat.page.locator(".lab-text.ended .lab-token")
    expect(chat.tokens).to_have_count(12)
    return chat


def test_hovering_shows_the_models_odds_and_choosing_one_branches(lab, chat):
    reply = lab.catalog.loaded().chat(POEM, logprobs=5, **DIALS)
    original = texts(chat.tokens)
    assert original == [token.text for token in reply.tokens]

    chat.tokens.nth(4).hover()
    figures = texts(chat.page.locator(".lab-card .lab-figure"))[:5]
    assert [float(figure.rstrip("%")) / 100 for figure in figures] == pytest.approx(
        [math.exp(other.logprob) for other in reply.tokens[4].alternatives], abs=6e-4
    )

    other = next(a for a in reply.tokens[4].alternatives if a.id != reply.ids[4])
    lens = open_lens(chat.tokens.nth(4))
    with runs_of(lab) as runs:
        chat.reply_to(lens.locator(f'[data-id="{other.id}"]').click)
    assert runs[0].usage.cached_tokens == runs[0].usage.prompt_tokens - 1
    expect(chat.tokens.nth(4)).to_contain_class("forced")
    assert texts(chat.tokens)[:5] == [*original[:4], other.piece.decode()]
    expect(chat.page.locator(".lab-token:not([data-level])")).to_have_count(0)

    chat.button("Previous version").click()
    expect(chat.tokens).to_have_text(original)


def test_the_keyboard_reaches_any_token_and_typed_text_stays_text(chat):
    page, typed = chat.page, "<img src=x onerror=alert(1)> 🦑"
    kept = "".join(texts(chat.tokens)[:2])
    page.locator(".lab-text").focus()
    for key in ("End", "Home", "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator(".lab-lens")).to_have_attribute("data-ready", "2")
    page.keyboard.press("ArrowDown")
    expect(page.locator("button.lab-row").first).to_be_focused()

    own = page.get_by_label("Your own text in place of this token")
    type_into(own, typed)
    chat.reply_to(lambda: own.press("Enter"))
    expect(page.locator(".lab-text.ended")).to_contain_text(kept + typed)
    expect(page.locator(".lab-tokens img")).to_have_count(0)
    squid = page.locator(".lab-token.parts", has_text="🦑").first
    expect(open_lens(squid)).to_contain_text("of one character")


@pytest.mark.quick
def test_dragging_a_dial_redraws_the_lens_without_the_model_and_predicts_the_reply(lab, chat):
    original = texts(chat.tokens)
    lens = open_lens(chat.tokens.nth(1))
    expect(lens).to_contain_text("the same seed draws the same tokens")
    expect(lens).to_contain_text("Chance of ending here")

    with runs_of(lab) as runs:
        chat.set_dials(top_k=2)
        expect(lens.get_by_text("cut by Top-k").nth(5)).to_be_visible()
        expect(lens).to_contain_text("2 of 49,152 tokens")
    assert not runs
    assert_accessible(chat.page, ".lab-tokens")

    index, predicted = forecast(lens)
    assert predicted != original[index]
    for regenerate in (chat.button("Regenerate"), chat.button("Retry")):
        chat.reply_to(regenerate.click)
        expect(chat.tokens.nth(index)).to_have_text(predicted)
        assert texts(chat.tokens)[:index] == original[:index]


def test_the_lens_keeps_to_the_replys_setup_whatever_the_panel_says_since(chat):
    type_into(chat.system, "Answer as a pirate would.")
    chat.set_dials(temperature=1.8)
    chat.choose(QUANTISED)
    lens = open_lens(chat.tokens.nth(1))
    expect(lens).to_contain_text("The reply’s own dials.")
    expect(lens).to_contain_text("the same seed draws the same tokens")

    chat.button("Try the panel’s dials").click()
    expect(lens).to_contain_text("The reply’s dials, with Temperature 1.8.")
    index, predicted = forecast(lens)
    chat.reply_to(chat.button("Regenerate").click)
    expect(chat.tokens.nth(index)).to_have_text(predicted)

    other = open_lens(chat.tokens.nth(index + 1)).locator("button.lab-row:not(.own)").first
    chat.reply_to(other.click)
    expect(chat.tokens.nth(index + 1)).to_contain_class("forced")
    expect(open_lens(chat.tokens.nth(0))).not_to_contain_text("the same tokens")


def test_a_lens_that_met_a_cut_asks_again(chat):
    lens = open_lens(chat.tokens.nth(1))
    chat.page.context.set_offline(True)
    chat.tokens.nth(2).click()
    expect(lens).to_contain_text("The connection to the app was lost.")
    chat.page.context.set_offline(False)
    expect(lens).to_have_attribute("data-ready", "2")


def test_on_a_phone_a_tap_shows_the_token_and_its_lens_with_sliders(lab, visit):
    chat = visit(lab.url + "?temperature=0&max_tokens=12", viewport=PHONE, has_touch=True)
    expect(chat.page.locator(".td-toast")).to_be_visible()
    chat.button("Tokens").click()
    type_into(chat.box, POEM)
    chat.reply_to(chat.button("Send").click)
    token = chat.page.locator(".lab-text.ended .lab-token").nth(2)
    token.tap()
    lens = chat.page.locator(".lab-lens")
    expect(lens.get_by_text("cut by Temperature")).to_have_count(7)
    expect(token).to_be_in_viewport()
    expect(lens.locator(".lab-row.own")).to_be_in_viewport()
    expect(lens.get_by_label("Your own text")).to_be_in_viewport(ratio=1)

    lens.get_by_role("slider", name="Temperature").tap()
    expect(lens.get_by_text("cut by Temperature")).to_have_count(0)
    tapped = lens.get_by_role("spinbutton", name="Temperature").input_value()
    expect(chat.dial("temperature")).to_have_value(tapped)
