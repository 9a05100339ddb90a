"""What the scheduler needs from a library that runs a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from tokendial.core.events import Logits
from tokendial.core.sampling.logits import Row
from tokendial.engines.local.cache_plan import CachePlan
from tokendial.engines.local.vision import EncodedImage, Vision

Rows = Logits | Sequence[Row]


@dataclass(frozen=True, slots=True)
class Chunk:
    """Tokens to append to a slot that already holds `start` of them."""

    slot: int
    start: int
    tokens: Sequence[int]
    outputs: int
    """Logits are wanted after this many of its last tokens."""
    image: EncodedImage | None = None
    """What its placeholders stand for. Such a chunk is one whole picture, of any length, and has
    no outputs. A batch has at most one."""


class Backend(ABC):
    """A model and its KV cache. One thread uses it at a time."""

    plan: CachePlan
    batch: int
    """The most tokens of text in one `evaluate`."""
    grain: int = 32
    """The fewest tokens of a prompt that it reads at full speed."""
    memory: int
    """Bytes of weights and cache."""
    rewinds: bool = True
    """Whether the last tokens of a slot can be taken back. Not so for a recurrent model."""
    vision: Vision | None = None
    why_blind: str = ""
    """Why there is no `vision`, if the model was made with one."""

    @abstractmethod
    def evaluate(self, chunks: Sequence[Chunk]) -> Logits:
        """Run the chunks, each in a different slot, as one batch. Returns their outputs in order.

        The rows may be overwritten by the next call. After an error, the slots that took part
        hold anything until they are trimmed to 0.
        """

    def evaluate_best(self, chunks: Sequence[Chunk], count: int) -> Rows:
        """`evaluate`, where only the `count` largest logits of each row matter.

        A backend for which whole rows are dear to fetch gives shortlists of at least that many.
        """
        return self.evaluate(chunks)

    @abstractmethod
    def trim(self, slot: int, length: int) -> int:
        """Keep the first `length` tokens of a slot. Returns how many were kept: those, or none."""

    @abstractmethod
    def copy(self, source: int, target: int, length: int) -> None:
        """Give the empty slot `target` the first `length` tokens of `source`."""

    def earliest(self, slot: int, length: int) -> int:
        """The fewest tokens that a slot of `length` can be trimmed to, or copied with."""
        return 0 if self.rewinds else length

    def save(self, slot: int) -> object:
        """What later tokens will overwrite: a recurrent state, or a sliding window.

        Only a backend whose plan has `checkpoints` is asked for this, and for `restore`.
        """
        raise NotImplementedError

    def restore(self, source: int, target: int, length: int, state: object) -> int:
        """Make `target` what `source` was when it had `length` tokens and `state` was saved.

        The target is empty, or is the source. Returns how many tokens it holds: those, or none.
        """
        raise NotImplementedError

    @abstractmethod
    def close(self) -> None:
        """Free the model and the cache."""
