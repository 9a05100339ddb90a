"""Continuous batching: every step advances all live replies in one pass of the model."""

import logging
from collections import Counter
from dataclasses import dataclass

from tokendial.core.errors import GenerationError, TokendialError
from tokendial.core.events import Queued
from tokendial.core.images import Image
from tokendial.engines.local.backend import Backend, Chunk
from tokendial.engines.local.cache import PrefixCache, Slot, shared_length
from tokendial.engines.local.generation import Generation, Output
from tokendial.engines.local.pacer import Pacer
from tokendial.engines.local.vision import Encodings, Key
from tokendial.engines.options import EngineOptions

log = logging.getLogger(__name__)

PREFILL_BESIDE_REPLIES = 128
"""Prompt tokens in a step that others are waiting on for their next token."""
PATIENCE = 4
"""Steps that a prompt leaves to shorter ones before it takes one."""
SCORED_ROWS = 64
WORTH_WAITING = 16
"""A request waits for a prefix that another is computing if it is at least this many tokens."""
CHECKPOINT_INTERVAL = 256
"""Tokens between two saved states, so that a branch in a long reply need not begin at its start."""


@dataclass(frozen=True, slots=True)
class _Work:
    generation: Generation
    chunk: Chunk
    draft: list[int]


class Scheduler:
    """Owns a backend. It has no thread: whoever drives it calls `step` until it is `idle`."""

    def __init__(self, backend: Backend, options: EngineOptions) -> None:
        self.cache = PrefixCache(backend, private=options.private_cache)
        self.pacer = Pacer(backend.grain)
        self._backend = backend
        self._encodings = Encodings(backend.vision) if backend.vision else None
        self._private = options.private_cache
        self._parallel = min(options.parallel, backend.plan.slots)
        self._speculate = options.speculate and backend.rewinds
        self._waiting: list[Generation] = []
        self._running: dict[Generation, Slot] = {}
        self._positions: dict[Generation, int] = {}
        self._suspects: list[Generation] = []
        self._queue_changed = False

    @property
    def idle(self) -> bool:
        return not (self._waiting or self._running)

    def submit(self, generation: Generation) -> None:
        self._waiting.append(generation)
        self._queue_changed = True

    def cancel(self, generation: Generation) -> None:
        if not generation.done:
            generation.finish("cancelled")
            self._queue_changed = True

    def close(self) -> None:
        """Call it before the backend is closed, or given to another scheduler."""
        if self._encodings:
            self._encodings.keep_to(())

    def step(self) -> list[tuple[Generation, Output]]:
        """Run the model once, and return what each request has to say."""
        audience = list(self._running)
        if self._queue_changed:
            audience += self._waiting
            self._retire()
            self._admit()
        if self._encodings and self._running:
            self._encode(self._encodings)
        if batch := self._plan():
            with self.pacer.timing([work.chunk for work in batch]):
                self._run(batch)
        self._retire()
        outputs = [(generation, output) for generation in audience for output in generation.outbox]
        for generation in audience:
            generation.outbox.clear()
        return outputs

    def _admit(self) -> None:
        """Start whoever can start. Owners take turns, so a heavy one cannot starve the rest."""
        self._queue_changed = False
        if all(generation.background for generation in (*self._running, *self._waiting)):
            self._admit_background()
            return
        for generation in [g for g in self._running if g.background]:
            self._pause(generation)
        position = 0
        for generation in self._in_fair_order():
            if position or not self._make_place_for(generation):
                position += 1
                if self._positions.get(generation) != position:
                    self._positions[generation] = position
                    generation.outbox.append(Queued(position))
            elif self._prefix_is_coming(generation):
                self._queue_changed = True
            else:
                self._start(generation)

    def _admit_background(self) -> None:
        """One at a time. A few tokens are not worth the step that a newcomer would wait for."""
        if self._running or not self._waiting:
            return
        generation = self._waiting[0]
        cached = self.cache.longest(generation.tokens, generation.owner)[0]
        if len(generation.tokens) - cached >= self._backend.grain:
            self._start(generation)
        else:
            generation.finish("length")
            self._queue_changed = True

    def _in_fair_order(self) -> list[Generation]:
        ahead = Counter(generation.owner for generation in self._running)
        ranks = {}
        for generation in (g for g in self._waiting if not g.background):
            ranks[generation] = ahead[generation.owner]
            ahead[generation.owner] += 1
        return sorted(ranks, key=ranks.__getitem__)

    def _make_place_for(self, generation: Generation) -> bool:
        while self._running and not self._has_place_for(generation):
            shares = Counter(running.owner for running in self._running)
            owner, share = shares.most_common(1)[0]
            if share < shares[generation.owner] + 2:
                return False
            self._pause(next(g for g in reversed(self._running) if g.owner == owner))
        return True

    def _has_place_for(self, generation: Generation) -> bool:
        # Some room to grow, or it would be paused again at once.
        needed = sum(len(g.tokens) + 16 for g in (*self._running, generation))
        return len(self._running) < self._parallel and needed <= self._backend.plan.capacity

    def _prefix_is_coming(self, generation: Generation) -> bool:
        """Whether a running request is about to compute this one's prefix, as in a sweep."""
        wanted = generation.tokens[: generation.first_output]
        coming = [
            self._reusable(other, shared_length(other.tokens, wanted))
            for other, slot in self._running.items()
            if len(slot.tokens) < self._reusable(other, other.first_output)
            and self.cache.may_share(other.owner, generation.owner)
        ]
        if not coming:
            return False
        return max(coming) >= self.cache.longest(wanted, generation.owner)[0] + WORTH_WAITING

    def _reusable(self, generation: Generation, length: int) -> int:
        """How many of its first `length` tokens another request will be able to start from."""
        if self._backend.rewinds:
            return length
        return max((at for at in generation.checkpoints if at <= length), default=0)

    def _start(self, generation: Generation) -> None:
        wanted, owner = generation.tokens[: generation.first_output], generation.owner
        if self._backend.plan.checkpoints:
            # Where this prompt parts from a cached one, the next may well do so too.
            parting = max(self.cache.shared(slot, wanted, owner) for slot in self.cache.slots)
            worthwhile = parting >= self.cache.longest(wanted, owner)[0] + WORTH_WAITING
            generation.checkpoints = {generation.end_of_turn, *[parting] * worthwhile}
        slot = self.cache.acquire(wanted, owner, draft=generation.background)
        if generation.cached is None:
            generation.cached = len(slot.tokens)
        self._waiting.remove(generation)
        self._positions.pop(generation, None)
        self._running[generation] = slot

    def _pause(self, generation: Generation) -> None:
        """Back to the head of the queue. Its tokens stay cached until their room is needed."""
        self.cache.release(self._running.pop(generation))
        self._waiting.insert(0, generation)
        self._queue_changed = True

    def _retire(self) -> None:
        for generation in [g for g in self._running if g.done]:
            self.cache.release(self._running.pop(generation))
            self._queue_changed = True
        if self._queue_changed:
            self._waiting = [g for g in self._waiting if not g.done]
            self._positions = {g: at for g, at in self._positions.items() if not g.done}

    def _encode(self, encodings: Encodings) -> None:
        """Give the image encoder a turn. Whoever has had the fewest pictures read is first."""
        reached = {g: len(slot.tokens) for g, slot in self._running.items() if g.images}
        keys = {g: self._key(g, g.images[at].image) for g, at in reached.items() if at in g.images}
        order = sorted(keys, key=lambda g: list(g.images).index(reached[g]))
        wanted = {keys[g]: g.images[reached[g]].image for g in order if not encodings.get(keys[g])}
        if not wanted:
            everyone = (*self._running, *self._waiting)
            encodings.keep_to([self._key(g, p.image) for g in everyone for p in g.images.values()])
            return
        for generation in keys:
            generation.note_progress(reached[generation])
        if failure := encodings.work(wanted):
            for generation in (g for g, key in keys.items() if key == failure[0]):
                generation.fail(_explained(failure[1]))
            self._retire()

    def _key(self, generation: Generation, image: Image) -> Key:
        """A quick answer would tell one visitor that another has sent the same picture."""
        return generation.owner if self._private else "", image.digest

    def _image_work(self, generation: Generation, slot: Slot) -> _Work | None:
        """The picture that its prompt has come to, once that is encoded."""
        placed = generation.images[len(slot.tokens)]
        assert self._encodings
        if not (encoded := self._encodings.get(self._key(generation, placed.image))):
            return None
        tokens = generation.prompt_ids[placed.start : placed.end]
        return _Work(generation, Chunk(slot.index, placed.start, tokens, 0, encoded), [])

    def _plan(self) -> list[_Work]:
        """The next batch, with room made for it in the cache."""
        while True:
            batch = self._fill_batch()
            if self.cache.make_room(sum(len(work.chunk.tokens) for work in batch)):
                return batch
            self._pause(next(reversed(self._running)))

    def _fill_batch(self) -> list[_Work]:
        """A token for each reply, then as much of the prompts as there is time for."""
        self._suspects = [g for g in self._suspects if g in self._running]
        members = self._suspects[:1] or list(self._running)
        pending = {g: len(g.tokens) - len(self._running[g].tokens) for g in members}
        replies = sum(count == 1 for count in pending.values())
        budget = self._backend.batch
        if replies:
            budget = min(budget, replies + PREFILL_BESIDE_REPLIES)
        # Guessing ahead uses the arithmetic that a lone reply leaves idle, waiting for memory.
        may_draft = self._speculate and replies == len(self._running) == 1
        batch, spent = list[_Work](), 0.0
        for generation in sorted(members, key=lambda g: _urgency(g, pending[g])):
            slot = self._running[generation]
            start, first_output = len(slot.tokens), generation.first_output
            if start in generation.images:
                has_image = any(work.chunk.image for work in batch)
                if not has_image and (work := self._image_work(generation, slot)):
                    batch.append(work)
                    spent += self.pacer.seconds(start, len(work.chunk.tokens))
                continue
            stops = (at for at in (*generation.checkpoints, *generation.images) if at > start)
            wanted = min(len(generation.tokens), first_output + SCORED_ROWS, *stops) - start
            if pending[generation] == 1:
                count = min(wanted, budget)
            else:
                count = self.pacer.share(start, wanted, budget, spent)
                spent += self.pacer.seconds(start, count)
                generation.passed_over = 0 if count else generation.passed_over + 1
            if not count:
                continue
            end = start + count
            draft = generation.draft(budget - 1) if may_draft else []
            tokens = generation.tokens[start:end] + draft
            outputs = max(end - first_output, 0) + len(draft)
            batch.append(_Work(generation, Chunk(slot.index, start, tokens, outputs), draft))
            budget -= count
        return batch

    def _run(self, batch: list[_Work]) -> None:
        chunks = [work.chunk for work in batch]
        reaches = [work.generation.reach for work in batch if work.chunk.outputs]
        try:
            if reaches and all(reaches):
                rows = self._backend.evaluate_best(chunks, max(reaches))
            else:
                rows = self._backend.evaluate(chunks)
        except Exception as error:
            self._recover([work.generation for work in batch], error)
            return
        for work in batch:
            generation, chunk = work.generation, work.chunk
            slot = self._running[generation]
            end = chunk.start + len(chunk.tokens)
            slot.tokens += generation.tokens[chunk.start : end] if chunk.image else chunk.tokens
            own, rows = rows[: chunk.outputs], rows[chunk.outputs :]
            try:
                generation.advance(len(slot.tokens) - len(work.draft), work.draft, own)
            except Exception as error:
                generation.fail(_explained(error))
            if work.draft:
                self.cache.trim(slot, len(generation.tokens) - 1)
            if self._backend.plan.checkpoints and not generation.done:
                self._checkpoint(generation, slot)
            if chunk.outputs and generation in self._suspects:
                self._suspects.remove(generation)

    def _checkpoint(self, generation: Generation, slot: Slot) -> None:
        since = len(slot.tokens) - (slot.checkpoints[-1].length if slot.checkpoints else 0)
        if since and len(slot.tokens) in generation.checkpoints:
            self.cache.checkpoint(slot, periodic=False)
        elif since >= CHECKPOINT_INTERVAL:
            self.cache.checkpoint(slot, periodic=True)

    def _recover(self, members: list[Generation], error: Exception) -> None:
        """Run each member of a failed batch alone, so that only the one at fault fails."""
        for generation in members:
            self.cache.wipe(self._running[generation])
        if len(members) == 1:
            members[0].fail(_explained(error))
        else:
            self._suspects = members


def _urgency(generation: Generation, pending: int) -> tuple[bool, bool, int]:
    """Replies come first, then prompts that have waited long enough, then the shortest."""
    return pending > 1, generation.passed_over < PATIENCE, pending


def _explained(error: Exception) -> TokendialError:
    if isinstance(error, TokendialError):
        return error
    log.debug("A request failed", exc_info=error)
    return GenerationError(f"The engine failed on this request: {error or type(error).__name__}")
