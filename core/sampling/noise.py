"""Random numbers that depend only on where they are used, never on what was drawn before.

A token is drawn by adding Gumbel noise to the logits and taking the largest. The noise belongs to
the (step, token) pair, so a change of settings changes a token only if it reorders the top two.
"""

import hashlib
import struct
from dataclasses import dataclass

import numpy as np

from tokendial.core.events import Logits
from tokendial.core.sampling.candidates import Ids

_BELOW_ONE = np.float32(2**-32 * (1 - 2**-23))  # the largest hash times this stays under 1


@dataclass(frozen=True, slots=True)
class Noise:
    """The randomness of one reply."""

    seed: int
    choice: int
    turn: int

    def gumbel(self, index: int, tokens: Ids) -> Logits:
        """Noise for each of `tokens`, as candidates for the reply's token number `index`."""
        bits = tokens.astype(np.uint32)
        for key in self._keys(index, b"draw"):
            # MurmurHash3's finaliser. Its 32-bit lanes keep a whole vocabulary in fast SIMD.
            bits += np.uint32(key)
            bits ^= bits >> 16
            bits *= np.uint32(0x85EBCA6B)
            bits ^= bits >> 13
            bits *= np.uint32(0xC2B2AE35)
        bits ^= bits >> 16
        # Rare tokens win on small values, which is where floats are finest.
        uniform = (bits.astype(np.float32) + 0.5) * _BELOW_ONE
        noise: Logits = -np.log(-np.log1p(-uniform))
        return noise

    def coin(self, index: int, purpose: bytes) -> float:
        """A number in [0, 1) for a dial that has a chance of its own."""
        return self._keys(index, purpose)[0] / 2**32

    def _keys(self, index: int, purpose: bytes) -> tuple[int, ...]:
        place = struct.pack("<Qqqq", self.seed, self.choice, self.turn, index) + purpose
        return struct.unpack("<II", hashlib.blake2b(place, digest_size=8).digest())
