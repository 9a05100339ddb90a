"""A real model under several names. It notes each request, and holds a reply where it is told."""

import threading
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from unittest import mock

from tokendial.core import Finish, Queued, Request, Started, Token, TokendialError, Usage
from tokendial.engines import Engine, EngineKind, registry

IN_QUEUE = 0


@dataclass
class Ran:
    """One request as the engine got it, and what the engine has said so far."""

    model: str
    request: Request
    hold_before: int | None
    """The number of the event that waits for `released`."""
    text: str = ""
    resting: threading.Event = field(default_factory=threading.Event)
    """Set while it is held, and once it has ended."""
    released: threading.Event = field(default_factory=threading.Event)
    finish: str | None = None
    seed: int | None = None
    """A reply that never leaves the queue has one only if it was asked for."""


class Witness:
    def __init__(self, engine):
        self.engine, self.ran, self.hold_before = engine, [], None

    @contextmanager
    def installed(self):
        kinds = {**registry.engine_kinds(), "seen": EngineKind("seen", f"{__name__}:open_model")}
        with (
            mock.patch.object(registry, "engine_kinds", lambda: kinds),
            mock.patch(f"{__name__}.open_model", lambda source, *_: _Watched(self, source)),
        ):
            yield self


def open_model(source, options, report):
    raise AssertionError("No witness is installed.")


class _Watched(Engine):
    def __init__(self, witness, source):
        self.witness, self.tokenizer = witness, witness.engine.tokenizer
        self.info = replace(witness.engine.info, id=f"seen:{source}", memory=0)

    def start(self, request, stream):
        real = self.witness.engine.stream(request)
        is_reply = not request.prefill_only  # the lens reads a reply again
        ran = Ran(self.info.id, request, self.witness.hold_before if is_reply else None)
        stream.on_cancel(ran.released.set)
        threading.Thread(target=_relay, args=[real, stream, ran], daemon=True).start()
        if is_reply:
            self.witness.ran.append(ran)


def _relay(real, stream, ran):
    tokens = 0
    try:
        for number, event in enumerate(real):
            if number == ran.hold_before:
                if number == IN_QUEUE:
                    stream.put(Queued(2))
                ran.resting.set()
                ran.released.wait()
            if stream.cancelled:
                event = Finish("cancelled", usage=Usage(completion_tokens=tokens))
            if isinstance(event, Started):
                ran.seed = ran.request.sampling.seed
            if isinstance(event, Token):
                ran.text, tokens = ran.text + event.text, tokens + 1
            if isinstance(event, Finish):
                ran.finish = event.reason
            stream.put(event)
            if ran.finish:
                return
    except TokendialError as error:
        ran.finish = "error"
        stream.fail(error)
    finally:
        ran.resting.set()
