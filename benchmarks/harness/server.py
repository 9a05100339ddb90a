"""A server in a process of its own, on a loopback port."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from tokendial.engines.options import EngineOptions

START_SECONDS = 600


@dataclass
class Server:
    port: int
    process: psutil.Process
    extras: Mapping[str, Any] = field(default_factory=dict)
    """What its requests need, to sample like the others' and to run to the token limit."""
    data_dir: Path | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def family(self) -> list[psutil.Process]:
        """It, and all that it has started."""
        return [self.process, *self.process.children(recursive=True)]

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self.family) / 1e6

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """An idle server may poll, which would slow whoever is being measured."""
        with contextlib.ExitStack() as pauses:
            for process in self.family:
                process.suspend()
                pauses.callback(process.resume)
            yield


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def serving(command: Sequence[object], ready: str, **extras: Any) -> Iterator[Server]:
    """Run `command --host ... --port ...` until the path `ready` answers, and stop it after."""
    port = free_port()
    words = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    environment = {**os.environ, "GRADIO_ANALYTICS_ENABLED": "0"}
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(words, stdout=log, stderr=log, env=environment)
        try:
            server = Server(port, psutil.Process(child.pid), extras)
            deadline = time.monotonic() + START_SECONDS
            while not _answers(server.url + ready):
                if child.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{words[0]} did not start.")
                time.sleep(0.2)
            yield server
        except (Exception, SystemExit):
            log.seek(0)
            said = log.read().decode(errors="replace")[-2000:]
            print(f"{words[0]} (status {child.poll()}) last said:\n{said}", file=sys.stderr)
            raise
        finally:
            child.terminate()
            try:
                child.wait(15)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()


@contextlib.contextmanager
def tokendial(*flags: object) -> Iterator[Server]:
    """The whole app, page included, as `./run` starts it. Later flags override earlier ones.

    It shares the user's converted models, but keeps its conversations apart from theirs.
    """
    one_port = ["--api-port", "off", "--ws-port", "off", "--duplex-port", "off"]
    command = [sys.executable, "-m", "tokendial.commands", "--no-browser", *one_port]
    models = EngineOptions().data_dir / "models"
    models.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as data:
        Path(data, "models").symlink_to(models, target_is_directory=True)
        with serving([*command, "--data-dir", data, *flags], "/health", ignore_eos=True) as server:
            server.data_dir = Path(data)
            yield server


def _answers(url: str) -> bool:
    try:
        with urllib.request.urlopen(url, timeout=5):
            return True
    except OSError:
        return False
