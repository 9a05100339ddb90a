"""The panel's choices about thinking: shown where they apply, and kept with the reply."""

import pytest
from playwright.sync_api import expect

from tests.support.app import running
from tests.support.browser import type_into
from tests.ui import parrot


@pytest.fixture(scope="module")
def pensive(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:pensive", "parrot:grey"]) as app:
        yield app


def test_the_templates_default_then_an_effort_and_a_budget(pensive, visit):
    chat = visit(pensive.url)
    switch, effort = (
        chat.view.get_by_label("Think before answering"),
        chat.view.locator("#td-effort"),
    )
    budget = chat.view.locator("#td-budget input[type=number]")
    expect(switch).not_to_be_checked()
    expect(effort).to_be_hidden()
    chat.say("One")
    assert parrot.requests[-1].template_options == {"enable_thinking": False}

    switch.check()
    expect(effort.locator("label")).to_have_text(["Default", "Low", "High"])
    effort.get_by_label("High").check()
    type_into(budget, "300")
    chat.say("Two")
    asked = parrot.requests[-1]
    assert asked.template_options == {"enable_thinking": True, "reasoning_effort": "high"}
    assert asked.thinking_budget == 300

    other = chat.second_tab()
    expect(other.view.locator("#td-effort").get_by_label("High")).to_be_checked()
    expect(other.view.locator("#td-budget input[type=number]")).to_have_value("300")
    other.button("Show the prompt").click()
    expect(other.dialog).to_contain_text("Thinking on · Effort: High · Thinks for up to 300 tokens")

    chat.choose("parrot:grey")
    expect(effort).to_be_hidden()
    expect(budget).to_be_hidden()
    chat.say("Three")
    asked = parrot.requests[-1]
    assert (asked.template_options, asked.thinking_budget) == ({"enable_thinking": True}, None)
