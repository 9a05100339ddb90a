"""The thread that drives a scheduler."""

import atexit
import logging
import threading
from collections import deque
from collections.abc import Callable

from tokendial.core.errors import EngineUnavailable, GenerationError, TokendialError
from tokendial.core.prompt.prompter import Prompter
from tokendial.engines.base import UNLOADED
from tokendial.engines.local.backend import Backend
from tokendial.engines.local.generation import Generation, Job
from tokendial.engines.local.scheduler import Scheduler
from tokendial.engines.options import EngineOptions
from tokendial.engines.stream import Stream, deliver

log = logging.getLogger(__name__)


class Worker:
    """Callers set a request up on their own thread; only the worker's thread runs the model."""

    def __init__(self, backend: Backend, prompter: Prompter, options: EngineOptions) -> None:
        self._backend = backend
        self._prompter = prompter
        self._options = options
        self._scheduler = Scheduler(backend, options)
        self._streams: dict[Generation, Stream] = {}
        self._inbox: deque[Callable[[], None]] = deque()
        self._mail = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._drive, name="tokendial-engine", daemon=True)
        self._thread.start()
        atexit.register(self.close)  # exiting in the middle of a native call can crash

    def submit(self, job: Job, stream: Stream) -> None:
        generation = Generation(job, self._prompter)
        while generation.outbox:
            deliver(generation.outbox.pop(0), stream)

        def enqueue() -> None:
            self._streams[generation] = stream
            self._scheduler.submit(generation)

        if not self._post(enqueue):
            raise EngineUnavailable(UNLOADED)
        stream.on_cancel(lambda: self._post(lambda: self._scheduler.cancel(generation)))

    def close(self) -> None:
        atexit.unregister(self.close)
        with self._mail:
            self._closing = True
            self._mail.notify()
        self._thread.join()

    def _post(self, action: Callable[[], None]) -> bool:
        """Have the engine's thread do something between two steps."""
        with self._mail:
            if not self._closing:
                self._inbox.append(action)
                self._mail.notify()
            return not self._closing

    def _drive(self) -> None:
        while self._read_mail():
            try:
                self._step()
            except Exception as error:
                log.exception("The scheduler failed, and starts afresh")
                self._fail_all(GenerationError(f"The engine failed: {error}"))
                self._scheduler.close()
                self._scheduler = Scheduler(self._backend, self._options)
                for slot in self._scheduler.cache.slots:
                    self._scheduler.cache.wipe(slot)
        self._fail_all(EngineUnavailable(UNLOADED))
        self._scheduler.close()
        self._backend.close()

    def _read_mail(self) -> bool:
        """Sleep until there is work. Returns whether to go on."""
        with self._mail:
            self._mail.wait_for(lambda: self._inbox or self._closing or not self._scheduler.idle)
            while self._inbox:
                self._inbox.popleft()()
            return not self._closing

    def _step(self) -> None:
        outputs = self._scheduler.step()
        for generation, output in outputs:
            deliver(output, self._streams[generation])
        for generation, _ in outputs:
            if generation.done:
                self._streams.pop(generation, None)

    def _fail_all(self, error: TokendialError) -> None:
        while self._streams:
            self._streams.popitem()[1].fail(error)
