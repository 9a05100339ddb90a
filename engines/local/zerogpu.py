"""Generation on Hugging Face's ZeroGPU, where a GPU exists only inside a `@spaces.GPU` call.

That call runs in a forked process, on the quota of the visitor who caused it. So each call gets a
scheduler of its own, batches the requests of one visitor only, and leaves no cache behind.
"""

import contextlib
import contextvars
import logging
import math
import os
import socket
import threading
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass

import psutil

from tokendial.core.errors import EngineUnavailable, GenerationError, TokendialError
from tokendial.core.events import Finish, Notice, Token, Usage
from tokendial.core.prompt.prompter import Prompter
from tokendial.engines.base import UNLOADED
from tokendial.engines.catalog import Catalog
from tokendial.engines.local.backend import Backend
from tokendial.engines.local.generation import Generation, Job, Output
from tokendial.engines.local.scheduler import Scheduler
from tokendial.engines.options import EngineOptions
from tokendial.engines.stream import Stream, deliver

log = logging.getLogger(__name__)

GATHER_SECONDS = 0.05
"""How long a call waits for more requests from its visitor, such as the cells of a sweep."""
LONGEST_CALL = 60
SET_UP_SECONDS = 10
"""Asked for beyond the generating, for moving the weights to the GPU."""
SLOW_TOKENS_PER_SECOND = 20
OUT_OF_TIME = Notice(
    "gpu_time", "ZeroGPU lends the GPU for a limited time, and it ran out. Continue the reply."
)
ContextSource = Callable[[], contextvars.Context]
visitor_context = contextvars.ContextVar[ContextSource](
    "visitor_context", default=contextvars.copy_context
)
"""Gives the context for one GPU call, and may wait for it. `spaces` finds whose quota to charge in
Gradio's variables there. Requests share a call only if they have the same owner and source."""


def start(catalog: Catalog) -> None:
    """Load the models and report for duty. Call it on the main thread, before any server starts."""
    import spaces  # noqa: F401 - it stands in for CUDA from here on, for this thread only

    for listing in catalog.listings():
        if listing.engine == "transformers":
            catalog.load(listing.id)

    # ZeroGPU packs the weights and registers the app when Gradio's `launch` is first called. The
    # real page is mounted on our own server, so an empty one is launched for a moment.
    import gradio

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with gradio.Blocks(analytics_enabled=False) as signal:
        pass
    signal.launch(
        server_name="127.0.0.1",
        server_port=port,
        prevent_thread_lock=True,
        quiet=True,
        share=False,
        ssr_mode=False,
    )
    signal.close(verbose=False)


@dataclass(slots=True)
class _Ticket:
    job: Job
    stream: Stream
    generated: int = 0

    def deliver(self, output: Output) -> None:
        self.generated += isinstance(output, Token) and output.id is not None and not output.forced
        deliver(output, self.stream)

    def finish_early(self) -> None:
        """The forked process cannot be told about one request, so its reply is ended here."""
        size = len(self.job.prompt.ids) + len(self.job.prompt.start_ids)
        usage = Usage(prompt_tokens=size, completion_tokens=self.generated)
        self.stream.put(Finish("cancelled" if self.stream.cancelled else "stop", usage=usage))


class Caller:
    """Takes the place of a `Worker`."""

    def __init__(self, backend: Backend, prompter: Prompter, options: EngineOptions) -> None:
        import spaces

        self._backend = backend
        self._prompter = prompter
        self._options = options
        self._on_gpu = spaces.GPU(self._generate, duration=self._seconds)
        self._gathering: dict[tuple[str, ContextSource], list[_Ticket]] = {}
        self._live: set[Stream] = set()
        self._lock = threading.Lock()
        self._closed = False
        self._pid = os.getpid()

    def submit(self, job: Job, stream: Stream) -> None:
        # Setting up here as well refuses a bad request before it costs the visitor any quota.
        for output in Generation(job, self._prompter).outbox:
            deliver(output, stream)
        ticket, request = _Ticket(job, stream), job.request
        if request.prefill_only and not request.score:
            ticket.finish_early()  # no cache outlives a call, so there is nothing to warm
            return
        with self._lock:
            if self._closed:
                raise EngineUnavailable(UNLOADED)
            self._live.add(stream)
            batch = self._gathering.setdefault((request.owner, visitor_context.get()), [])
            batch.append(ticket)
            if len(batch) == 1:
                context = contextvars.copy_context()
                timer = threading.Timer(GATHER_SECONDS, context.run, [self._call, request.owner])
                timer.daemon = True
                timer.start()
        stream.on_cancel(ticket.finish_early)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            live = list(self._live)
        for stream in live:
            stream.fail(EngineUnavailable(UNLOADED))

    def _call(self, owner: str) -> None:
        with self._lock:
            gathered = self._gathering.pop((owner, source := visitor_context.get()))
        error: TokendialError = GenerationError("ZeroGPU ended the call before the reply was done.")
        try:
            if tickets := [ticket for ticket in gathered if not ticket.stream.ended]:
                source().run(self._relay, tickets)
        except TokendialError as refusal:
            error = refusal
        except Exception as cause:  # such as a quota that is used up
            log.debug("A ZeroGPU call failed", exc_info=cause)
            error = EngineUnavailable(f"ZeroGPU: {getattr(cause, 'message', cause)}")
        for ticket in gathered:
            ticket.stream.fail(error)  # nothing happens to one that has ended
        with self._lock:
            self._live -= {ticket.stream for ticket in gathered}

    def _relay(self, tickets: list[_Ticket]) -> None:
        with contextlib.closing(self._on_gpu([ticket.job for ticket in tickets])) as steps:
            for outputs in steps:
                for index, output in outputs:
                    tickets[index].deliver(output)
                if all(ticket.stream.ended for ticket in tickets):
                    return

    def _seconds(self, jobs: list[Job]) -> int:
        """A visitor is refused if their quota is below what is asked for, so ask for little."""
        limits = (job.request.sampling.max_tokens or self._prompter.context for job in jobs)
        steps = max(limits) * math.ceil(len(jobs) / self._options.parallel)
        return min(2 * SET_UP_SECONDS + steps // SLOW_TOKENS_PER_SECOND, LONGEST_CALL)

    def _generate(self, jobs: list[Job]) -> Generator[list[tuple[int, Output]], None, None]:
        """Runs in the forked process. Yields each step's outputs, by the index of their job."""
        if os.getpid() != self._pid:
            self._pid = os.getpid()
            _drop_inherited_sockets()
        deadline = time.monotonic() + self._seconds(jobs) - SET_UP_SECONDS
        scheduler = Scheduler(self._backend, self._options)
        for slot in scheduler.cache.slots:
            scheduler.cache.wipe(slot)  # the process may have served an earlier call
        indices = {Generation(job, self._prompter): index for index, job in enumerate(jobs)}
        for generation in indices:
            generation.outbox.clear()  # `submit` sent these
            scheduler.submit(generation)
        with contextlib.closing(scheduler):
            while not scheduler.idle and time.monotonic() < deadline:
                yield [(indices[generation], output) for generation, output in scheduler.step()]
        for generation, index in indices.items():
            if not generation.done:
                generation.outbox.append(OUT_OF_TIME)
                generation.finish("length")
                yield [(index, output) for output in generation.outbox]


def _drop_inherited_sockets() -> None:
    """A forked copy of a client's socket would hold its connection open after the app closes it."""
    with socket.socket() as blank:
        for connection in psutil.Process().net_connections("tcp"):
            os.dup2(blank.fileno(), connection.fd)  # not closed: Python still owns the number
