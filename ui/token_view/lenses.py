"""The lens's server side: scores a window once, and keeps it while its visitor drags dials."""

import asyncio
import hashlib
from collections import OrderedDict
from dataclasses import asdict
from typing import Any, NamedTuple

from pydantic import BaseModel

from tokendial.core.errors import ContextOverflow, GenerationError, InvalidRequest
from tokendial.core.validation import Items
from tokendial.engines.catalog import Catalog
from tokendial.lab.lens import Lens, Odds, Replay, restore
from tokendial.ui.pictures import Pictures
from tokendial.ui.rpc import Call, Json
from tokendial.ui.setup import Setup

WINDOWS_EACH = 2
WINDOWS_A_CLIENT = 6
"""One address may be several people, or one who makes up browsers."""
IDLE_SECONDS = 300
SCORED_AT_ONCE = 2


class _Look(BaseModel):
    replay: Replay
    index: int
    dials: dict[str, Any]
    recorded: Items[Odds] | None = None
    """For each token of the window. It is sent only when asked for, which keeps a drag light."""


class _Key(NamedTuple):
    owner: str
    client: str
    engine: object
    """A window must not outlive its model's tokenizer, so a reloaded model scores it afresh."""
    replay: bytes
    """Its digest."""
    window: range


class Lenses:
    """A few windows for each visitor, and `memory` bytes in all. The oldest go first."""

    def __init__(self, catalog: Catalog, memory: int, pictures: Pictures) -> None:
        self._pictures = pictures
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
        size, context = len(replay.prompt_ids) + len(replay.ids), engine.info.context
        if context and size > context:  # a lens keeps its replay, so that must be bounded too
            raise ContextOverflow(size, context)
        window = replay.window(asked.index, len(tokenizer.pieces))
        digest = hashlib.sha256(replay.model_dump_json().encode()).digest()
        key = _Key(call.owner, call.client, engine, digest, window)
        if key in self._kept:
            lens = self._kept[key][0]
        elif asked.recorded is None:
            return {"needs": [window.start, window.stop]}
        else:
            async with self._scoring:
                images = await asyncio.to_thread(self._pictures.find, call.visitor, replay.images)
                request = replay.scoring(window, call.client, images)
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
        for old in [kept for kept in self._kept if kept.client == key.client][:-WINDOWS_A_CLIENT]:
            self._drop(old)
        while self.bytes > self._memory:
            self._drop(next(iter(self._kept)))

    def _drop(self, key: _Key) -> None:
        if kept := self._kept.pop(key, None):
            kept[1].cancel()
