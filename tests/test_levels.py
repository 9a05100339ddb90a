"""What a rush takes is given back."""

import asyncio
import threading

import httpx

from tests.support.app import eventually
from tokendial.servers.hosting import host
from tokendial.ui import gradio_internals


def workers():
    return {thread for thread in threading.enumerate() if "tokendial-page_" in thread.name}


def test_worker_threads_end_after_a_rush(start_app, monkeypatch):
    monkeypatch.setattr(host, "WORKER_LIFE", 0.2)
    others, app = workers(), start_app()

    async def rush():
        body = {"prompt": "Hi", "max_tokens": 1}
        async with httpx.AsyncClient(base_url=app.url, timeout=60) as client:
            return await asyncio.gather(
                *(client.post("/v1/completions", json=body) for _ in range(20))
            )

    assert {response.status_code for response in asyncio.run(rush())} == {200}
    assert eventually(lambda: not any(thread.is_alive() for thread in workers() - others))


def test_gradio_keeps_only_the_latest_tabs(app):
    tabs = app._blocks.state_holder
    for number in range(gradio_internals.SESSIONS + 5):
        tabs[f"tab {number}"]
    assert len(tabs.session_data) == gradio_internals.SESSIONS
