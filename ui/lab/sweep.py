"""Runs a sweep for the page, and tells `static/sweep.js` what has changed."""

import asyncio
import re
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import asdict
from typing import Annotated

from pydantic import Field

from tokendial.core.dials import DIALS
from tokendial.core.errors import InvalidRequest, TokendialError
from tokendial.core.events import Finish
from tokendial.core.validation import InvalidValue, Items
from tokendial.engines.batch import Batch, News
from tokendial.engines.catalog import Catalog
from tokendial.lab import export
from tokendial.lab.measures import mean
from tokendial.lab.prompts import read_prompts
from tokendial.lab.sweep import MAX_SEEDS, Axis, Sweep
from tokendial.ui.rpc import Call, Json
from tokendial.ui.setup import Setup, Upload
from tokendial.ui.token_view.stamps import stamp

GRID_INTERVAL = 0.3
"""Seconds. Each update redraws every live cell, in a browser that may share the model's cores."""


class _Plan(Setup):
    axes: Annotated[Items[tuple[str, str]], Field(max_length=2)]
    prompts: Items[str]
    seeds: float = 1


def prompts_in_file(call: Call) -> Json:
    file = call.parse(Upload)
    notices: list[str] = []
    return {"prompts": read_prompts(file.data, file.name, notices.append), "notices": notices}


async def run(catalog: Catalog, limit: int, call: Call) -> AsyncGenerator[Json, None]:
    asked = call.parse(_Plan)
    if asked.seeds not in range(1, MAX_SEEDS + 1):
        raise InvalidRequest(f"Seeds must be a whole number from 1 to {MAX_SEEDS}.")
    with _dials_by_label():
        axes = [Axis.parse(dial, values) for dial, values in asked.axes]
    ready = await asked.load(catalog)
    for axis in axes:
        if reason := ready.engine.info.why_not(axis.dial):
            raise InvalidRequest(reason)
    prompts = [prompt for prompt in asked.prompts if prompt.strip()]
    with _dials_by_label():
        sweep = Sweep(
            axes,
            prompts,
            ready.sampling,
            seeds=int(asked.seeds),
            system=asked.system if asked.system.strip() else "",
            shape=ready.shape,
            limit=limit,
        )
    lacking = filter(None, map(ready.engine.info.why_not, ("logprobs", "seed")))
    yield {
        "plan": {
            "setup": stamp(asked, ready, sweep.dials),
            "axes": [asdict(axis) for axis in axes],
            "settings": sweep.settings,
            "baseline": sweep.baseline,
            "prompts": prompts,
            "seeds": [str(seed) if ready.can("seed") else None for seed in sweep.seeds],
            "notes": [*dict.fromkeys([*ready.notes, *lacking])],
        }
    }
    requests = sweep.requests(
        logprobs=ready.can("logprobs"), seeded=ready.can("seed"), owner=call.client
    )
    batch = Batch(catalog, ((ready.model, request) for request in requests))
    call.on_stop(batch.stop)
    reporter = _Reporter(sweep)
    async with aclosing(batch.news(GRID_INTERVAL)) as updates:
        async for news in updates:
            patch = await asyncio.to_thread(reporter.patch, news)
            if patch["runs"]:
                yield patch
    yield await asyncio.to_thread(_conclusion, sweep, ready.model)


@contextmanager
def _dials_by_label() -> Iterator[None]:
    """A sweep's refusals name dials as a terminal does."""
    try:
        yield
    except InvalidValue:  # `refusals.explain` words these
        raise
    except InvalidRequest as error:
        labels = {name: dial.label for name, dial in DIALS.items() if dial.slider}
        words = re.sub(r"\w+", lambda word: labels.get(word[0], word[0]), str(error))
        raise InvalidRequest(words) from None


class _Reporter:
    """One prompt's replies are sent as they grow. A list's are sent only when they end."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._sent = [0] * len(sweep.runs)
        self._settled: set[int] = set()
        """The runs of which the page knows where they leave their baseline, or that they do not."""

    def patch(self, news: News) -> Json:
        sweep = self._sweep
        for index, event in news:
            sweep.runs[index].add(event)
        ended = {index for index, event in news if isinstance(event, Finish | TokendialError)}
        shown = {index for index, _ in news} if len(sweep.prompts) == 1 else ended
        runs = {index: self._growth(index, index in ended) for index in shown}
        # As a baseline grows, its neighbours may turn out to have left it.
        for first in {index - sweep.runs[index].setting for index in shown}:
            for index in range(first, first + len(sweep.settings)):
                if index not in self._settled and (verdict := self._verdict(index)):
                    self._settled.add(index)
                    runs.setdefault(index, {}).update(verdict)
        settings = {sweep.runs[index].setting for index in ended}
        return {
            "runs": {index: patch for index, patch in runs.items() if patch},
            "summaries": {at: asdict(sweep.summary(at)) for at in settings},
        }

    def _verdict(self, index: int) -> Json:
        if (at := self._sweep.leaves(index)) is not None:
            return {"leaves": at}
        return {"same": True} if self._sweep.same(index) else {}

    def _growth(self, index: int, ended: bool) -> Json:
        run = self._sweep.runs[index]
        tokens, self._sent[index] = run.tokens[self._sent[index] :], len(run.tokens)
        patch: Json = {"tokens": tokens} if tokens else {}
        if ended:
            reason = run.finish.reason if run.finish else "error"
            patch |= {"finish": reason, "loops": run.loops, "error": run.error}
        if ended and run.whole:
            patch["measures"] = {
                "length": run.length,
                "logprob": mean(run.logprobs),
                "repetition": run.repetition,
            }
        return patch


def _conclusion(sweep: Sweep, model: str) -> Json:
    files = {"csv": export.to_csv(sweep), "json": export.to_json(sweep, model)}
    return {"cure": sweep.cure(), "files": files}
