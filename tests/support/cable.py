"""A TCP relay in front of the app that a test can cut, as a network does."""

import contextlib
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class Cable(socketserver.ThreadingTCPServer):
    """Visit `url`. Use it in a `with` block."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.point_at(target)
        self.is_cut = False
        self.open = set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def point_at(self, target):
        self.target = "127.0.0.1", urlsplit(target).port

    def cut(self):
        """Break every open connection, and each new one until `mend`."""
        self.is_cut = True
        for end in list(self.open):
            _hang_up(end)

    def mend(self):
        self.is_cut = False

    def __exit__(self, *exception):
        self.shutdown()
        self.cut()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        cable = self.server
        cable.open.add(self.request)
        with contextlib.suppress(OSError), socket.create_connection(cable.target) as app:
            for end in (app, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if not cable.is_cut:
                back = threading.Thread(target=_copy, args=[app, self.request], daemon=True)
                back.start()
                _copy(self.request, app)
                back.join()
        cable.open.discard(self.request)


def _copy(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    _hang_up(sink)


def _hang_up(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
