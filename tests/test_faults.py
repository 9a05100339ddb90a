"""Faults that take the whole app to show. Each layer's own are tested beside that layer."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.servers.clients import TIMEOUT, frames_until_done, generate, text_of, websocket
from tests.support.app import eventually, running
from tests.support.models import SMALL

pytestmark = pytest.mark.slow

OTHER = f"llama.cpp:{SMALL}#f32"
ENDLESS = {"prompt": "Once upon a time", "ignore_eos": True}
COUNT = {"prompt": "1, 2, 3, 4, 5,", "max_tokens": 2, "temperature": 0}


@pytest.fixture(scope="module")
def app(data_dir):
    with running(data_dir, model=[SMALL, OTHER], context=4096, parallel=2) as app:
        yield app


def start_endless(ws, id, **fields):
    generate(ws, id, **ENDLESS, **fields)
    while (frame := json.loads(ws.recv(TIMEOUT)))["type"] != "delta":
        assert frame["type"] != "error", frame


def cancel(ws, id):
    """The reply's last frame, which says `cancelled` only if it was still running."""
    ws.send(json.dumps({"type": "cancel", "id": id}))
    return frames_until_done(ws, id)[id][-1]


def test_a_model_switched_and_unloaded_under_live_streams_fails_only_its_own(app):
    with websocket(app.url + "/ws") as staying, websocket(app.url + "/ws") as switching:
        start_endless(staying, "first")
        start_endless(switching, "second", model=OTHER)
        app.catalog.unload(OTHER)
        failure = frames_until_done(switching, "second")["second"][-1]
        assert "unloaded" in failure["error"]["message"]

        generate(switching, "again", model=OTHER, **COUNT)
        assert text_of(frames_until_done(switching, "again")["again"]) == " 6"
        assert cancel(staying, "first")["reason"] == "cancelled"
    eventually(lambda: not any(map(app.catalog.admission.streams, (app.catalog.default, OTHER))))


@pytest.mark.parametrize("unit", ["a", "7", "字", "<", "\0"])
def test_a_megabyte_without_spaces_is_refused_while_another_visitor_streams(app, unit):
    text = unit * (10**6 // len(unit.encode()))
    bodies = {
        "/v1/chat/completions": {"messages": [{"role": "user", "content": text}]},
        "/v1/completions": {"prompt": text},
        "/llm": {"content": text},
    }

    def post(route):
        return requests.post(app.url + route, json=bodies[route], timeout=TIMEOUT)

    with websocket(app.url + "/ws") as ws, ThreadPoolExecutor() as threads:
        start_endless(ws, "story")
        for answer in threads.map(post, bodies):
            assert answer.status_code == 400
            # "about" is said only when counting stopped early.
            assert "The prompt is about" in answer.json()["error"]["message"]
        assert cancel(ws, "story")["reason"] == "cancelled"
