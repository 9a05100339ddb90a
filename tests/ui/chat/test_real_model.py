"""The chat in Chromium, with the real 135M model."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
from gradio_client import Client
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.support.app import eventually
from tests.support.browser import type_into
from tests.support.models import SMALL
from tokendial.core import Finish, Started
from tokendial.ui import runs

STORY = "Tell me a very long story about a dragon."


def over_websocket(app):
    with connect(app.addresses["ws"]) as socket:
        socket.send("What is the capital of France? Answer in one word.")
        return "".join(iter(socket.recv, "<!end!>"))


def over_sse(app):
    body = {"content": "What is the capital of Italy?", "params": {"max_length": 12, "top_k": 1}}
    with httpx.stream("POST", f"{app.addresses['api']}/llm", json=body, timeout=120) as response:
        events = [line for line in response.iter_lines() if line.startswith("data:")]
    return "".join(json.loads(event.removeprefix("data:"))["text"] for event in events)


def keep_asking(ask, app, done):
    replies = [ask(app)]
    while not done.is_set():
        replies.append(ask(app))
    return replies


def test_one_conversation_goes_on_from_one_engine_to_the_other(start_app, visit):
    chat = visit(start_app().url)
    chat.set_dials(max_tokens=8, temperature=0)
    assert "Paris" in chat.say("Name the capital of France.")
    expect(chat.facts).to_contain_text("llama.cpp")
    chat.choose(f"transformers:{SMALL}")
    chat.set_dials(max_tokens=8, temperature=0)
    assert "Rome" in chat.say("And of Italy?")
    expect(chat.facts).to_contain_text("transformers")


def test_chat_slide_stop_switch_and_reset_while_programs_stream(start_app, visit):
    app = start_app(max_reply_tokens=300)
    chat, done = visit(app.url), threading.Event()
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(keep_asking, ask, app, done) for ask in (over_websocket, over_sse)]
        try:
            chat.set_dials(max_tokens=12, top_p=1, seed=1)
            chat.slider("temperature").press("Home")
            greedy = chat.say("What is the capital of Japan?")
            assert "Tokyo" in greedy
            expect(chat.facts).to_contain_text("llama.cpp")
            expect(chat.facts).to_contain_text("tok/s")
            expect(chat.facts).to_contain_text("seed 1")
            chat.set_dials(seed=2)
            assert chat.retry() == greedy
            chat.slider("temperature").press("End")
            assert chat.retry() != greedy

            chat.set_dials(max_tokens=0, temperature=3)
            chat.send(STORY)
            expect(chat.replies).to_have_count(2)
            expect(chat.answer).not_to_be_empty()
            chat.button("Stop").click()
            expect(chat.replies.last).to_contain_text("Stopped.")
            expect(chat.answer).not_to_be_empty()

            chat.choose(f"transformers:{SMALL}")
            chat.set_dials(max_tokens=4, temperature=0)
            assert chat.say("Say hello.")
            expect(chat.facts).to_contain_text("transformers")
            expect(chat.questions).to_have_count(3)

            chat.set_dials(max_tokens=0, temperature=3)
            chat.send(STORY)
            expect(chat.replies).to_have_count(4)
            chat.button("Reset").click()
            expect(chat.replies).to_have_count(0)
            expect(chat.conversations).to_have_count(0)
            assert app.catalog.admission.streams(f"transformers:{SMALL}") == 0
        finally:
            done.set()
    chat.reload()
    assert chat.replies.count() == chat.conversations.count() == 0
    websocket, sse = (client.result() for client in clients)
    assert all(websocket)
    assert all("Rome" in reply for reply in sse)


def test_a_cut_reply_continues_and_shows_its_prompt_and_tokens(app, visit):
    chat = visit(app.url)
    chat.set_dials(max_tokens=6, temperature=0)
    start = chat.say(STORY)
    expect(chat.replies.last).to_contain_text("Cut off at the token limit.")
    longer = chat.reply_to(chat.button("Continue").click)
    assert longer.startswith(start)
    assert len(longer) > len(start)

    chat.button("Show the prompt").click()
    expect(chat.dialog).to_contain_text(f"<|im_start|>user\n{STORY}<|im_end|>")
    chat.page.keyboard.press("Escape")

    chat.button("Tokens").click()
    expect(chat.replies.last.locator(".lab-text .lab-token")).to_have_count(12)
    chat.retry()
    expect(chat.replies.last.locator(".lab-text.ended .lab-token")).to_have_count(6)
    chat.button("Tokens").click()

    chat.unfold("Shape of the reply")
    type_into(chat.view.get_by_label("Start the reply with"), "Bananas")
    assert chat.retry().startswith("Bananas")
    type_into(chat.view.get_by_label("Start the reply with"), "")
    chat.set_dials(max_tokens=40)
    schema = {"type": "array", "items": {"enum": ["red", "blue"]}, "minItems": 2, "maxItems": 2}
    type_into(chat.view.get_by_label("JSON schema"), json.dumps(schema))
    chat.retry()
    assert len(json.loads(chat.answer.locator("code").inner_text())) == 2


def test_bad_input_is_explained_and_the_typed_text_survives(app, visit):
    chat = visit(app.url)
    chat.send(too_long := "word " * 1500 + "end")
    expect(chat.error).to_contain_text("the context holds 1,024")
    expect(chat.box).to_have_value(too_long)
    chat.set_dials(seed="lucky")
    chat.send("Hello")
    expect(chat.error).to_contain_text("Seed")
    expect(chat.box).to_have_value("Hello")
    assert chat.conversations.count() == 0

    chat.set_dials(seed=2**64 - 1, max_tokens=2)
    chat.say("apple " * 520)
    expect(chat.facts).to_contain_text(f"seed {2**64 - 1}")
    assert int(chat.view.get_by_role("meter").get_attribute("aria-valuenow")) > 520
    chat.say("pear " * 520)
    expect(chat.replies.last).to_contain_text("Oldest messages that the model did not see")


def test_closing_the_tab_frees_the_model_and_keeps_the_partial_reply(app, visit, monkeypatch):
    monkeypatch.setattr(runs, "ABANDONED_SECONDS", 2)
    monkeypatch.setattr(runs, "FOLLOW_SECONDS", 0.2)
    chat, outcomes = visit(app.url), []
    chat.unfold("Stops and bias")
    chat.dial("ignore_eos").check()
    chat.send(STORY)
    expect(chat.answer).not_to_be_empty()
    app.catalog.admission.observers.append(observe := lambda _, outcome: outcomes.append(outcome))
    chat.page.goto("about:blank")
    assert eventually(lambda: outcomes)[0].reason == "cancelled"
    app.catalog.admission.observers.remove(observe)
    chat.page.goto(app.url)
    expect(chat.replies.last).to_contain_text("Stopped.")
    expect(chat.answer).not_to_be_empty()


def test_gradio_client_chats_through_the_one_named_endpoint(app):
    client = Client(app.url, verbose=False, analytics_enabled=False)
    try:
        assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/chat"]
        history = [
            {"role": "user", "content": "I am Ada."},
            {"role": "assistant", "content": "Hi!"},
        ]
        dials = {"temperature": 0, "max_tokens": 16}
        assert "Tokyo" in client.predict("What is Japan's capital?", history, dials=dials)
    finally:
        client.close()


def test_the_owners_prompt_and_live_typing_are_read_ahead(start_app, visit):
    prompt = "You are a patient harbour master. " * 10
    app, outcomes = start_app(system_prompt=prompt, trusted_proxies=["127.0.0.1"]), []
    app.catalog.admission.observers.append(lambda _, outcome: outcomes.append(outcome))
    chat = visit(app.url)
    primed = eventually(lambda: outcomes)[0].usage
    assert primed.prompt_tokens > 70
    chat.set_dials(max_tokens=4)
    chat.button("Live").click()
    assert chat.reply_to(lambda: type_into(chat.box, "What is a neap tide?"))
    _, listened, answered = (outcome.usage for outcome in outcomes)
    assert (listened.completion_tokens, listened.cached_tokens > 70) == (0, True)
    assert answered.completion_tokens == 4


def test_a_file_is_read_while_its_question_is_typed_and_the_draft_is_not_kept(
    start_app, visit, monkeypatch, caplog
):
    caplog.set_level(logging.DEBUG, "tokendial")
    app, ended = start_app(max_streams=1), []
    engine = app.catalog.load()
    start = engine.start

    def watch(request, stream):
        stream.on_end(lambda outcome: ended.append((request, outcome)))
        start(request, stream)

    monkeypatch.setattr(engine, "start", watch)
    chat = visit(app.url)
    chat.set_dials(max_tokens=2)
    chat.attach(log="The quokka slept on the jetty all day. " * 30)
    chat.box.press("a")
    for _ in range(300):  # with never a pause
        if any("quokka" in request.messages[-1].content for request, _ in ended):
            break
        chat.page.keyboard.type("ab", delay=100)
    else:
        raise AssertionError("The file was not read.")
    type_into(chat.box, "Who slept?")
    eventually(lambda: any(r.messages[-1].content.endswith("slept?") for r, _ in ended))
    files = [file for file in app.settings.data_dir.iterdir() if file.is_file()]
    assert files
    assert not any(b"quokka" in file.read_bytes() for file in files)

    assert chat.reply_to(lambda: chat.box.press("Enter"))
    (usage,) = (outcome.usage for request, outcome in ended if not request.prefill_only)
    assert usage.cached_tokens > usage.prompt_tokens - 32 > 300
    assert "quokka" not in caplog.text

    held = []  # requests that never end by themselves

    def hold(request, stream):
        held.append(stream)
        stream.put(Started(sampling=request.sampling))
        stream.on_cancel(lambda: stream.put(Finish("cancelled")))

    monkeypatch.setattr(engine, "start", hold)
    type_into(chat.box, STORY)
    chat.page.wait_for_timeout(1500)
    eventually(lambda: held)
    chat.box.press("Enter")
    expect(chat.replies).to_have_count(2)
    chat.button("Stop").click()
    expect(chat.replies.last).to_contain_text("Stopped.")
    chat.page.wait_for_timeout(1500)
    assert all(stream.ended for stream in held)
