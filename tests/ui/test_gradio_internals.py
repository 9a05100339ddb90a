"""These fail when Gradio moves a name that it does not document."""

import asyncio
import inspect
import subprocess
import sys
from contextlib import closing

import gradio as gr
import pytest
from fastapi import Request
from gradio import networking, tunneling
from gradio.queueing import Queue
from gradio.routes import App
from gradio_client import Client

from tokendial.core.errors import SettingsError
from tokendial.servers.hosting.page import within_loop
from tokendial.ui import gradio_internals


@pytest.fixture
def blocks():
    return within_loop(lambda: gr.Blocks(analytics_enabled=False))


def assert_answers(app):
    dials = {"temperature": 0, "max_tokens": 2}
    with closing(Client(app.url, verbose=False, analytics_enabled=False)) as client:
        for _ in range(2):  # the queue runs empty in between
            jobs = [client.submit("Hi", None, None, dials, api_name="/chat") for _ in range(3)]
            assert all(job.result(timeout=60) for job in jobs)


@pytest.mark.slow
def test_events_start_without_waiting_for_a_poll(start_app, monkeypatch, caplog):
    monkeypatch.setattr(gradio_internals, "IDLE_POLL", 3600)
    assert_answers(app := start_app())
    assert "untuned" not in caplog.text
    assert len(app._blocks._queue.active_jobs) == gradio_internals.MAX_EVENTS


@pytest.mark.slow
def test_the_stock_queue_serves_when_a_name_has_moved(start_app, monkeypatch, caplog):
    monkeypatch.setattr(gradio_internals, "IDLE_POLL", 3600)  # half a tuning would hang
    # As if Gradio had renamed its clean-up.
    renamed = Queue._cancel_asyncio_tasks
    monkeypatch.delattr(Queue, "_cancel_asyncio_tasks")
    app = start_app()
    monkeypatch.setattr(Queue, "_cancel_asyncio_tasks", renamed, raising=False)
    assert "has no _cancel_asyncio_tasks, so its queue runs untuned" in caplog.text
    assert_answers(app)


def test_an_event_gives_its_payload():
    assert gradio_internals.payload_of(gr.EventData(None, {"run": "a"})) == {"run": "a"}


def test_a_bare_request_gives_its_user():
    async def ask():
        app = App(auth_dependency=lambda request: "ada")
        return await gradio_internals.user_of(Request({"type": "http", "app": app}))

    assert asyncio.run(ask()) == "ada"


def test_a_tunnel_is_asked_for_as_gradio_expects(blocks, monkeypatch):
    signature, asked = inspect.signature(networking.setup_tunnel), {}

    def setup_tunnel(*arguments):
        asked.update(signature.bind(*arguments).arguments)
        return "http://ab.gradio.live"

    monkeypatch.setattr(networking, "setup_tunnel", setup_tunnel)
    assert gradio_internals.open_tunnel(blocks, "127.0.0.1:7860") == "https://ab.gradio.live"
    wanted = {"local_host": "127.0.0.1", "local_port": 7860, "share_token": blocks.share_token}
    assert asked.items() >= wanted.items()


def test_only_share_fails_when_the_tunnel_has_moved(blocks, monkeypatch):
    monkeypatch.delattr(networking, "setup_tunnel")
    with pytest.raises(SettingsError, match="--share could not open a tunnel"):
        gradio_internals.open_tunnel(blocks, "127.0.0.1:7860")


def test_closing_ends_the_tunnels_process(blocks, monkeypatch):
    tunnel = tunneling.Tunnel("", 0, "127.0.0.1", 7860, blocks.share_token, None)
    monkeypatch.setattr(tunneling, "CURRENT_TUNNELS", [tunnel])
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as process:
        tunnel.proc = process
        gradio_internals.close_tunnel(blocks)
        assert process.wait(60) != 0
