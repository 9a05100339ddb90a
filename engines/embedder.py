"""The seam for models that turn a text into a vector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
BATCH_TEXTS, BATCH_TOKENS = 32, 1024
"""A batch is within both, padding included, unless it is one text."""


@dataclass(frozen=True, slots=True, kw_only=True)
class EmbedderInfo:
    dimensions: int
    context: int
    """The most tokens in one text."""
    normalised: bool
    """Whether its vectors have a length of 1."""
    memory: int


class Embedder(ABC):
    """A loaded embedding model, for one caller at a time."""

    info: EmbedderInfo

    @abstractmethod
    def tokenize(self, texts: Sequence[str]) -> list[list[int]]:
        """With the special tokens that the model expects around each, and never cut."""

    @abstractmethod
    def embed(self, batch: Sequence[Sequence[int]]) -> Vectors:
        """One row for each text."""

    def close(self) -> None:  # noqa: B027 - one may hold nothing
        """Free the model."""


def unit_length(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.maximum(lengths, 1e-12), dtype=np.float32)
