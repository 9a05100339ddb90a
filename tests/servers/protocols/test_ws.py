import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.servers.clients import TIMEOUT, frames_until_done, generate, text_of, websocket
from tests.servers.script import HOLD
from tests.support.app import eventually
from tests.support.models import SMALL
from tokendial.core import GenerationError, Notice, Queued, Token
from tokendial.core.dials import DIALS
from tokendial.servers.protocols.ws import Generate

HELLO = [{"role": "user", "content": "Hello"}]


def receive(connection):
    return json.loads(connection.recv(TIMEOUT))


def test_several_replies_share_a_connection_and_one_can_be_cancelled(app):
    with websocket(app.url + "/ws") as ws:
        generate(ws, "long", messages=HELLO, ignore_eos=True)
        generate(ws, 2, prompt="The capital of France is", temperature=0, max_tokens=2, model=SMALL)
        short = []
        while not short or short[-1]["type"] != "finish":
            short += [frame for frame in [receive(ws)] if frame["id"] == 2]
        ws.send('{"type": "cancel", "id": "long"}')
        assert frames_until_done(ws, "long")["long"][-1]["reason"] == "cancelled"
    assert text_of(short).startswith(" Paris")
    assert short[0]["model"] == app.catalog.default
    assert (short[-1]["reason"], short[-1]["usage"]["completion_tokens"]) == ("length", 2)


def test_the_reported_dials_replay_a_reply_and_its_probabilities_are_the_models(terse):
    with websocket(terse.addresses["api"] + "/ws") as ws:
        generate(ws, "a", messages=HELLO, max_tokens=4, logprobs=3, top_k=2)
        frames = frames_until_done(ws, "a")["a"]
    again = terse.catalog.load().chat("Hello", logprobs=3, **frames[0]["sampling"])
    tokens = [token for frame in frames for token in frame.get("tokens", ())]
    assert [token["id"] for token in tokens] == again.ids
    assert bytes(b for token in tokens for b in token["bytes"]).decode() == text_of(frames)
    assert math.isclose(tokens[0]["logprob"], again.tokens[0].logprob, abs_tol=0.3)
    assert len(tokens[0]["alternatives"]) == 3


@pytest.mark.parametrize(
    ("fields", "code", "param"),
    [
        ({"messages": HELLO, "model": "other"}, "model_not_found", None),
        ({"messages": HELLO, "temprature": 1}, "invalid_request", "temprature"),
        ({"messages": HELLO, "owner": ""}, "invalid_request", "owner"),
        ({"messages": HELLO, "prompt": "both"}, "invalid_request", "messages"),
        ({"messages": HELLO, "logprobs": 99}, "invalid_request", "logprobs"),
        ({"messages": [{"role": "king", "content": ""}]}, "invalid_request", "messages.0.role"),
        ({"prompt": [10**6]}, "invalid_request", "prompt"),
        ({"prompt": "word " * 2000}, "context_length_exceeded", None),
    ],
)
def test_errors_are_typed_and_carry_the_id(terse, fields, code, param):
    with websocket(terse.url + "/ws") as ws:
        generate(ws, "a", **fields)
        [frame] = frames_until_done(ws, "a")["a"]
    assert (frame["error"]["code"], frame["error"]["param"]) == (code, param)


def test_every_kind_of_event_has_a_frame(scripted, script):
    thought = Token(reasoning="Hm", id=1, piece=b"\xe4", logprob=-math.inf)
    script.replies = [
        [Queued(2), Queued(1), Notice("note", "Mind"), thought, "Hi", GenerationError("No")]
    ]
    with websocket(scripted.url + "/ws") as ws:
        generate(ws, 0, messages=HELLO, logprobs=0)
        _, queued, notice, delta, error = frames_until_done(ws, 0)[0]
    assert (queued["position"], notice["text"]) == (1, "Mind")
    assert (delta["text"], delta["reasoning"], delta["tokens"][0]["logprob"]) == ("Hi", "Hm", -9999)
    assert error["error"]["code"] == "generation_error"


def test_a_taken_id_and_a_reply_too_many_are_refused_and_leaving_cancels_all(scripted, script):
    script.replies = [[HOLD]] * 4
    with websocket(scripted.url + "/ws") as ws:
        for id in range(4):
            generate(ws, id, messages=HELLO)
            assert receive(ws)["type"] == "started"
        generate(ws, 0, messages=HELLO)
        assert [(frame := receive(ws))["id"], frame["error"]["param"]] == [None, "id"]
        generate(ws, 4, messages=HELLO)
        assert [(error := receive(ws)["error"])["code"], error["retry_after"]] == ["busy", 1]
    eventually(lambda: all(stream.cancelled for stream in script.streams))


ODD = st.sampled_from([math.nan, math.inf, 10**400, -(2**63), 1e308, "\ud800", "\0", "", -1, 0, 1])
JSON = st.recursive(
    ODD | st.none() | st.booleans() | st.text(max_size=8) | st.integers(0, 60_000),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=5,
)
FIELDS = st.dictionaries(st.sampled_from([*Generate.model_fields, *DIALS]), JSON, max_size=2)
FRAMES = FIELDS.map(
    lambda odd: json.dumps({"type": "generate", "id": "a", "prompt": "Hi", "max_tokens": 1, **odd})
)


def test_any_frame_gets_a_finish_or_a_clear_refusal_and_the_connection_lives(terse):
    with websocket(terse.url + "/ws") as ws:

        @given(FRAMES | st.text(min_size=1).map("x{}".format) | st.binary().map(b"[".__add__))
        def check(frame):
            ws.send(frame)
            while (last := receive(ws))["type"] not in ("finish", "error"):
                pass
            assert last["type"] == "finish" or last["error"]["type"] == "invalid_request_error", (
                last
            )

        check()
