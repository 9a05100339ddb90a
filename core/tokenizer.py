"""What the rest of Tokendial needs from a model's tokenizer."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from types import MappingProxyType

from tokendial.core.vocabulary import VocabularySearch


class Tokenizer(ABC):
    """Text to ids, and ids to bytes. Safe to use from several threads."""

    pieces: Sequence[bytes]
    """The bytes of every token id, one for each logit. A control token's are its name."""
    controls: Mapping[str, int]
    """The special tokens, such as `<|im_end|>`, by name."""
    added: Mapping[str, int] = MappingProxyType({})
    """Tokens such as `<think>` that are found in any text, although they are not special."""
    bos: int | None
    eos: int | None
    adds_bos: bool
    """Whether the model expects `bos` before every prompt."""

    @abstractmethod
    def encode(self, text: str, *, controls: bool) -> list[int]:
        """Ids with no BOS or EOS added. Without `controls`, their names are ordinary text."""

    def encode_continuation(self, text: str, *, controls: bool = False) -> list[int]:
        """Ids for text that follows other text, so without SentencePiece's leading space."""
        if self.adds_space:
            anchor = self.encode("\n", controls=False)
            ids = self.encode("\n" + text, controls=controls)
            if ids[: len(anchor)] == anchor:
                return ids[len(anchor) :]
        return self.encode(text, controls=controls)

    def decode(self, ids: Iterable[int]) -> str:
        return b"".join(self.pieces[token] for token in ids).decode(errors="replace")

    @cached_property
    def adds_space(self) -> bool:
        return self.decode(self.encode("a", controls=False)).startswith(" ")

    @cached_property
    def control_ids(self) -> frozenset[int]:
        return frozenset(self.controls.values())

    @cached_property
    def search(self) -> VocabularySearch:
        return VocabularySearch(self.pieces)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two tokenizers whose ids mean the same."""
        return hashlib.sha256(b"\0".join(self.pieces)).hexdigest()[:16]
