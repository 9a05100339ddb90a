"""The lens's end of the wire: scores a window once, and keeps it while its visitor drags dials."""

import asyncio
from collections import OrderedDict
from dataclasses import asdict
from typing import Any, NamedTuple

from pydantic import BaseModel

from tokendial.core.errors import GenerationError, InvalidRequest
from tokendial.core.lab.lens import Lens, Odds, Replay, restore
from tokendial.engines.catalog import Catalog
from tokendial.ui.lab.setup import Setup
from tokendial.ui.wire import Call, Json

WINDOWS_EACH = 2
IDLE_SECONDS = 300
SCORED_AT_ONCE = 2


class _Look(BaseModel):
    replay: Replay
    index: int
    dials: dict[str, Any]
    recorded: list[Odds] | None = None
    """For each token of the window. It is sent only when asked for, which keeps a drag light."""


class _Key(NamedTuple):
    owner: str
    engine: object
    """A window must not outlive its model's tokenizer, so a reloaded model scores it afresh."""
    replay: str
    window: range


class Lenses:
    """At most `WINDOWS_EACH` windows a visitor, and `memory` bytes in all. The oldest go first."""

    def __init__(self, catalog: Catalog, memory: int) -> None:
        self._catalog = catalog
        self._memory = memory
        self._kept: OrderedDict[_Key, tuple[Lens, asyncio.TimerHandle]] = OrderedDict()
        self._scoring = asyncio.Semaphore(SCORED_AT_ONCE)

    @property
    def bytes(self) -> int:
        return sum(lens.logits.nbytes for lens, _ in self._kept.values())

    async def look(self, call: Call) -> Json:
        asked = call.parse(_Look)
        replay = asked.replay
        ready = await Setup(model=replay.model, dials=asked.dials).load(self._catalog)
        engine, tokenizer = ready.engine, ready.engine.tokenizer
        if tokenizer is None or not ready.can("score"):
            raise InvalidRequest(
                "The lens needs the model's whole distribution, and this engine sends only its "
                "likeliest tokens. llama.cpp and transformers have it."
            )
        window = replay.window(asked.index, len(tokenizer.pieces))
        key = _Key(call.owner, engine, replay.model_dump_json(), window)
        if key in self._kept:
            lens = self._kept[key][0]
        elif asked.recorded is None:
            return {"needs": [window.start, window.stop]}
        else:
            async with self._scoring:
                request = replay.scoring(window, call.client)
                reply = await (await self._catalog.astream(ready.model, request)).areply()
            if reply.scores is None or reply.scores.logits is None:
                raise GenerationError("The model stopped before it had scored the reply.")
            await asyncio.to_thread(restore, reply.scores.logits, asked.recorded)
            lens = Lens(replay, window, reply.scores.logits, tokenizer, engine.info.end_ids)
        self._keep(key, lens)
        view = await asyncio.to_thread(lens.look, asked.index, ready.sampling)
        return {**asdict(view), "vocabulary": len(tokenizer.pieces)}

    def _keep(self, key: _Key, lens: Lens) -> None:
        self._drop(key)
        self._kept[key] = lens, asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, key)
        for old in [kept for kept in self._kept if kept.owner == key.owner][:-WINDOWS_EACH]:
            self._drop(old)
        while self.bytes > self._memory:
            self._drop(next(iter(self._kept)))

    def _drop(self, key: _Key) -> None:
        if kept := self._kept.pop(key, None):
            kept[1].cancel()
