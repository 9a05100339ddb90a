"""The side panel in Chromium: it shows the setup that will run, and gives back the one that did."""

import pytest
from playwright.sync_api import expect

from tests.support.app import running
from tests.support.browser import ChatPage, type_into
from tests.ui import parrot

PERSONAS = [("Plain", ""), ("Poet", "Rhyme."), ("Poet", "Scan.")]


@pytest.fixture(scope="module")
def with_personas(data_dir, parrots):
    personas = [{"name": name, "prompt": prompt} for name, prompt in PERSONAS]
    with running(data_dir, model=["parrot:grey"], personas=personas, max_reply_tokens=50) as app:
        yield app


def system_that_ran():
    first = parrot.requests[-1].messages[0]
    return first.content if first.role == "system" else ""


def test_the_persona_box_names_the_prompt_and_changes_it_only_by_a_choice(with_personas, visit):
    chat = visit(with_personas.url)
    persona = chat.view.get_by_label("Persona")
    expect(persona).to_have_value("Plain")
    expect(chat.view.locator(".td-dial-max_tokens")).to_contain_text("allows 50 tokens")
    chat.say("one")
    assert system_that_ran() == ""

    persona.click()
    chat.view.get_by_role("option", name="Poet (2)").click()
    chat.reload()
    expect(persona).to_have_value("Poet (2)")
    chat.say("two")
    assert system_that_ran() == "Scan."

    type_into(chat.system, "My own.")
    expect(persona).to_have_value("")
    for leave in (chat.box.click, lambda: persona.press("Tab"), lambda: persona.press("Escape")):
        persona.click()
        leave()
    chat.say("three")
    assert system_that_ran() == "My own."

    persona.click()
    chat.view.get_by_role("option", name="Plain").click()
    expect(chat.system).to_have_value("")
    chat.button("Take back").click()
    expect(chat.system).to_have_value("My own.")


def test_each_version_and_each_chat_brings_back_its_own_setup(chat):
    start = chat.view.get_by_label("Start the reply with")
    chat.unfold("Shape of the reply")
    type_into(chat.system, "Old.")
    type_into(start, "Well,")
    chat.set_dials(seed=5)
    chat.say("question")
    type_into(chat.system, "New.")
    chat.set_dials(seed="")
    chat.retry()
    for temperature in (0.9, 0.3):  # which leaves nothing unsent
        chat.set_dials(temperature=temperature)
    chat.button("Previous version").click()
    expect(chat.system).to_have_value("Old.")
    expect(chat.toasts).to_have_count(0)
    chat.reload()
    chat.unfold("Shape of the reply")
    expect(chat.system).to_have_value("Old.")
    expect(chat.dial("seed")).to_have_value("5")

    chat.set_dials(temperature=0.9)
    chat.button("New chat").click()
    expect(start).to_have_value("")
    chat.say("another")
    assert not parrot.requests[-1].reply_start
    chat.button("question").click()
    expect(start).to_have_value("Well,")

    type_into(chat.system, "Unsent.")
    chat.button("Show the prompt").click()
    expect(chat.dialog).to_contain_text("Old.")
    chat.button("Use these settings").click()
    expect(chat.system).to_have_value("Old.")
    type_into(chat.system, "Newer.")
    for system in ("Unsent.", "Newer."):
        chat.button("Take back").click()
        expect(chat.system).to_have_value(system)


def test_a_dials_link_sets_the_dials_and_leaves_the_chats_prompt_and_model(local, chat):
    chat.choose("parrot:plain")
    type_into(chat.system, "Stay.")
    chat.say("one")
    page = chat.page.context.new_page()
    page.goto(f"{local.url}/?temperature=1.25")
    linked = ChatPage(page).ready()
    expect(linked.dial("temperature")).to_have_value("1.25")
    linked.say("two")
    expect(linked.facts).to_contain_text("plain")
    assert (system_that_ran(), parrot.requests[-1].sampling.temperature) == ("Stay.", 1.25)


def test_a_chat_whose_model_is_gone_says_which_will_answer(local, chat):
    model = local.catalog.add("parrot:passing")
    chat.reload()
    chat.choose("parrot:passing")
    chat.send("farewell<wait>")
    expect(chat.answer).to_have_text("farewell")
    chat.button("Stop").click()
    expect(chat.button("Continue")).to_be_visible()
    local.catalog.remove(model)
    later = chat.second_tab()
    expect(later.error).to_contain_text("parrot:passing, which is no longer offered. grey will")
    expect(later.facts).to_contain_text("passing")
    expect(later.button("Continue")).to_have_count(0)
