"""The limits that every face shares: how many replies, for whom, and how long."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tokendial.core.dials import Sampling
from tokendial.core.errors import Busy
from tokendial.core.request import Request
from tokendial.engines.options import CatalogOptions
from tokendial.engines.stream import Outcome

LOCAL_STREAMS, SHARED_STREAMS = 128, 16
SHARED_REPLY_TOKENS = 1024


class Ticket(NamedTuple):
    model: str
    owner: str


class Admission:
    """Counts live streams by model and by owner, and refuses those beyond the limits."""

    def __init__(self, options: CatalogOptions, *, shared: bool) -> None:
        self.max_streams = options.max_streams or (SHARED_STREAMS if shared else LOCAL_STREAMS)
        self.max_reply_tokens = options.max_reply_tokens or (
            SHARED_REPLY_TOKENS if shared else None
        )
        self.observers: list[Callable[[str, Outcome], None]] = []
        """Told each stream's model and outcome, on the engine's thread."""
        self._parallel = options.parallel
        self._max_queue = options.max_queue
        self._by_model: Counter[str] = Counter()
        self._by_owner: Counter[str] = Counter()
        self._lock = threading.Lock()

    def enter(self, model: str, owner: str) -> Ticket:
        with self._lock:
            if owner and self._by_owner[owner] >= self.max_streams:
                raise Busy(
                    f"You have {self.max_streams} replies running or waiting, which is the limit "
                    "(--max-streams). Try again when one has finished."
                )
            if self._by_model[model] >= self._parallel + self._max_queue:
                raise Busy("The model's queue is full (--max-queue). Try again shortly.", 5)
            self._by_model[model] += 1
            self._by_owner[owner] += 1
        return Ticket(model, owner)

    def leave(self, ticket: Ticket, outcome: Outcome | None = None) -> None:
        with self._lock:
            self._by_model -= Counter([ticket.model])
            self._by_owner -= Counter([ticket.owner])
        if outcome is not None:
            for observe in self.observers:
                observe(ticket.model, outcome)

    def streams(self, model: str) -> int:
        """Replies running or waiting on a model."""
        return self._by_model[model]

    def queued(self, model: str) -> int:
        """Of those, how many exceed the batch."""
        return max(self.streams(model) - self._parallel, 0)

    def within_limits(self, request: Request) -> Request:
        limit, asked = self.max_reply_tokens, request.sampling.max_tokens
        if limit is None or (asked is not None and asked <= limit):
            return request
        return replace(request, sampling=Sampling(max_tokens=limit).over(request.sampling))
