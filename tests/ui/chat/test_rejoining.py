"""A reload, a second tab and a network cut, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.app import eventually, running
from tests.support.browser import type_into
from tests.support.cable import Cable
from tests.ui import parrot
from tests.ui.chat.conftest import MODELS
from tokendial.storage.conversations.store import Store

LOST = "The connection to the app was lost."


@pytest.fixture
def cable(local):
    with Cable(local.url) as cable:
        yield cable


def test_a_reload_and_a_second_tab_rejoin_a_reply_in_the_queue_and_in_mid_flow(chat):
    asked = len(parrot.requests)
    chat.send("<queue>one<wait> two<wait> three")
    expect(chat.view.locator(".td-status")).to_contain_text("number 3")
    chat.reload()
    other = chat.second_tab()
    for tab in (chat, other):
        expect(tab.view.locator(".td-status")).to_contain_text("number 3")
        expect(tab.box).to_be_empty()
    parrot.go_on.release(2)
    expect(chat.answer).to_have_text("one two")
    chat.reload()
    for tab in (chat, other):
        expect(tab.answer).to_have_text("one two")
        expect(tab.button("Copy")).to_have_count(1)  # the question's
    other.button("Stop").click()
    for tab in (chat, other):
        expect(tab.replies).to_contain_text("Stopped.")
        expect(tab.answer).to_have_text("one two")
    assert len(parrot.requests) == asked + 1
    other.button("Copy").click()
    assert other.page.evaluate("navigator.clipboard.readText()") == "one two"


def test_a_reload_while_the_model_loads_keeps_the_message(start_app, parrots, visit):
    chat = visit(start_app(wait=False, model=["parrot:slow"]).url)
    chat.send("patience")
    expect(chat.view.locator(".td-status")).to_contain_text("Downloading")
    chat.reload()
    expect(chat.view.locator(".td-bubble")).to_have_text("patience")
    parrot.go_on.release()
    expect(chat.answer).to_have_text("patience")
    expect(chat.box).to_be_empty()


def test_a_ten_second_cut_loses_no_token_and_reloads_nothing(cable, visit):
    chat, loads = visit(cable.url), []
    chat.page.on("load", loads.append)
    chat.button("Tokens").click()
    chat.send("one<wait> two three<wait> four")
    tokens = chat.view.locator(".lab-text")
    expect(tokens).to_have_text("one")
    cable.cut()
    parrot.go_on.release()
    expect(chat.view.locator(".td-offline")).to_contain_text(LOST)
    chat.set_dials(temperature=1.5)
    type_into(chat.system, "Typed in the dark.")
    chat.page.wait_for_timeout(10_000)
    cable.mend()
    expect(tokens).to_have_text("one two three")
    expect(chat.view.locator(".td-offline")).to_have_count(0)
    parrot.go_on.release()
    chat.idle()
    expect(tokens).to_have_text("one two three four")
    expect(chat.system).to_have_value("Typed in the dark.")
    expect(chat.error).to_be_empty()
    assert not loads


def test_a_message_sent_during_a_cut_waits_for_it_to_end_or_comes_back(cable, visit):
    chat = visit(cable.url)
    cable.cut()
    chat.send("Anyone there?")
    expect(chat.view.locator(".td-offline")).to_contain_text(LOST)
    chat.button("Stop").click()
    expect(chat.box).to_have_value("Anyone there?")
    chat.box.press("Enter")
    expect(chat.box).to_be_empty()
    cable.mend()
    expect(chat.answer).to_have_text("Anyone there?")
    expect(chat.questions).to_have_count(1)


def test_the_page_goes_on_with_an_app_that_was_restarted(data_dir, tmp_path, parrots, visit):
    settings = {"model": MODELS, "data_dir": tmp_path}
    with Cable("http://127.0.0.1:1") as cable:
        with running(data_dir, **settings) as app:
            cable.point_at(app.url)
            chat = visit(cable.url)
            chat.send("so far<wait> and no further")
            expect(chat.answer).to_have_text("so far")
        with running(data_dir, **settings) as app:
            cable.point_at(app.url)
            expect(chat.replies).to_contain_text("Cut off: the app stopped during this reply.")
            expect(chat.answer).to_have_text("so far")
            assert chat.say("again") == "again"


def test_what_is_typed_or_set_survives_a_reload_in_its_own_tab_only(chat):
    chat.say("first")
    type_into(chat.box, "half a thought")
    type_into(chat.system, "Be odd.")
    chat.set_dials(temperature=1.5, seed=12)
    chat.attach(notes="Some notes.")
    expect(chat.chips).to_have_text(["notes.txt"])
    other = chat.second_tab()
    expect(other.questions).to_have_text(["first"])
    for box in (other.box, other.system, other.dial("seed")):
        expect(box).to_have_value("")
    expect(other.chips).to_have_count(0)
    other.button("New chat").click()
    other.say("second")

    chat.reload()
    expect(chat.questions).to_have_text(["first"])
    expect(chat.conversations).to_have_text(["second", "first"])
    assert "Some notes." in chat.reply_to(lambda: chat.box.press("Enter"))
    ran = parrot.requests[-1]
    assert (ran.messages[0].content, ran.sampling.temperature, ran.sampling.seed) == (
        "Be odd.",
        1.5,
        12,
    )
    assert ran.messages[-1].content.endswith("half a thought")


def test_the_last_chat_clicked_is_the_one_that_shows(chat, monkeypatch):
    for text in ("slow", "quick"):
        chat.say(text)
        chat.button("New chat").click()
    page, answered = Store.page, []

    def slowly(*arguments):
        found = page(*arguments)
        if found.nodes[0].content == "slow":
            parrot.go_on.acquire()
            answered.append(found)
        return found

    monkeypatch.setattr(Store, "page", slowly)
    chat.button("slow").click()
    chat.button("quick").click()
    expect(chat.questions).to_have_text(["quick"])
    with chat.page.expect_response(lambda answer: "<p>slow" in answer.text()):
        parrot.go_on.release()
    eventually(lambda: answered)
    chat.say("still here")
    expect(chat.questions).to_have_text(["quick", "still here"])
