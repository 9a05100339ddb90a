"""A server that hangs, dies or talks nonsense fails one request, with its cause."""

import itertools
import logging
import threading
import traceback

import pytest

from tests.engines.peers.programs import free_port
from tests.engines.remote.scripted import DROP, FINE, HANG, Scripted, delta
from tokendial.core import Request
from tokendial.core.errors import (
    Busy,
    EngineUnavailable,
    GenerationError,
    GenerationTimeout,
    InvalidRequest,
    ModelError,
)
from tokendial.core.events import Token
from tokendial.engines import open_engine
from tokendial.engines.remote import client as transport


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(transport, "RETRY_PAUSES", (0, 0))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (DROP, "closed the connection"),
        ({"error": {"message": "CUDA out of memory", "code": 500}}, "CUDA out of memory"),
        ({"error": "model unloaded"}, "model unloaded"),
        ({"object": "error", "message": "engine dead"}, "engine dead"),
        (b'{"error_code": 10402, "text": "node lost"}\n', "node lost"),
        (b'error: {"code": 500, "message": "slot failed"}\n\n', "slot failed"),
        (b"data: <html>\n\n", "does not know"),
        (b"data: " + b"[" * 100_000 + b"\n\n", "does not know"),
        ({"choices": "none"}, "does not know"),
        (b"data: [DONE]\n\n", "before its end"),
        (delta(finish="abort"), "abort"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_in_mid_reply_is_raised_after_the_text_and_never_retried(connect, fault, cause):
    server, engine = connect()
    server.script.append([delta("So far"), fault])
    texts = []
    with pytest.raises(GenerationError, match=cause):
        for event in engine.stream(Request("Hi")):
            texts += [event.text] if isinstance(event, Token) else []
    assert (texts, len(server.bodies)) == (["So far"], 1)
    assert engine.chat("Hi").text == "Fine"


def test_a_passing_failure_before_the_first_token_is_retried(connect):
    server, engine = connect()
    server.script += [(503, "loading"), [DROP]]
    assert (engine.chat("Hi").text, len(server.bodies)) == ("Fine", 3)


@pytest.mark.parametrize(
    ("status", "error", "tries"),
    [
        (429, Busy, 3),
        (502, EngineUnavailable, 3),
        (400, InvalidRequest, 1),
        (500, GenerationError, 1),
        (307, EngineUnavailable, 1),
    ],
)
def test_a_status_becomes_our_error_before_any_event(connect, status, error, tries):
    server, engine = connect()
    server.script += [(status, {"detail": "because"})] * 3
    with pytest.raises(error, match=r"because|redirects"):
        next(iter(engine.stream(Request("Hi"))))
    assert len(server.bodies) == tries


@pytest.mark.parametrize("answer", [[delta("So"), HANG], itertools.repeat(b": ping\n\n")])
def test_a_silent_server_times_out(connect, answer):
    server, engine = connect(remote_timeout=1)
    server.script.append(answer)
    with pytest.raises(GenerationTimeout, match="--remote-timeout"):
        engine.chat("Hi")
    assert len(server.bodies) == 1


def test_a_hung_request_holds_up_no_other_and_cancelling_it_hangs_up(connect):
    server, engine = connect()
    server.script.append([HANG])
    stuck = engine.stream(Request("Hi"))
    server.hung.wait()
    assert engine.chat("Hi").text == "Fine"
    stuck.cancel()
    assert stuck.reply().finish.reason == "cancelled"
    server.hung_up.wait()


def test_closing_fails_live_streams_and_leaves_no_thread(connect):
    before = set(threading.enumerate())
    server, engine = connect()
    server.script.append([HANG])
    stuck = engine.stream(Request("Hi"))
    server.hung.wait()
    engine.close()
    for request in (stuck.reply, lambda: engine.chat("Hi")):
        with pytest.raises(EngineUnavailable, match="unloaded"):
            request()
    assert "tokendial-remote" not in {t.name for t in set(threading.enumerate()) - before}


def test_replies_share_one_connection(connect):
    server, engine = connect()
    server.script += [FINE] * 3
    assert [engine.chat("Hi").text for _ in range(3)] == ["Fine"] * 3
    assert len(server.clients) == 1


@pytest.mark.parametrize("status", [400, 401, 500])
def test_the_key_reaches_no_message_and_no_log(connect, caplog, status):
    key = "sk-" + "secret"
    caplog.set_level(logging.DEBUG)
    server, engine = connect(remote_key=key)
    server.script.append((status, {"error": {"message": f"Bad header: Bearer {key}"}}))
    with pytest.raises((InvalidRequest, EngineUnavailable, GenerationError)) as caught:
        engine.chat("Hi")
    assert key not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert key not in repr(engine.info)


def test_a_server_that_is_down_is_named():
    port = free_port()
    with pytest.raises(EngineUnavailable, match=f"127.0.0.1:{port} cannot be reached"):
        open_engine(f"openai:http://127.0.0.1:{port}/v1")


@pytest.mark.parametrize(
    ("spec", "options", "advice"),
    [
        ("openai:{host}/v1", {}, "Write it like"),
        ("openai:http://127.0.0.1:99999", {}, "Write it like"),
        ("openai:http://me:pw@{host}/v1", {}, "--remote-key"),
        ("openai:http://{host}/v1?key=pw", {}, "--remote-key"),
        ("openai:http://{host}/v1", {"remote_key": "pw\npw"}, "Copy it again"),
        ("openai:http://{host}/v1#absent", {}, "It serves m, n:latest"),
        ("openai:http://{host}/wrong", {}, "404"),
        ("triton:http://{host}", {}, "#MODEL"),
    ],
)
def test_a_mistaken_source_says_how_to_mend_it(spec, options, advice):
    with Scripted("someone") as server, pytest.raises(ModelError, match=advice) as caught:
        open_engine(spec.format(host=server.url.removeprefix("http://")), **options)
    assert "pw" not in str(caught.value)
