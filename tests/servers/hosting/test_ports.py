import socket
from contextlib import ExitStack, contextmanager

import pytest

from tokendial.core.errors import SettingsError
from tokendial.servers.hosting.ports import open_ports
from tokendial.servers.options import ServerOptions

OFF = {"api_port": "off", "ws_port": "off", "duplex_port": "off"}


@pytest.fixture
def busy():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield holder.getsockname()[1]


@contextmanager
def opened(options):
    with ExitStack() as sockets:
        yield {r: sockets.enter_context(s).getsockname() for r, s in open_ports(options).items()}


def test_busy_defaults_are_warnings_and_the_page_moves_up(busy, caplog):
    class Options(ServerOptions):
        port: int = busy
        api_port: int = busy

    with opened(Options(ws_port=0, duplex_port="OFF")) as ports:
        assert list(ports) == ["page", "ws"]
        assert ports["page"][1] > busy
    assert "--api-port is off" in caplog.text and f"on port {ports['page'][1]}" in caplog.text


@pytest.mark.parametrize("name", ["port", "api_port", "tcp_port"])
def test_a_busy_port_that_was_asked_for_is_an_error(busy, name):
    with pytest.raises(SettingsError, match=f"{busy}.*--{name.replace('_', '-')}"):
        open_ports(ServerOptions(**{**OFF, "port": 0, name: busy}))


def test_an_address_of_another_machine_is_an_error():
    with pytest.raises(SettingsError, match="--host"):
        open_ports(ServerOptions(**OFF, port=0, host="192.0.2.1"))


def test_with_a_key_the_keyless_tcp_chat_stays_on_this_machine():
    with opened(ServerOptions(**OFF, port=0, tcp_port=0, host="0.0.0.0", api_key="k")) as ports:
        assert (ports["page"][0], ports["tcp"][0]) == ("0.0.0.0", "127.0.0.1")
