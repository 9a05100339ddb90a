import socket
import time

import psutil
import pytest

from tests.servers.clients import raw_socket, tcp_reply, tcp_rest, tcp_send
from tests.servers.conftest import PERSONA
from tests.servers.script import HOLD
from tests.support.app import eventually
from tokendial.core import Notice, Token


def test_the_persona_is_already_cached_for_a_new_connection(start_app):
    app = start_app(tcp_port=0, tcp_persona=PERSONA, max_reply_tokens=4, private_cache=True)
    outcomes = []
    app.catalog.admission.observers.append(lambda model, outcome: outcomes.append(outcome))
    with raw_socket(app.addresses["tcp"]) as chat:
        tcp_send(chat, "Who are you?")
        tcp_reply(chat)
    usage = outcomes[0].usage
    assert usage.cached_tokens > 150 > 20 > usage.prompt_tokens - usage.cached_tokens


def test_a_connection_holds_an_alpaca_conversation_with_the_persona(terse, asked):
    with raw_socket(terse.addresses["tcp"]) as chat:
        tcp_send(chat, "Who are you? 你好")
        first = tcp_reply(chat)
        chat.sendall(b"4\nWhy?\n")
        tcp_reply(chat)
        tcp_send(chat, "!DISCONNECT")
        assert chat.recv(1) == b""
    request = asked[1]["request"]
    persona, *turns = [message.content for message in request.messages]
    assert persona.startswith(PERSONA.strip()) and "Mirelda" in persona.splitlines()[-1]
    assert [turn.strip() for turn in turns] == ["Who are you? 你好", first.strip(), "Why?"]
    assert (request.prompt_format, request.sampling.repeat_last_n) == ("alpaca", 48)


@pytest.mark.slow
def test_the_deployed_clients_two_gigabyte_header_costs_no_memory(scripted, script):
    process, spaces = psutil.Process(), b" " * 1_000_000
    before = peak = process.memory_info().rss
    with raw_socket(scripted.addresses["tcp"]) as chat:
        chat.sendall(b"3" + spaces[1:])
        for _ in range(1999):
            chat.sendall(spaces)
            peak = max(peak, process.memory_info().rss)
        chat.sendall(b" Hi")
        assert tcp_reply(chat) == "ok"
    assert script.conversation() == [("user", " Hi")]
    assert peak - before < 50e6


def test_a_reply_that_is_a_hyphen_and_an_empty_message_both_end_properly(scripted, script):
    script.replies = [["-"]]
    with raw_socket(scripted.addresses["tcp"]) as chat:
        tcp_send(chat, "Dash")
        assert tcp_reply(chat) == "- "
        tcp_send(chat, "")
        assert tcp_reply(chat) == ""


def test_past_turns_are_shortened_and_dropped_ones_forgotten(scripted, script):
    script.replies = [["a"], [Notice("dropped_messages", "", 2), "one\ntwo three"]]
    with raw_socket(scripted.addresses["tcp"]) as chat:
        for text in ("old", "1 2 3 4 5", "6 7 8 9"):
            tcp_send(chat, text)
            tcp_reply(chat)
    assert [text for _, text in script.conversation()] == ["1 2 3", "one\ntwo", "6 7 8 9"]


def test_a_message_that_cannot_fit_is_refused_and_the_next_one_works(terse):
    with raw_socket(terse.addresses["tcp"]) as chat:
        tcp_send(chat, "word " * 2000)
        assert "--context" in tcp_reply(chat)
        tcp_send(chat, "Hi")
        assert "[error]" not in tcp_reply(chat)


@pytest.mark.parametrize("sent", [0, 20_000_000])
def test_an_oversized_message_is_refused_whether_or_not_it_is_sent(scripted, sent):
    with raw_socket(scripted.addresses["tcp"]) as chat:
        chat.sendall(b"20000000 " + b"a" * sent)
        assert tcp_rest(chat).endswith("(--max-frame).-")


def test_a_client_that_only_stops_sending_still_gets_its_reply(scripted, script):
    with raw_socket(scripted.addresses["tcp"]) as chat:
        tcp_send(chat, "Hi")
        chat.shutdown(socket.SHUT_WR)
        assert tcp_rest(chat) == "ok-"


def test_the_terminator_comes_after_a_pause(scripted, script):
    with raw_socket(scripted.addresses["tcp"]) as chat:
        began = time.monotonic()
        tcp_send(chat, "Hi")
        assert tcp_reply(chat) == "ok"
        assert time.monotonic() - began >= 0.09


def test_leaving_cancels_the_reply(scripted, script):
    script.replies = [["Once", HOLD]]
    with raw_socket(scripted.addresses["tcp"]) as chat:
        tcp_send(chat, "Go")
        assert chat.recv(4) == b"Once"
    stream = script.streams[0]
    eventually(lambda: stream.put(Token(" more")) or stream.cancelled)
