"""Which tokens each slot of the KV cache holds, and who may reuse them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from tokendial.engines.local.backend import Backend
from tokendial.engines.local.cache_plan import CHECKPOINTS_A_SLOT

EXPENDABLE = 32
"""An idle slot is taken over, rather than copied from, if that loses no more tokens than this."""


@dataclass(frozen=True, eq=False, slots=True)
class Checkpoint:
    """A place to which a slot can go back, although the model has overwritten its state since."""

    length: int
    state: object
    periodic: bool
    """Made only because many tokens had passed, and not where a prompt is likely to part."""


@dataclass(eq=False, slots=True)
class Slot:
    index: int
    tokens: list[int] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    owner: str = ""
    busy: bool = False
    draft: bool = False
    """It was last filled in the background, and nobody has used it since."""
    last_used: int = 0


class PrefixCache:
    """Hands out slots that already hold as much of a prompt as possible."""

    def __init__(self, backend: Backend, *, private: bool) -> None:
        self._backend = backend
        self._private = private
        self._clock = itertools.count(1)
        self.slots = [Slot(index) for index in range(backend.plan.slots)]

    def may_share(self, holder: str, owner: str) -> bool:
        return not self._private or holder in ("", owner)

    def shared(self, slot: Slot, tokens: Sequence[int], owner: str) -> int:
        return shared_length(slot.tokens, tokens) if self.may_share(slot.owner, owner) else 0

    def longest(self, tokens: Sequence[int], owner: str) -> tuple[int, Slot]:
        """How many of `tokens` need no computing, and the slot that holds them."""
        found = ((self._reach(s, self.shared(s, tokens, owner))[0], s) for s in self.slots)
        return max(found, key=lambda pair: (pair[0], not pair[1].busy, -len(pair[1].tokens)))

    def acquire(self, tokens: Sequence[int], owner: str, *, draft: bool = False) -> Slot:
        """A slot that holds the longest cached prefix of `tokens`, until it is released.

        An owner's drafts overwrite each other, or they would push everyone's conversations out.
        """
        length, source = self.longest(tokens, owner)
        if length:
            source.last_used = next(self._clock)
        spares = [slot for slot in self.slots if not slot.busy and slot is not source]
        outdated = [s for s in self.slots if draft and s.draft and s.owner == owner and not s.busy]
        if source in outdated or self._takes_over(source, length, owner) or not spares:
            slot = source
            self.trim(slot, length)
        else:
            slot = min(outdated or spares, key=lambda spare: (bool(spare.tokens), spare.last_used))
            self.trim(slot, 0)
            if length and self.make_room(length, keep=source):
                self._rewind(source, slot, length)
            elif length and not source.busy:
                slot = source
                self.trim(slot, length)
        slot.owner, slot.busy, slot.draft = owner, True, draft
        return slot

    def checkpoint(self, slot: Slot, *, periodic: bool) -> None:
        """A slot keeps its first checkpoint of each kind and its last few."""
        alike = [saved for saved in slot.checkpoints if saved.periodic == periodic]
        if len(alike) >= CHECKPOINTS_A_SLOT // 2:
            slot.checkpoints.remove(alike[1])
        if len(self.checkpoints) >= self._backend.plan.checkpoints:
            holders = (each for each in self.slots if each.checkpoints)
            stalest = min(holders, key=lambda each: (each.busy, each.last_used))
            evicted = max(stalest.checkpoints, key=lambda saved: saved.periodic)
            if periodic and not evicted.periodic:
                return
            for each in self.slots:
                each.checkpoints = [saved for saved in each.checkpoints if saved is not evicted]
        state = self._backend.save(slot.index)
        slot.checkpoints.append(Checkpoint(len(slot.tokens), state, periodic))

    def release(self, slot: Slot) -> None:
        slot.busy, slot.last_used = False, next(self._clock)

    def trim(self, slot: Slot, length: int) -> None:
        """Keep `length` tokens, or as many of them as the model can go back to."""
        if length < len(slot.tokens):
            self._rewind(slot, slot, length)

    def wipe(self, slot: Slot) -> None:
        """Empty a slot whose contents are in doubt."""
        self._backend.trim(slot.index, 0)
        slot.tokens.clear()
        slot.checkpoints.clear()

    def make_room(self, count: int, keep: Slot | None = None) -> bool:
        """Evict idle prefixes, least recently used first, until `count` more tokens fit."""
        lacking = self.used + count - self._backend.plan.capacity
        if lacking > 0:
            idle = [slot for slot in self.slots if not slot.busy and slot is not keep]
            for slot in sorted(idle, key=lambda slot: slot.last_used):
                if lacking > 0:
                    lacking -= len(slot.tokens)
                    self.trim(slot, 0)
        return lacking <= 0

    @property
    def checkpoints(self) -> set[Checkpoint]:
        """A copied slot shares those of its source."""
        return {saved for slot in self.slots for saved in slot.checkpoints}

    @property
    def used(self) -> int:
        return sum(len(slot.tokens) for slot in self.slots)

    def _takes_over(self, source: Slot, length: int, owner: str) -> bool:
        if source.busy:
            return False
        # Slots that hold a state are few, so a conversation stays in its own.
        turns = [saved.length for saved in source.checkpoints if not saved.periodic]
        in_last_turn = bool(turns) and length >= turns[-1]
        return source.owner == owner and (in_last_turn or len(source.tokens) - length <= EXPENDABLE)

    def _reach(self, slot: Slot, length: int) -> tuple[int, Checkpoint | None]:
        """How many of its first `length` tokens a slot can go back to, and by which checkpoint."""
        if not length or length >= self._backend.earliest(slot.index, len(slot.tokens)):
            return length, None
        before = [saved for saved in slot.checkpoints if saved.length <= length]
        return (before[-1].length, before[-1]) if before else (0, None)

    def _rewind(self, source: Slot, target: Slot, length: int) -> None:
        length, saved = self._reach(source, length)
        if saved:
            length = self._backend.restore(source.index, target.index, length, saved.state)
        else:
            if target is not source:
                self._backend.copy(source.index, target.index, length)
            length = self._backend.trim(target.index, length)
        target.tokens = source.tokens[:length]
        target.checkpoints = [kept for kept in source.checkpoints if kept.length <= length]


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of the prefix that two sequences have in common."""
    differences = itertools.compress(itertools.count(), map(int.__ne__, first, second))
    return next(differences, min(len(first), len(second)))
