"""The page and every server, in front of engines that have no tokenizer here or fewer dials."""

import httpx
import pytest
from playwright.sync_api import expect
from websockets.sync.client import connect

from tests.engines.peers.fixtures import KEY
from tests.servers.clients import llm_text, raw_socket, tcp_reply, tcp_send
from tests.support.app import running
from tests.support.browser import browser, new_page, visit  # noqa: F401
from tests.support.models import SMALL

pytestmark = pytest.mark.slow

QUESTION = "Name the capital of France."
MESSAGES = [{"role": "user", "content": QUESTION}]


@pytest.fixture(scope="module", params=["openai", "triton"])
def remote_app(request, data_dir):
    if request.param == "openai":
        model = f"openai:{request.getfixturevalue('llama_server_url')}/v1"
    else:
        model = f"triton:{request.getfixturevalue('triton_url')}#tensorrt"
    remote = {"model": [model], "remote_key": KEY, "remote_tokenizer": SMALL}
    with running(data_dir, tcp_port=0, max_reply_tokens=4, **remote) as app:
        yield app


def test_the_openai_api_answers_and_refuses_with_a_status(remote_app):
    def chat(**body):
        body = {"model": remote_app.catalog.default, "messages": MESSAGES} | body
        return httpx.post(f"{remote_app.url}/v1/chat/completions", json=body, timeout=None)

    assert chat(temperature=0).json()["choices"][0]["message"]["content"] == "The capital of France"
    assert chat(ngram_penalty=1.5).status_code == 400
    too_long = chat(messages=[{"role": "user", "content": "word " * 3000}], stream=True)
    assert too_long.status_code == 400
    assert too_long.json()["error"]["code"] == "context_length_exceeded"


def test_the_sse_route_answers(remote_app):
    content = f"<用户>{QUESTION}<AI>It is the city of"
    assert "Paris" in llm_text(remote_app.url, content, top_k=1)


def test_both_websockets_answer(remote_app):
    with connect(remote_app.addresses["ws"]) as chat:
        chat.send(QUESTION)
        assert "".join(iter(chat.recv, "<!end!>")).strip()
        chat.send("word " * 3000)
        assert [chat.recv(), chat.recv()] == ["<!too_long!>", "<!end!>"]
    with connect(remote_app.addresses["duplex"]) as duplex:
        duplex.send(QUESTION)
        assert said_when_idle(duplex).strip()


def said_when_idle(duplex):
    while True:
        duplex.send("<idle>")
        try:
            return duplex.recv(timeout=0.5)
        except TimeoutError:
            continue


def test_tcp_answers_though_the_engine_lacks_one_of_its_default_dials(remote_app):
    outcomes = []
    remote_app.catalog.admission.observers.append(lambda model, outcome: outcomes.append(outcome))
    with raw_socket(remote_app.addresses["tcp"]) as chat:
        tcp_send(chat, QUESTION)
        tcp_reply(chat)
    assert outcomes[-1].usage.completion_tokens > 0


@pytest.mark.parametrize("remote_app", ["openai"], indirect=True)
def test_the_page_answers_and_never_sees_the_key(remote_app, visit):  # noqa: F811
    chat = visit(remote_app.url)
    chat.set_dials(temperature=0)
    assert chat.say(QUESTION).strip() == "The capital of France"
    chat.unfold("Repetition")
    expect(chat.dial("ngram_penalty")).to_be_disabled()
    assert KEY not in chat.page.content() + httpx.get(f"{remote_app.url}/config").text
