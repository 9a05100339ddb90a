"""The app as a whole: every client at once, in a terminal, and inside another app."""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path

import pytest
import requests
import uvicorn
from fastapi import FastAPI
from fastapi.responses import PlainTextResponse
from gradio_client import Client
from openai import OpenAI
from websockets.exceptions import ConnectionClosed

from tests.servers import clients
from tests.support.app import DEFAULTS, eventually, private_data_dir, running
from tests.support.models import SMALL
from tokendial.app import mount
from tokendial.core.errors import SettingsError

ROOT = Path(__file__).parents[1]


def by_openai(app, first, second):
    with OpenAI(base_url=app.addresses["api"] + "/v1", api_key="none") as client:
        messages = []
        for text in (first, second):
            messages.append({"role": "user", "content": text})
            chunks = client.chat.completions.create(model=SMALL, messages=messages, stream=True)
            said = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
            messages.append({"role": "assistant", "content": said})
    return said


def by_plain_websocket(app, first, second):
    with clients.websocket(app.addresses["ws"]) as chat:
        chat.send(first), chat.send(second)
        clients.plain_reply(chat)
        return "".join(clients.plain_reply(chat))


def by_duplex(app, first, second):
    with clients.websocket(app.addresses["duplex"]) as duplex:
        for text in (first, second):
            duplex.send(text), duplex.send("<idle>")
            said = duplex.recv(clients.TIMEOUT)
    return said


def by_json_websocket(app, first, second):
    with clients.websocket(app.url + "/ws") as ws:
        for id, text in enumerate((first, second)):
            clients.generate(ws, id, messages=[{"role": "user", "content": text}])
        return clients.text_of(clients.frames_until_done(ws, 0, 1)[1])


def by_sse(app, first, second):
    said = clients.llm_text(app.addresses["api"], first)
    return clients.llm_text(app.url, f"<用户>{first}<AI>{said}<用户>{second}<AI>")


def by_gradio_client(app, first, second):
    with closing(Client(app.url, verbose=False, analytics_enabled=False)) as client:
        said = client.predict(first, None, None, None, api_name="/chat")
        history = [{"role": "user", "content": first}, {"role": "assistant", "content": said}]
        return client.predict(second, history, None, None, api_name="/chat")


def by_tcp(app, first, second):
    with clients.raw_socket(app.addresses["tcp"]) as chat:
        for text in (first, second):
            clients.tcp_send(chat, text)
            said = clients.tcp_reply(chat)
    return said


@pytest.mark.slow
def test_every_client_chats_at_once_and_none_sees_anothers_text(start_app, monkeypatch):
    app = start_app(tcp_port=0, max_reply_tokens=12, parallel=8)
    kinds = (
        by_openai,
        by_plain_websocket,
        by_duplex,
        by_json_websocket,
        by_sse,
        by_gradio_client,
        by_tcp,
    )
    talkers = {f"QZ{7001 + 13 * index}": kind for index, kind in enumerate(kinds * 2)}
    engine, heard = app.catalog.load(), {word: [] for word in talkers}
    start, everyone = engine.start, threading.Barrier(len(talkers))

    def record(request, stream):
        [word] = [word for word in talkers if any(word in m.content for m in request.messages)]
        if not request.prefill_only:
            pieces, put = [], stream.put
            stream.put = lambda event: (pieces.append(getattr(event, "text", "")), put(event))
            heard[word].append(pieces)
            if heard[word][0] is pieces:  # so that they really are batched
                everyone.wait(clients.TIMEOUT)
        start(request, stream)

    def talk(word):
        return talkers[word](app, f"My code word is {word}.", f"Say the word {word} again.")

    monkeypatch.setattr(engine, "start", record)
    with ThreadPoolExecutor(len(talkers)) as pool:
        replies = dict(zip(talkers, pool.map(talk, talkers), strict=True))
    for word, reply in replies.items():
        assert reply.strip() in ["".join(pieces).strip() for pieces in heard[word]], talkers[word]
        assert not any(other in reply for other in talkers if other != word)
    assert sum(map(bool, replies.values())) >= len(talkers) - 2  # a sampled reply may be empty


@contextmanager
def terminal(data_dir, *flags, **variables):
    """`python app.py`, with its two outputs as one."""
    ports = ["--port=0", "--api-port=0", "--ws-port=off", "--duplex-port=off", "--threads=1"]
    command = [sys.executable, ROOT / "app.py", f"--data-dir={data_dir}", *ports, *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(
        command, cwd=data_dir, env={**os.environ, **variables}, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    lines = []
    while not lines or text not in lines[-1]:
        lines.append(process.stdout.readline())
        assert lines[-1], "".join(lines)
    return lines


@pytest.mark.slow
def test_it_prints_its_addresses_opens_the_page_and_ends_on_ctrl_c_in_mid_reply(data_dir, tmp_path):
    opened = tmp_path / "opened"
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    browser.chmod(0o755)
    with (
        private_data_dir(data_dir) as folder,
        terminal(
            folder, f"--model=llama.cpp:{SMALL}", "--parallel=2", BROWSER=str(browser)
        ) as process,
    ):
        lines = read_until(process, "Ready")
        page, api = [line.split()[-1] for line in lines if "://" in line]
        assert eventually(lambda: opened.exists() and opened.read_text().strip()) == page
        body = {
            "prompt": "A private prompt",
            "ignore_eos": True,
            "max_tokens": 4000,
            "stream": True,
        }
        with (
            requests.get(page + "/gradio_api/heartbeat/tab", stream=True),
            requests.post(api + "/v1/completions", json=body, stream=True),
            clients.websocket(page + "/ws") as ws,
        ):
            clients.generate(ws, 1, prompt="A private prompt", ignore_eos=True)
            ws.recv()
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        assert process.stdout.read() == ""  # no traceback, and no prompt


@pytest.mark.slow
def test_sigterm_ends_it_while_the_model_hangs_in_loading(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        model = f"--model=openai:http://127.0.0.1:{mute.getsockname()[1]}/v1"
        with terminal(tmp_path, model, "--no-browser") as process:
            page = read_until(process, "Page")[-1].split()[-1]
            with clients.websocket(page + "/ws/chat") as chat:
                chat.send("Hello?")
                assert requests.get(page + "/health").status_code == 503
                process.terminate()
                assert process.wait(30) == 0
            assert "Traceback" not in process.stdout.read()


@contextmanager
def served(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def test_one_call_mounts_the_page_and_routes_in_a_users_app(data_dir):
    @asynccontextmanager
    async def lifespan(_):
        yield {"greeting": "mine"}

    theirs, key = FastAPI(lifespan=lifespan), {"Authorization": "Bearer key"}
    theirs.add_route("/own", lambda request: PlainTextResponse(request.state.greeting))
    with private_data_dir(data_dir) as folder:
        mount(theirs, "/chat", data_dir=folder, api_key="key", max_frame=2000, **DEFAULTS)
        with served(theirs) as root:
            url = root + "/chat"
            assert requests.get(root + "/own").text == "mine"
            eventually(lambda: requests.get(url + "/health").ok)
            assert 'action="/chat/login"' in requests.get(url, headers={"Accept": "text/html"}).text
            assert requests.get(url + "/config", headers=key).json()["root"] == url
            assert requests.get(url + "/docs/static/swagger-ui.css", headers=key).ok
            reply = clients.llm_text(url, "Hi", headers=key, temperature=0, max_length=2)
            with closing(
                Client(url, headers=key, verbose=False, analytics_enabled=False)
            ) as client:
                dials = {"temperature": 0, "max_tokens": 2}
                assert client.predict("Hi", None, None, dials, api_name="/chat") == reply != ""
            with (
                clients.websocket(url + "/ws?api_key=key") as ws,
                pytest.raises(ConnectionClosed, match="--max-frame"),
            ):
                ws.send("a" * 2001)
                ws.recv(clients.TIMEOUT)


def test_a_closed_app_leaves_no_page_in_memory(data_dir):
    with running(data_dir) as app:
        assert requests.get(app.url).ok
        page = weakref.ref(app._blocks)
    del app

    def freed():
        gc.collect()
        return page() is None

    eventually(freed, 20)


def test_a_misspelt_setting_for_mount_is_named():
    with pytest.raises(SettingsError, match=r"apikey.*api_key"):
        mount(FastAPI(), apikey="key")
