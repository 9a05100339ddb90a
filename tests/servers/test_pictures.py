"""Pictures through each JSON API. The parrot shows what reached the engine."""

import json
import socket
from contextlib import closing

import gradio_client
import httpx
import openai
import pytest
from websockets.sync.client import connect

from tests.support.app import running
from tests.support.pictures import BLUE_SQUARE, RED_CIRCLE
from tests.ui import parrot
from tokendial.core import Image
from tokendial.engines import open_engine

RED, BLUE = Image.of(RED_CIRCLE), Image.of(BLUE_SQUARE)


@pytest.fixture(scope="module")
def seeing(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:handy", "parrot:grey"]) as app:
        yield app


def by_openai(app, urls, model="parrot:handy"):
    parts = [{"type": "image_url", "image_url": {"url": url, "detail": "low"}} for url in urls]
    messages = [{"role": "user", "content": [{"type": "text", "text": "Look"}, *parts]}]
    with openai.OpenAI(base_url=f"{app.url}/v1", api_key="unused", max_retries=0) as client:
        try:
            return (
                client.chat.completions.create(model=model, messages=messages)
                .choices[0]
                .message.content
            )
        except openai.BadRequestError as error:
            return error.body["message"]


def by_sse(app, urls):
    return httpx.post(f"{app.url}/llm", json={"content": "Look", "images": urls}).text


def by_ws(app, urls):
    messages = [{"role": "user", "content": "Look", "images": urls}]
    with connect(app.url.replace("http", "ws") + "/ws") as peer:
        peer.send(json.dumps({"type": "generate", "id": 1, "messages": messages}))
        return next(frame for frame in peer if json.loads(frame)["type"] in ("delta", "error"))


def by_gradio(app, urls):
    client = gradio_client.Client(app.url, verbose=False, analytics_enabled=False)
    with closing(client):
        try:
            return client.predict("Look", images=urls, api_name="/chat")
        except gradio_client.exceptions.AppError as error:
            return str(error)


@pytest.mark.parametrize("send", [by_openai, by_sse, by_ws, by_gradio])
def test_data_urls_arrive_in_order_and_nothing_else_is_fetched_or_read(seeing, send, tmp_path):
    assert "Look" in send(seeing, [RED.data_url, BLUE.data_url])
    assert parrot.requests[-1].messages[-1].images == (RED, BLUE)

    (tmp_path / "red.png").write_bytes(RED_CIRCLE)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for url in (f"http://127.0.0.1:{listener.getsockname()[1]}/a.png", f"{tmp_path}/red.png"):
            assert "Picture 1 must be a data URL" in send(seeing, [url])
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_blind_model_and_too_many_pictures_are_refused(seeing):
    assert "cannot see pictures" in by_openai(seeing, [RED.data_url], "parrot:grey")
    assert "32 pictures at most" in by_openai(seeing, [RED.data_url] * 33)


def test_an_openai_engine_finds_out_which_model_sees_and_sends_it_the_picture(seeing):
    with open_engine(f"openai:{seeing.url}/v1#parrot:grey") as engine:
        assert "cannot see pictures" in engine.info.why_not("images")
    with open_engine(f"openai:{seeing.url}/v1#parrot:handy", image_size=64) as engine:
        assert engine.chat("Look", images=[RED_CIRCLE]).text == "Look"
    assert parrot.requests[-1].messages[-1].images == (RED.within(64),)
