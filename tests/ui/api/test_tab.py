"""The snippets are copied from the page in Chromium, run, and held to the page's own reply."""

import json
import os
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import uvicorn
from axe_playwright_python.sync_playwright import Axe
from fastapi import FastAPI
from playwright.sync_api import expect

from tests.support.app import eventually, private_data_dir
from tests.support.browser import ChatPage, type_into
from tests.support.models import SMALL
from tokendial.app import mount

KEY, LOGIN = "the-real-key", "José:contraseña$密"
CLIENTS = ("curl", "Python", "JavaScript", "Responses", "Anthropic", "WebSocket")
AWKWARD = 'It\'s "so" \\n \\\nJSON\n$(echo no) `x` ${y} </script><!-- 你好 🙂'
CLIPBOARD = ["clipboard-read", "clipboard-write"]


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(f'<script type="module">{self.server.script}</script>'.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def other_site():
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as site:
        site.url = f"http://localhost:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        yield site
        site.shutdown()


@contextmanager
def serving(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(site, log_config=None, ws="websockets-sansio"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def url(data_dir, other_site):
    """Under a prefix and behind a sign-in, in f32 so that rounding cannot flip a token."""
    exact = {"model": [f"llama.cpp:{SMALL}#f32"], "dtype": "float32", "threads": 1, "context": 192}
    guard = {"api_key": KEY, "users": [LOGIN], "allowed_origins": [other_site.url]}
    with private_data_dir(data_dir) as folder:
        mount(site := FastAPI(), "/demos/chat", data_dir=folder, **exact, **guard)
        with serving(site) as root:
            eventually(lambda: httpx.get(f"{root}/demos/chat/health").is_success)
            yield f"{root}/demos/chat"


@pytest.fixture
def sign_in(url, new_page):
    def open_chat(username="", password=KEY):
        page = new_page(permissions=CLIPBOARD)
        page.request.post(f"{url}/login", form={"username": username, "password": password})
        page.goto(f"{url}/")
        return ChatPage(page).ready()

    return open_chat


@pytest.fixture
def run(new_page, other_site, monkeypatch):
    """Runs a snippet as its notes say to, and returns the reply that it prints."""
    monkeypatch.setenv("TOKENDIAL_API_KEY", KEY)
    monkeypatch.setenv("TOKENDIAL_LOGIN", LOGIN)

    def curl(code):
        done = subprocess.run(["sh"], input=code.encode(), capture_output=True, env=os.environ)
        answer = json.loads(done.stdout)
        assert "error" not in answer
        return answer["choices"][0]["message"]["content"]

    def python(code):
        printed = []
        names = {"print": lambda text, **_: printed.append(text)}
        exec(code, names)
        if "client" in names:
            names["client"].close()
        return "".join(printed)

    def javascript(code):
        other_site.script = code.replace("YOUR_API_KEY", KEY).replace("NAME:PASSWORD", LOGIN)
        with (page := new_page()).expect_console_message() as logged:
            page.goto(other_site.url)
        return logged.value.text

    runners = dict(zip(CLIENTS, (curl, python, javascript, python, python, python), strict=True))
    return lambda snippets: {name: runners[name](code) for name, code in snippets.items()}


def copied(chat, button):
    chat.button(button).click()
    return chat.page.evaluate("navigator.clipboard.readText()")


def snippets(chat, source=None, clients=CLIENTS):
    chat.tab("API")
    if source:
        chat.button(source).click()
    found = {}
    for name in clients:
        chat.button(name).click()
        found[name] = copied(chat, "Copy code")
        assert chat.view.locator(".api-card code").text_content() == found[name]
        assert KEY not in found[name]
        assert LOGIN not in found[name]
    chat.tab("Chat")
    return found


def last_reply(chat):
    """As the model wrote it, before Markdown."""
    text = copied(chat, "Copy")
    assert text.strip()
    return text


def from_all(reply):
    return dict.fromkeys(CLIENTS, reply)


def test_every_snippet_gives_the_pages_reply_with_its_drawn_seed(sign_in, run):
    chat = sign_in()
    type_into(chat.view.locator("#td-system textarea"), "You are a 'poet'.")
    chat.unfold("Repetition")
    chat.set_dials(max_tokens=10, temperature=2, repetition_penalty=1.3)
    chat.say(AWKWARD)
    reply = last_reply(chat)
    chat.set_dials(temperature=0)  # moving a dial afterwards must not change them
    found = snippets(chat)
    assert run(found) == from_all(reply)
    sent = json.loads(found["curl"].partition("<<'JSON'\n")[2].removesuffix("JSON\n"))
    assert [turn["content"] for turn in sent["messages"]] == ["You are a 'poet'.", AWKWARD]

    greedy = run(snippets(chat, "Current dials", ["curl"]))["curl"]
    chat.retry()
    assert greedy == last_reply(chat) != reply


def test_dropped_turns_a_64_bit_seed_and_a_continued_reply_are_reproduced(sign_in, run):
    chat = sign_in(*LOGIN.split(":"))
    chat.set_dials(max_tokens=6, temperature=2, seed=2**64 - 3)
    chat.say("Count with me: " + "one two three " * 44)
    chat.say("Now stop counting, and tell me a very long story about a dragon and a knight.")
    expect(chat.replies.last).to_contain_text("Oldest messages that the model did not see: 2")
    start = last_reply(chat)
    chat.set_dials(max_tokens=12)
    chat.reply_to(chat.button("Continue").click)
    reply = last_reply(chat)
    assert len(reply) > len(start)
    assert run(snippets(chat)) == from_all(reply)


def test_a_schema_a_forced_start_and_a_constraint_are_reproduced(sign_in, run):
    chat = sign_in()
    fields = {"name": {"type": "string"}, "1": {"type": "boolean"}}  # JavaScript puts "1" first
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    chat.unfold("Shape of the reply")
    type_into(chat.view.get_by_label("JSON schema"), json.dumps(schema))
    type_into(chat.view.get_by_label("Start the reply with"), '{"name":"Z')
    chat.set_dials(max_tokens=14, temperature=1.5, seed=5)
    chat.say("Invent a cat.")
    reply = last_reply(chat)
    assert reply.startswith('{"name":"Z')
    assert run(snippets(chat)) == from_all(reply)

    type_into(chat.view.get_by_label("Start the reply with"), "")
    chat.view.get_by_label("Hold the reply to").click()
    chat.page.get_by_role("option", name="Choices").click()
    type_into(chat.view.locator("#td-schema textarea"), "Tabby cat")
    chat.page.keyboard.type("\n\n Manx cat ")
    chat.retry()
    assert chat.answer.locator("pre").inner_text().strip() in ("Tabby cat", "Manx cat")
    assert run(snippets(chat)) == from_all(last_reply(chat))
    again = chat.second_tab()
    again.unfold("Shape of the reply")
    expect(again.view.get_by_label("Choices")).to_have_value("Tabby cat\nManx cat")


def test_endpoints_keep_the_prefix_and_answer(url, sign_in):
    chat = sign_in()
    chat.tab("API")
    addresses = chat.view.locator(".api-endpoints code")
    ws = url.replace("http", "ws")
    paths = [f"{url}/v1", url, f"{url}/tokenize"]
    paths += [f"{ws}/ws", f"{ws}/ws/chat", f"{ws}/ws/duplex", f"{url}/llm"]
    expect(addresses).to_have_text([*paths, f"{url}/health", f"{url}/metrics"])
    assert copied(chat, f"Copy {url}/v1") == f"{url}/v1"
    docs = chat.view.get_by_role("link", name="API reference").get_attribute("href")
    assert "swagger" in chat.page.request.get(docs).text()
    expect(chat.view.locator(".api-notes")).to_contain_text("TOKENDIAL_API_KEY")
    assert KEY not in chat.page.content()
    assert not Axe().run(chat.page, context=".api").response["violations"]


@pytest.mark.quick
def test_an_open_app_offers_its_other_ports_and_an_example_that_runs(app, visit, run):
    chat = visit(app.url, permissions=CLIPBOARD)
    chat.set_dials(max_tokens=3)
    found = snippets(chat, clients=["curl", "Python", "WebSocket"])
    assert not any("Authorization" in code or "environ" in code for code in found.values())
    assert all(run(found).values())
    chat.tab("API")
    for name in ("api", "ws", "duplex", "tcp"):
        expect(chat.view.locator(".api-endpoints")).to_contain_text(app.addresses[name])

    chat.tab("Chat")
    chat.set_dials(seed="seven")
    chat.tab("API")
    expect(chat.view.locator(".api-about")).to_contain_text("Seed must be a whole number")
    expect(chat.button("Copy code")).to_be_disabled()


@pytest.mark.parametrize("tabs", [["api"], ["api", "chat"]], ids="+".join)
def test_the_tab_works_when_it_is_first(start_app, new_page, tabs):
    (page := new_page()).goto(start_app(tabs=tabs, system_prompt="Be brief.").url)
    expect(page.locator(".api-card code")).to_contain_text('"content": "Be brief."')
    expect(page.locator(".api-card code")).to_contain_text('"temperature": 0.7')
