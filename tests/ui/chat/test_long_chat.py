"""A conversation of 4,000 messages in Chromium. `benchmarks/long_chat.py` has the times."""

import json

from playwright.sync_api import expect

ROLES = ("user", "assistant")


def test_only_its_end_is_drawn_and_the_rest_comes_as_one_scrolls(chat):
    turns = [{"role": ROLES[n % 2], "content": f"Message {n}"} for n in range(4000)]
    file = {"name": "long.json", "mimeType": "text/plain", "buffer": json.dumps(turns).encode()}
    chat.view.locator(".td-sidebar input[type=file]").set_input_files(file)
    drawn = chat.view.locator(".td-messages :is(.td-bubble, .td-answer)")
    expect(drawn.last).to_have_text("Message 3999")
    expect(drawn.last).to_be_in_viewport()
    assert drawn.count() == 40

    chat.view.locator(".td-scroller").hover()
    while drawn.count() < 120:
        chat.page.mouse.wheel(0, -600)
    shown = drawn.all_inner_texts()
    assert shown == [f"Message {n}" for n in range(4000 - len(shown), 4000)]
    assert len(shown) <= 160

    reading = chat.view.get_by_text(shown[0], exact=True)
    more = chat.button("Show earlier messages")
    more.evaluate("button => { button.scrollIntoView(); button.click(); }")
    expect(drawn.first).not_to_have_text(shown[0])
    expect(reading).to_be_in_viewport()  # what came above has not pushed it away

    assert chat.say("the end") == "the end"
    expect(chat.answer).to_be_in_viewport()
