"""Which tokens each slot of the KV cache holds, and who may reuse them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from tokendial.engines.local.backend import Backend

EXPENDABLE = 32
"""An idle slot is taken over, rather than copied from, if that loses no more tokens than this."""


@dataclass(eq=False, slots=True)
class Slot:
    index: int
    tokens: list[int] = field(default_factory=list)
    owner: str = ""
    busy: bool = False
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

    def longest(self, tokens: Sequence[int], owner: str) -> tuple[int, Slot]:
        """How many of `tokens` need no computing, and the slot that holds them."""

        def reusable(slot: Slot) -> int:
            if not self.may_share(slot.owner, owner):
                return 0
            length = shared_length(slot.tokens, tokens)
            can_take_whole = length == len(slot.tokens) and not slot.busy
            return length if self._backend.rewinds or can_take_whole else 0

        found = ((reusable(slot), slot) for slot in self.slots)
        return max(found, key=lambda pair: (pair[0], not pair[1].busy, -len(pair[1].tokens)))

    def acquire(self, tokens: Sequence[int], owner: str) -> Slot:
        """A slot that holds the longest cached prefix of `tokens`, until it is released."""
        length, source = self.longest(tokens, owner)
        if length:
            source.last_used = next(self._clock)
        spares = [slot for slot in self.slots if not slot.busy and slot is not source]
        if self._takes_over(source, length, owner) or not spares:
            slot = source
            self.trim(slot, length)
        else:
            slot = min(spares, key=lambda spare: (bool(spare.tokens), spare.last_used))
            self.trim(slot, 0)
            if length and self.make_room(length, keep=source):
                self._backend.copy(source.index, slot.index, length)
                # A sliding window may have lost what a shorter sequence would need.
                slot.tokens = source.tokens[: self._backend.trim(slot.index, length)]
            elif length and not source.busy:
                slot = source
                self.trim(slot, length)
        slot.owner, slot.busy = owner, True
        return slot

    def release(self, slot: Slot) -> None:
        slot.busy, slot.last_used = False, next(self._clock)

    def trim(self, slot: Slot, length: int) -> None:
        if length < len(slot.tokens):
            del slot.tokens[self._backend.trim(slot.index, length) :]

    def wipe(self, slot: Slot) -> None:
        """Empty a slot whose contents are in doubt."""
        self._backend.trim(slot.index, 0)
        slot.tokens.clear()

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
    def used(self) -> int:
        return sum(len(slot.tokens) for slot in self.slots)

    def _takes_over(self, source: Slot, length: int, owner: str) -> bool:
        if source.busy:
            return False
        if not self._backend.rewinds:
            return length == len(source.tokens)
        return source.owner == owner and len(source.tokens) - length <= EXPENDABLE


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of the prefix that two sequences have in common."""
    differences = itertools.compress(itertools.count(), map(int.__ne__, first, second))
    return next(differences, min(len(first), len(second)))
