"""Runs a sweep for the page, and tells `static/sweep.js` what has changed."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import asdict
from typing import Annotated

from pydantic import Field

from tokendial.core.errors import InvalidRequest, TokendialError
from tokendial.core.events import Finish
from tokendial.engines.batch import Batch, News
from tokendial.engines.catalog import Catalog
from tokendial.lab import export
from tokendial.lab.prompts import read_prompts
from tokendial.lab.sweep import Axis, Sweep
from tokendial.ui.rpc import Call, Json
from tokendial.ui.setup import Setup, Upload

GRID_INTERVAL = 0.3
"""Seconds. Each update redraws every live cell, in a browser that may share the model's cores."""


class _Plan(Setup):
    axes: Annotated[list[tuple[str, str]], Field(max_length=2)]
    prompts: list[str]
    seeds: int = 1


def prompts_in_file(call: Call) -> Json:
    file = call.parse(Upload)
    notices: list[str] = []
    return {"prompts": read_prompts(file.data, file.name, notices.append), "notices": notices}


async def run(catalog: Catalog, limit: int, call: Call) -> AsyncGenerator[Json, None]:
    asked = call.parse(_Plan)
    axes = [Axis.parse(dial, values) for dial, values in asked.axes]
    ready = await asked.load(catalog)
    for axis in axes:
        if reason := ready.engine.info.why_not(axis.dial):
            raise InvalidRequest(reason)
    prompts = [prompt for prompt in asked.prompts if prompt.strip()]
    sweep = Sweep(
        axes, prompts, ready.sampling, seeds=asked.seeds, system=asked.system, limit=limit
    )
    lacking = filter(None, map(ready.engine.info.why_not, ("logprobs", "seed")))
    yield {
        "plan": {
            "axes": [asdict(axis) for axis in axes],
            "settings": sweep.settings,
            "baseline": sweep.baseline,
            "prompts": prompts,
            "seeds": [str(seed) for seed in sweep.seeds],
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


class _Reporter:
    """One prompt's replies are sent as they grow. A list's are sent only when they end."""

    def __init__(self, sweep: Sweep) -> None:
        self._sweep = sweep
        self._sent = [0] * len(sweep.runs)
        self._leaves: dict[int, int | None] = {}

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
                if self._leaves.get(index) is None and (at := sweep.leaves(index)) is not None:
                    self._leaves[index] = runs.setdefault(index, {})["leaves"] = at
        settings = {sweep.runs[index].setting for index in ended}
        return {
            "runs": {index: patch for index, patch in runs.items() if patch},
            "summaries": {at: asdict(sweep.summary(at)) for at in settings},
        }

    def _growth(self, index: int, ended: bool) -> Json:
        run = self._sweep.runs[index]
        tokens, self._sent[index] = run.tokens[self._sent[index] :], len(run.tokens)
        patch: Json = {"tokens": tokens} if tokens else {}
        if ended:
            reason = run.finish.reason if run.finish else "error"
            patch |= {"finish": reason, "loops": run.loops, "error": run.error}
        return patch


def _conclusion(sweep: Sweep, model: str) -> Json:
    files = {"csv": export.to_csv(sweep), "json": export.to_json(sweep, model)}
    return {"cure": sweep.cure(), "files": files}
