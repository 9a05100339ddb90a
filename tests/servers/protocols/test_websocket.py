import pytest

from tests.servers.clients import plain_reply, websocket
from tests.servers.script import HOLD
from tests.support.app import eventually
from tokendial.core import GenerationError


def test_turns_sent_at_once_are_answered_in_order_in_one_conversation(terse, asked):
    with websocket(terse.addresses["ws"] + "/any/path") as chat:
        for frame in ("  Hello \n", " ", "Who are you?"):
            chat.send(frame)
        first, second = plain_reply(chat), plain_reply(chat)
    assert first and second
    request = asked[1]["request"]
    assert [m.content for m in request.messages] == ["Hello", "".join(first), "Who are you?"]
    assert (request.sampling.temperature, request.sampling.top_p) == (0.8, 0.8)


def test_a_turn_that_does_not_fit_is_refused_and_not_kept(terse, asked):
    with websocket(terse.url + "/ws/chat") as chat:
        chat.send("word " * 2000)
        assert plain_reply(chat) == ["<!too_long!>"]
        chat.send("Hi")
        assert plain_reply(chat)
    assert len(asked[-1]["request"].messages) == 1


@pytest.mark.parametrize("control", ["<!new_session!>", "<!new_ordinary_session!>"])
def test_a_new_session_forgets_without_acknowledging(scripted, script, control):
    with websocket(scripted.addresses["ws"]) as chat:
        for frame in ("One", control, "Two"):
            chat.send(frame)
        assert [plain_reply(chat), plain_reply(chat)] == [["ok"], ["ok"]]
    assert script.conversation() == [("user", "Two")]


def test_a_backlog_goes_out_in_frames_of_fifteen_tokens(scripted, script):
    script.replies = [["a"] * 40]
    with websocket(scripted.addresses["ws"]) as chat:
        chat.send("Go")
        assert [len(frame) for frame in plain_reply(chat)] == [15, 15, 10]


def test_model_text_that_equals_a_control_is_split(scripted, script):
    script.replies = [["<!", "end!>"]]
    with websocket(scripted.addresses["ws"]) as chat:
        chat.send("Go")
        assert plain_reply(chat) == ["<", "!end!>"]
    assert {"<idle>", "</s>"} <= set(script.requests[0].sampling.stop)


def test_a_failure_is_told_and_the_connection_goes_on(scripted, script):
    script.replies = [["Half", GenerationError("The engine broke.")]]
    with websocket(scripted.addresses["ws"]) as chat:
        chat.send("One")
        assert plain_reply(chat) == ["Half", "[error] The engine broke."]
        chat.send(b"Two \xff\x00")
        assert plain_reply(chat) == ["ok"]
    assert script.conversation() == [("user", "Two \ufffd\x00")]


def test_defaults_that_the_engine_lacks_are_left_out(scripted, script):
    script.pretend(dials=frozenset({"temperature", "stop"}))
    with websocket(scripted.addresses["ws"]) as chat:
        chat.send("Hi")
        assert plain_reply(chat) == ["ok"]


def test_leaving_cancels_the_reply(scripted, script):
    script.replies = [["Once", HOLD]]
    with websocket(scripted.addresses["ws"]) as chat:
        chat.send("Go")
        assert chat.recv() == "Once"
    eventually(lambda: script.streams[0].cancelled)
