from tests.servers.clients import TIMEOUT, websocket
from tests.servers.script import HOLD
from tests.support.app import eventually

IDLE = "<idle>"


def send(connection, *frames):
    for frame in frames:
        connection.send(frame)


def test_the_real_model_reads_ahead_answers_after_a_pause_and_gives_way(terse, asked):
    with websocket(terse.addresses["duplex"]) as duplex:
        send(duplex, "Tell me a long story about")
        eventually(lambda: asked and "outcome" in asked[0])
        send(duplex, "a lighthouse", IDLE)
        said = duplex.recv(TIMEOUT)
        send(duplex, "Stop. What is 2+2?", IDLE)
        assert duplex.recv(TIMEOUT)
    assert asked[0]["request"].prefill_only
    first, second = [entry for entry in asked if not entry["request"].prefill_only]
    assert eventually(lambda: first.get("outcome")).usage.cached_tokens >= 30
    assert [m.content for m in second["request"].messages] == [
        "Tell me a long story about a lighthouse",
        said,
        "Stop. What is 2+2?",
    ]


def test_each_idle_slice_gets_one_frame_and_there_is_no_end_marker(scripted, script):
    script.replies = [["a"] * 35, ["next"]]
    with websocket(scripted.url + "/ws/duplex") as duplex:
        send(duplex, IDLE, "Go", *[IDLE] * 6)
        assert [len(duplex.recv(TIMEOUT)) for _ in range(3)] == [15, 15, 5]
        send(duplex, "More", IDLE)
        assert duplex.recv(TIMEOUT) == "next"
    assert script.conversation()[1] == ("assistant", "a" * 35)


def test_an_interruption_cancels_and_drops_what_was_not_said(scripted, script):
    script.replies = [["a"] * 20 + [HOLD]]
    with websocket(scripted.addresses["duplex"]) as duplex:
        send(duplex, "Go", IDLE)
        assert duplex.recv(TIMEOUT) == "a" * 15
        send(duplex, IDLE, "No", IDLE)  # the second slice never fills
        assert duplex.recv(TIMEOUT) == "ok"
    assert script.streams[0].cancelled
    assert script.conversation() == [("user", "Go"), ("assistant", "a" * 15), ("user", "No")]


def test_the_rest_of_a_control_string_goes_with_the_next_slice(scripted, script):
    script.replies = [["<!too_long!>"]]
    with websocket(scripted.addresses["duplex"]) as duplex:
        send(duplex, "Go", IDLE, IDLE)
        assert [duplex.recv(TIMEOUT), duplex.recv(TIMEOUT)] == ["<", "!too_long!>"]


def test_too_long_stands_alone_and_a_new_session_recovers(terse, asked):
    with websocket(terse.addresses["duplex"]) as duplex:
        send(duplex, "word " * 2000, IDLE)
        assert duplex.recv(TIMEOUT) == "<!too_long!>"
        send(duplex, "Old", "<!new_session!>", "Hi", IDLE)
        assert not duplex.recv(TIMEOUT).startswith("<!")
    assert [m.content for m in asked[-1]["request"].messages] == ["Hi"]


def test_a_turn_that_never_ends_is_bounded(scripted, script):
    with websocket(scripted.addresses["duplex"]) as duplex:
        send(duplex, "a" * 6000, "b" * 6000, IDLE, "Hi", IDLE)
        assert [duplex.recv(TIMEOUT), duplex.recv(TIMEOUT)] == ["<!too_long!>", "ok"]
    assert script.conversation() == [("user", "Hi")]


def test_a_trained_model_takes_its_own_turns(scripted, script):
    script.pretend(prompt_format="minicpm-duplex")
    script.replies = [[], ["Par", "\ufffd"], ["is"], [], ["Bye"]]
    with websocket(scripted.addresses["duplex"]) as duplex:
        send(duplex, IDLE, "Capital of", "France?", IDLE, IDLE, IDLE, IDLE, "Thanks")
        assert [duplex.recv(TIMEOUT) for _ in range(3)] == ["Par", "is", "Bye"]
    assert len(script.requests) == 5
    assert script.requests[0].sampling.max_tokens == 15
    history = ["Capital of", IDLE, "France?", "Par", IDLE, "is", "Thanks"]
    assert [text for _, text in script.conversation()] == history


def test_leaving_between_slices_cancels_the_reply(scripted, script):
    script.replies = [["a"] * 20 + [HOLD]]
    with websocket(scripted.addresses["duplex"]) as duplex:
        send(duplex, "Go", IDLE)
        duplex.recv(TIMEOUT)
    eventually(lambda: script.streams[0].cancelled)
