"""The program in a model's process: it opens one model, and answers the app's calls.

Its arguments are the address to listen at, and the model's name for whoever lists processes.
"""

import contextlib
import gc
import logging
import os
import pickle
import sys
import threading
from collections.abc import Callable
from functools import partial
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection, Listener
from pathlib import Path

from tokendial.core.errors import GenerationError, TokendialError
from tokendial.core.events import Event, Finish
from tokendial.core.request import Request
from tokendial.engines import registry
from tokendial.engines.base import Engine
from tokendial.engines.embedder import Embedder, EmbedderInfo
from tokendial.engines.isolation.messages import (
    KEY_VARIABLE,
    Answer,
    Cancel,
    Embed,
    Encode,
    News,
    Open,
    Opened,
    OpenEmbedder,
    Preview,
    Start,
    Tokenize,
)
from tokendial.engines.stream import Stream

log = logging.getLogger("tokendial.engines.isolation")
SWITCH_INTERVAL = 0.0005
"""Seconds that a step may wait for the GIL, each time, while a prompt is being prepared."""
OOM_SCORE = Path("/proc/self/oom_score_adj")


class Outlet(Stream):
    """A stream whose reader is in the app. The model's thread writes straight to it."""

    def __init__(self, send: Callable[[News], None]) -> None:
        super().__init__()
        self._send = send

    def put(self, event: Event) -> None:
        self._send(event)
        if isinstance(event, Finish):
            super().put(event)

    def fail(self, error: TokendialError) -> None:
        self._send(error)
        super().fail(error)


class LogForwarder(QueueHandler):
    """The app's logging decides where a record goes."""

    def __init__(self, send: Callable[[News], None]) -> None:
        logging.Handler.__init__(self)
        self._send = send

    def enqueue(self, record: logging.LogRecord) -> None:
        self._send(record)


class ModelServer:
    _engine: Engine
    _embedder: Embedder

    def __init__(self, app: Connection) -> None:
        self._app = app
        self._sending = threading.Lock()
        self._streams: dict[int, Stream] = {}

    def run(self) -> None:
        """Until the app hangs up. Each call has a thread, so a long prompt holds up no other."""
        with contextlib.suppress(EOFError, OSError):
            while True:
                number, call = self._app.recv()
                work: Callable[[], object]
                match call:
                    case Open():
                        work = partial(self._open, number, call)
                    case Start(request):
                        self._streams[number] = Outlet(partial(self._send, number))
                        work = partial(self._start, number, request)
                    case Encode(text, controls):
                        work = partial(self._encode, text, controls)
                    case Preview(request):
                        work = partial(self._engine.preview, request)
                    case Tokenize(texts):
                        work = partial(self._embedder.tokenize, texts)
                    case Embed(batch):
                        work = partial(self._embedder.embed, batch)
                    case Cancel():
                        if stream := self._streams.get(number):
                            stream.cancel()
                        continue
                threading.Thread(target=self._answer, args=[number, work], daemon=True).start()

    def _open(self, number: int, call: Open) -> Opened | EmbedderInfo:
        logging.getLogger().addHandler(LogForwarder(partial(self._send, 0)))
        logging.getLogger("tokendial").setLevel(call.log_level)
        logging.captureWarnings(True)
        if isinstance(call, OpenEmbedder):
            self._embedder = registry.load_embedder(
                call.kind, call.source, call.fetched, call.options
            )
            return self._embedder.info
        report = partial(self._send, number)
        self._engine = registry.load(
            call.kind, call.source, call.options, report, fetched=call.fetched
        )
        gc.freeze()  # or each full collection walks all of torch, and the replies wait
        tokenizer = self._engine.tokenizer
        assert tokenizer
        return Opened(
            info=self._engine.info,
            pieces=tokenizer.pieces,
            controls=dict(tokenizer.controls),
            added=dict(tokenizer.added),
            bos=tokenizer.bos,
            eos=tokenizer.eos,
            adds_bos=tokenizer.adds_bos,
        )

    def _start(self, number: int, request: Request) -> None:
        stream = self._streams[number]
        stream.on_end(lambda _: self._streams.pop(number, None))
        try:
            self._engine.start(request, stream)
        except Exception:
            self._streams.pop(number, None)
            raise

    def _encode(self, text: str, controls: bool) -> list[int]:
        assert self._engine.tokenizer
        return self._engine.tokenizer.encode(text, controls=controls)

    def _answer(self, number: int, work: Callable[[], object]) -> None:
        try:
            value = work()
        except TokendialError as error:
            value = error
        except BaseException as error:  # such as a Rust library's panic: the app is waiting
            log.exception("A call to the model failed")
            value = GenerationError(f"The engine failed on this request: {error!r}")
        self._send(number, Answer(value))

    def _send(self, number: int, news: News) -> None:
        data = pickle.dumps((number, news), pickle.HIGHEST_PROTOCOL)
        with self._sending, contextlib.suppress(OSError):  # the app is gone, and `run` will end
            self._app.send_bytes(data)


def main(address: str) -> None:
    sys.setswitchinterval(SWITCH_INTERVAL)
    with contextlib.suppress(OSError):
        OOM_SCORE.write_bytes(b"500")  # short of memory, Linux is to kill this and not the app
    # It is never closed: the app removes the address once it has connected.
    listener = Listener(address, authkey=os.environ.pop(KEY_VARIABLE).encode())
    ModelServer(listener.accept()).run()
    os._exit(0)  # nothing here is worth waiting for the step under way


if __name__ == "__main__":
    main(sys.argv[1])
