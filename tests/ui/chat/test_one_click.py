"""Nothing is lost by one click, nothing is done twice by two, and what is offered works."""

import time

from playwright.sync_api import expect

from tests.support.browser import PHONE, type_into
from tests.ui import parrot


def test_a_double_click_on_send_or_an_example_starts_one_reply(chat):
    chat.view.locator(".td-example").first.dblclick()
    expect(chat.view.locator(".td-under")).to_be_visible()
    type_into(chat.box, "one<wait> two")
    chat.button("Send").dblclick(delay=150)
    expect(chat.answer).to_have_text("one")
    parrot.go_on.release()
    expect(chat.answer).to_have_text("one two")
    chat.button("Undo this exchange").dblclick(delay=150)
    expect(chat.toasts).to_contain_text("undone")
    chat.reload()
    expect(chat.questions).to_have_count(1)


def test_undo_reset_and_the_dials_reset_can_be_taken_back(chat):
    chat.say("one")
    chat.attach(notes="Some notes.")
    expect(chat.chips).to_have_count(1)
    chat.say("two")
    chat.retry()
    chat.button("Undo this exchange").click()
    expect(chat.box).to_have_value("two")
    expect(chat.chips).to_have_text(["notes.txt"])
    chat.button("Take back").click()
    expect(chat.view.locator(".td-flipper")).to_have_text("2/2")
    expect(chat.box).to_be_empty()
    expect(chat.chips).to_have_count(0)

    chat.button("Reset").click()
    expect(chat.conversations).to_have_count(0)
    expect(chat.button("Take back")).to_be_visible()
    chat.page.keyboard.press("Alt+Z")
    expect(chat.questions).to_have_text(["one", "two"])

    chat.set_dials(temperature=1.5)
    chat.button("Reset dials").click()
    expect(chat.dial("temperature")).to_have_value("0.3")
    chat.button("Take back").click()
    expect(chat.dial("temperature")).to_have_value("1.5")


def test_a_tab_that_is_behind_deletes_nothing_that_it_has_not_shown(chat):
    chat.say("one")
    chat.page.context.add_init_script("BroadcastChannel.prototype.postMessage = () => {}")
    other = chat.second_tab()  # as another browser would be, it is not heard from
    for count, button in enumerate(["Reset", "Undo this exchange"], 2):
        other.say(f"more for {button}")
        chat.button(button).click()
        expect(chat.toasts.last).to_contain_text("another tab")
        expect(chat.questions).to_have_count(count)


def test_an_open_edit_outlasts_tokens_a_reload_and_a_refusal(chat):
    chat.say("one")
    chat.button("Edit").click()
    editor = chat.view.locator(".td-editor textarea")
    type_into(editor, "two")
    for _ in range(2):
        chat.button("Tokens").click()
    chat.reload()
    chat.set_dials(seed="lucky")
    editor.press("Enter")
    expect(chat.error).to_contain_text("Seed")
    expect(editor).to_have_value("two")
    expect(chat.box).to_be_empty()
    chat.set_dials(seed="")
    assert chat.reply_to(lambda: editor.press("Enter")) == "two"
    expect(chat.view.locator(".td-user .td-flipper")).to_have_text("2/2")


def test_a_message_that_is_only_a_file_can_be_sent_again_and_a_ninth_file_is_named(chat):
    chat.attach(**{f"n{number}": f"Note {number}." for number in range(1, 10)})
    expect(chat.toasts).to_contain_text("A message can have 8 files, which leaves out n9.txt.")
    chat.reply_to(chat.button("Send").click)
    chat.button("Edit").click()
    assert "Note 8." in chat.reply_to(chat.button("Send again").click)
    expect(chat.view.locator(".td-user .td-flipper")).to_have_text("2/2")


def test_continue_is_offered_only_where_it_can_work(chat):
    def stopped(text):
        chat.send(f"{text}<wait>")
        expect(chat.answer).to_have_text(text)
        chat.button("Stop").click()
        expect(chat.replies.last).to_contain_text("Stopped.")
        return chat.replies.last.get_by_role("button", name="Continue")

    expect(stopped("can")).to_be_visible()
    chat.say("no room<full>")
    expect(chat.replies.last).to_contain_text("the context is full")
    expect(chat.replies.last.get_by_role("button", name="Continue")).to_have_count(0)
    chat.choose("parrot:plain")
    expect(stopped("cannot")).to_have_count(0)


def test_on_a_phone_enter_breaks_a_line_and_undo_stands_apart(local, visit):
    chat = visit(local.url, viewport=PHONE, has_touch=True, is_mobile=True)
    type_into(chat.box, "one")
    chat.reply_to(chat.button("Send").tap)
    undo, before = (
        chat.button(name).bounding_box() for name in ("Undo this exchange", "Show the prompt")
    )
    assert min(undo["width"], undo["height"]) >= 40
    assert undo["x"] - before["x"] - before["width"] >= 12

    chat.button("Edit").tap()
    chat.page.keyboard.type("\ntwo")
    expect(chat.view.locator(".td-editor textarea")).to_have_value("one\ntwo")
    assert chat.reply_to(chat.button("Send again").tap).split() == ["one", "two"]


def test_a_deletion_can_be_taken_back_after_a_reload_and_during_a_cut(chat):
    chat.attach(note="A note.")
    chat.button("Remove note.txt").click()
    chat.button("Take back").click()
    chat.say("one")
    chat.button("Undo this exchange").click()
    expect(chat.chips).to_have_text(["note.txt"])
    chat.reload()
    chat.page.context.set_offline(True)
    chat.button("Take back").click()
    expect(chat.view.locator(".td-offline")).to_be_visible()
    chat.page.context.set_offline(False)
    expect(chat.questions).to_have_text(["one"])
    expect(chat.box).to_be_empty()
    expect(chat.chips).to_have_count(0)


def test_keys_go_where_they_are_meant(chat):
    keyboard = chat.page.keyboard
    chat.say("one")
    keyboard.press("ArrowUp")
    keyboard.type("<wait>!\n")
    expect(chat.box).to_be_focused()
    keyboard.press("ControlOrMeta+K")
    keyboard.type("x")
    keyboard.press("Escape")
    expect(chat.view.get_by_role("searchbox")).to_be_empty()
    parrot.go_on.release()
    expect(chat.answer).to_have_text("one!")

    chat.set_dials(temperature="0,5")
    chat.say("two")
    assert parrot.requests[-1].sampling.temperature == 0.5


def test_live_outlasts_a_reload_and_sends_nothing_to_a_chat_opened_in_the_pause(chat):
    chat.say("older")
    chat.button("Live").click()
    chat.reload()
    expect(chat.button("Live")).to_have_attribute("aria-pressed", "true")
    chat.button("New chat").click()
    chat.page.clock.install()
    chat.page.clock.pause_at(time.time() + 60)
    chat.box.press("x")
    chat.button("older").click()
    expect(chat.questions).to_have_text(["older"])
    chat.page.clock.run_for(5000)
    expect(chat.box).to_have_value("x")
