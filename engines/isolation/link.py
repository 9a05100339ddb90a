"""The app's end of the connection to a model's process."""

import contextlib
import os
import pickle
import secrets
import sys
import tempfile
import threading
from collections.abc import Generator, Iterator
from multiprocessing.connection import Client, Connection
from pathlib import Path
from queue import SimpleQueue

from tokendial.core.errors import InvalidRequest
from tokendial.engines.isolation.crashes import Crashed, cause_of
from tokendial.engines.isolation.messages import KEY_VARIABLE, Call, News
from tokendial.engines.process.child import Child

SERVER = "tokendial.engines.isolation.model_server"
LONGEST_FOLDER = 70
"""The whole path of a socket may have about 100 bytes."""


class Link:
    """Starts the process. Sending never waits for it, so an event loop may cancel a reply."""

    def __init__(self, name: str) -> None:
        key = secrets.token_hex(32)
        environment = {
            KEY_VARIABLE: key,
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "GGML_NO_BACKTRACE": "1",  # or an abort first runs a debugger
        }
        with _address() as address:
            command = [sys.executable, "-P", "-m", SERVER, address, name]
            self.child = Child(command, environment=environment)
            try:
                self._connection = self._connect(address, key)
            except BaseException:
                self.child.stop()
                raise
        self._outbox: SimpleQueue[bytes] = SimpleQueue()
        self._writer = threading.Thread(target=self._write, name="tokendial-calls", daemon=True)
        self._writer.start()

    def send(self, number: int, call: Call) -> None:
        try:
            self._outbox.put(pickle.dumps((number, call), pickle.HIGHEST_PROTOCOL))
        except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
            raise InvalidRequest(f"This request cannot be sent to the model: {error}") from None

    def news(self) -> Generator[tuple[int, News], None, None]:
        """All that the process says. It has ended, and the link is closed, when this ends."""
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    yield self._connection.recv()
            self.child.has_ended(within=2)  # its supervisor is about to say how
        finally:
            self.child.stop()
            self._outbox.put(b"")
            self._writer.join()
            self._connection.close()

    def _connect(self, address: str, key: str) -> Connection:
        while not self.child.has_ended(within=0.02):
            with contextlib.suppress(OSError, EOFError):  # it is not listening yet
                return Client(address, authkey=key.encode())
        raise Crashed(cause_of(self.child))

    def _write(self) -> None:
        with contextlib.suppress(OSError):  # `news` meets the same end
            while data := self._outbox.get():
                self._connection.send_bytes(data)
                del data  # it may be large, and the next may be long in coming


@contextlib.contextmanager
def _address() -> Iterator[str]:
    """A named pipe, or a socket in a folder that is ours alone. No port is opened."""
    if sys.platform == "win32":
        yield rf"\\.\pipe\tokendial-{secrets.token_hex(16)}"
    else:
        short = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_FOLDER
        with tempfile.TemporaryDirectory(prefix="tokendial-", dir=None if short else "/tmp") as own:
            yield str(Path(own, "socket"))
