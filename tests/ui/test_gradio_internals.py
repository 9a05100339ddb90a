"""These fail when Gradio moves a name that it does not document."""

import inspect
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gradio as gr
import pytest
from gradio import networking, tunneling
from gradio_client import Client

from tokendial.core.errors import SettingsError
from tokendial.servers.hosting.page import within_loop
from tokendial.ui import assets, gradio_internals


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
def test_the_queue_is_tuned(start_app, caplog):
    assert_answers(app := start_app())
    assert "untuned" not in caplog.text
    assert len(app._blocks._queue.active_jobs) == gradio_internals.MAX_EVENTS


def test_the_stock_queue_is_left_alone_when_a_name_has_moved(blocks, monkeypatch, caplog):
    monkeypatch.setattr(gradio_internals, "_QUEUE_NAMES", ("sleep_when_free", "renamed"))
    within_loop(lambda: gradio_internals.lighten_queue(blocks))
    assert "has no renamed, so its queue runs untuned" in caplog.text
    assert blocks._queue.sleep_when_free != gradio_internals.QUEUE_POLL or sys.platform == "win32"


def test_gradios_own_client_asks_the_hub_for_a_token_as_our_script_does():
    ours = (assets.ROOT / "static" / "zerogpu.js").read_text("utf-8")
    bundles = Path(gr.__file__).parent.glob("templates/frontend/assets/index-*.js")
    theirs = "".join(path.read_text("utf-8") for path in bundles)
    for name in ("window.supports_zerogpu_headers", "zerogpu-headers", "https://huggingface.co"):
        assert name in ours
        assert name in theirs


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
