"""Streams replies to token views, as patches that `static/replies.js` puts back together."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import asdict

from tokendial.core.errors import TokendialError
from tokendial.core.events import Event, Finish, Notice, Queued, Scores, Started
from tokendial.core.request import Request
from tokendial.engines.batch import Batch
from tokendial.engines.catalog import Catalog
from tokendial.lab.trace import Recorder, Trace, scored_trace
from tokendial.ui.rpc import Call, Json
from tokendial.ui.setup import INTERVAL, Ready


class Followed:
    """One reply, and how much of it the page has."""

    def __init__(self, ready: Ready, request: Request, parent: Trace | None = None) -> None:
        self.job = ready.model, request
        self._recorder = Recorder(ready.model, request, parent)
        self._sent = 0
        self._notes = list(ready.notes)
        if reason := ready.engine.info.why_not("logprobs"):
            self._notes.append(reason)
        self._news: Json = {}

    @property
    def trace(self) -> Trace:
        return self._recorder.trace

    def add(self, event: Event | TokendialError) -> None:
        if isinstance(event, TokendialError):
            self._news["error"] = str(event)
            return
        self._recorder.add(event)
        match event:
            case Started():
                self._news |= {"trace": {**self.trace, "tokens": []}, "notes": self._notes}
            case Queued():
                self._news["queued"] = event.position
            case Notice():
                self._notes = self._news["notes"] = [*self._notes, event.text]
            case Scores():
                self._news["read"] = scored_trace(self.trace["model"], event.tokens)
            case Finish():
                self._news["loops"] = self.trace["loops"]
                self._news["finish"] = {"reason": event.reason, **asdict(event.timings)}

    def patch(self) -> Json:
        """What is new since the last patch."""
        patch, self._news = self._news, {}
        if tokens := self.trace["tokens"][self._sent :]:
            patch["tokens"] = tokens
            self._sent += len(tokens)
        return patch


async def follow(
    catalog: Catalog, call: Call, replies: Sequence[Followed]
) -> AsyncGenerator[list[Json], None]:
    """Run the replies together. Each update has one patch for each."""
    batch = Batch(catalog, (reply.job for reply in replies))
    call.on_stop(batch.stop)
    async with aclosing(batch.news(INTERVAL)) as updates:
        async for news in updates:
            for index, event in news:
                replies[index].add(event)
            if any(patches := [reply.patch() for reply in replies]):
                yield patches
