"""Tools in Chromium, with a real MCP server and real functions."""

import pytest
from playwright.sync_api import expect

from tests.support import functions, mcp_server
from tests.support.app import running
from tests.support.browser import type_into
from tests.support.models import SMALL


@pytest.fixture(scope="module")
def app(data_dir, parrots):
    tools = [f"{functions.__file__}:{name}" for name in ("add", "sleep", "crash", "note")]
    servers = {"tides": mcp_server.STDIO}
    with running(data_dir, model=["parrot:handy", SMALL], tool=tools, mcp=servers) as app:
        yield app


def opened(visit, app):
    chat = visit(app.url)
    chat.unfold("Tools")
    expect(chat.view.get_by_role("checkbox", name="high_tide")).to_be_checked()
    return chat, chat.view.locator(".td-call").last


def test_a_real_model_calls_a_function_and_an_mcp_server_and_reads_their_results(visit, app):
    chat, card = opened(visit, app)
    chat.choose(f"llama.cpp:{SMALL}")
    chat.set_dials(temperature=0, max_tokens=48)
    for name in ("sleep", "crash", "note", "freeze", "die"):
        chat.view.get_by_role("checkbox", name=name).uncheck()
    start = chat.view.locator("#td-start").locator("input, textarea")
    # The 135M model cannot choose a tool, so its reply is begun for it.
    for question, opening, result in (
        ("What is 20 plus 22?", '"add", "arguments": {"a": 20, "b": 22}', "42"),
        ("When is high tide?", '"high_tide", "arguments": {"day": "Monday"}', "Monday: 06:42"),
    ):
        if not start.is_visible():
            chat.unfold("Shape of the reply")
            expect(start).to_be_visible()
        type_into(start, f'<tool_call>\n{{"name": {opening}')
        chat.say(question)
        chat.reload()
        expect(card).to_contain_text("Waiting for you")
        asking = chat.view.locator(".td-call[data-asks]")
        for left in reversed(range(1, asking.count())):  # it may go on to repeat itself
            chat.button("Deny").click()
            expect(asking).to_have_count(left)
        chat.reply_to(chat.button("Run").dblclick)
        expect(chat.view.locator(".td-call[data-state=done]").last).to_contain_text(result)
        expect(chat.view.locator(".td-call[data-state=running]")).to_have_count(0)
        chat.button("Show the prompt").click()
        expect(chat.dialog.locator("pre")).to_contain_text(result)
        chat.page.keyboard.press("Escape")

    chat.button("Tokens").click()
    calling = chat.replies.filter(has=chat.page.locator(".td-call")).first
    calling.scroll_into_view_if_needed()
    calling.locator(".lab-token", has_text="arguments").first.click()
    expect(chat.view.locator(".lab-lens button.lab-row").first).to_be_visible()


def test_a_denied_a_hanging_and_a_crashing_tool_each_leave_the_chat_usable(visit, app):
    chat, card = opened(visit, app)
    chat.say('add({"a": 1})')
    assert chat.reply_to(chat.button("Deny").click) == "The user denied this call."

    chat.say('add({"a": 1})\nadd({"a": 2})')
    chat.view.get_by_role("button", name="Run", exact=True).first.press("Enter")
    expect(card).to_be_focused()
    chat.button("Type the result").press("Enter")
    chat.page.keyboard.press("Escape")
    expect(chat.button("Type the result")).to_be_focused()
    chat.reply_to(chat.button("Run").click)

    chat.say("sleep({})")
    chat.button("Run").click()
    expect(card).to_contain_text("Running…")
    other = chat.second_tab()
    expect(other.view.locator(".td-call").last).to_contain_text("Running…")
    other.button("Stop").click()
    expect(card).to_contain_text("Stopped")
    assert chat.reply_to(chat.button("Continue").click) == "The user stopped this call."

    chat.say("crash({})")
    assert "The tool crashed" in chat.reply_to(chat.button("Run").click)
    expect(card).to_contain_text("Failed")
    chat.say('add({"a": 1})')
    assert chat.reply_to(chat.button("Run").click) == "2"


def test_a_visitor_defines_a_tool_and_types_its_result(visit, app):
    chat, card = opened(visit, app)
    own = chat.view.locator("#td-own_tools textarea")
    type_into(own, '{"name": "add", "parameters": {"city": "string"}}')
    remarks = chat.view.locator(".td-tools [role=status]")
    expect(remarks).to_contain_text("Your add takes the place of the app's tool")
    expect(remarks).to_contain_text('belong under "properties"')
    type_into(own, "")
    chat.button("Try an example tool").click()
    expect(remarks).to_be_empty()
    chat.say('get_weather({"city": "<b>Oslo</b>"})')
    expect(card).to_contain_text("<b>Oslo</b>")
    expect(card.get_by_role("button", name="Run")).to_have_count(0)
    type_into(card.get_by_role("textbox"), "Rain")
    chat.reload()
    assert chat.reply_to(lambda: card.get_by_role("textbox").press("Enter")) == "Rain"
    expect(card).to_contain_text("Typed by hand")
